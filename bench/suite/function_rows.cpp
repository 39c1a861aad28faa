// The functions: against vector libraries and oneDNN, and at their slowest inputs.
#include "bench/shapes.hpp"
#include "bench/suite/vector_math.hpp"
#include "bench/suite/workload.hpp"
#include "core/operators.hpp"
#include "core/single_ops.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace eltjit::bench {
namespace {

Workload function(const std::string& name, Op op, const Dims& dims, DType type = DType::f32) {
  const Desc x(type, dims, "nChw16c");
  Workload workload{name_of(dims, "functions", name), core::operator_of(op).arity() == 2
                                                          ? core::binary_program(op, x, x, x)
                                                          : core::unary_program(op, x, x)};
  workload.placements = {
      {0, {.positive = op == Op::log || op == Op::log2 || op == Op::log10 || op == Op::pow}}};
  if (op == Op::asin || op == Op::acos || op == Op::atanh || op == Op::acosh) {
    // Into the domain, from magnitudes under 2.
    workload.prepare = [=](const Arguments& arguments) {
      Program program;
      const Value given = program.input(x);
      program.output(x, op == Op::acosh ? abs(given) + 1 : given * 0.49F);
      compile(program).run(arguments[0], arguments[0]);
    };
  }
  const bool is_in_libm =
      type == DType::f32 && (op == Op::tanh || op == Op::exp || op == Op::log || op == Op::erf);
  // A scalar libm call an element takes too long on the larger shapes, and shows nothing new.
  if (is_in_libm && (dims == tiny || dims == small)) workload.plain = plain::function(op);
  workload.customise = [=](Comparison& comparison, const Options& /*options*/) {
    add_vector_math(comparison, op);
    if (is_in_libm && dims == small) measure_errors(comparison, op);
  };
  return workload;
}

Workload function(Op op, const Dims& dims) {
  return function(std::string(core::operator_of(op).name), op, dims);
}

// Where an intermediate result may underflow or overflow.
constexpr std::array magnitudes{0.0F, 1e-30F, 1e-20F, 1e-10F, 20.0F, 60.0F, 200.0F, 1e4F, 1e30F, INFINITY};
// Past this, sin and cos reduce their argument in a longer way.
constexpr float largest_angle = 1e4F;

// eltjit's figure is that of its slowest input, among those whose result is a normal number, zero or
// infinite.
std::vector<Figure> slowest_input(const Program& program, Op op, Accuracy accuracy,
                                  const Settings& settings) {
  Comparison comparison(program, {.accuracy = accuracy}, 1,
                        {{0, {.positive = op == Op::log || op == Op::log1p}}});
  const Kernel kernel = generated(comparison.kernel());
  const Kernel scalar = compile(program, {Backend::scalar});
  const core::Tensor& x = comparison.problem().tensors[0];
  std::vector<std::shared_ptr<std::byte>> inputs;
  for (const float magnitude : magnitudes) {
    if ((op == Op::sin || op == Op::cos) && magnitude > largest_angle) break;
    for (const float value : {magnitude, -magnitude}) {
      Arguments arguments = comparison.arguments();
      arguments[0] = inputs.emplace_back(allocate(x.bytes)).get();
      std::fill_n(static_cast<float*>(arguments[0]), x.dims[0], value);
      scalar.run(arguments);
      const auto is_slow_anyway = [](float z) { return std::isnan(z) || std::fpclassify(z) == FP_SUBNORMAL; };
      if (std::ranges::any_of(std::span(static_cast<float*>(arguments.back()), x.dims[0]), is_slow_anyway))
        continue;
      const std::string name = fmt::format("at {}", value);
      comparison.contenders().push_back(
          Check(comparison.problem(), arguments)({name, name, through_pointer(kernel, arguments)}));
    }
  }
  Schedule schedule = settings.schedule;
  schedule.sample_seconds /= 8;
  const std::vector<Figure> figures = measure(comparison.contenders(), schedule);
  Figure slowest = *std::ranges::max_element(figures.begin() + 1, figures.end(), {}, &Figure::ratio);
  Figure ordinary = figures.front();
  ordinary.name = ordinary_name;
  ordinary.detail = "slowest " + slowest.name;
  ordinary.ratio = 1 / slowest.ratio;
  slowest.name = eltjit_name;
  slowest.ratio = 1;
  return {slowest, ordinary};
}

void add_slowest_inputs(Rows& rows) {
  const Desc x(DType::f32, {2048});
  for (const Op op : {Op::tanh, Op::exp, Op::log, Op::erf, Op::sigmoid, Op::gelu, Op::gelu_tanh, Op::silu,
                      Op::softplus, Op::sin, Op::cos, Op::expm1, Op::log1p, Op::elu, Op::mish}) {
    Program forward;
    const Value input = forward.input(x);
    forward.output(x, op == Op::elu ? elu(input) : call(op, {input}));
    for (const bool is_backward : {false, true}) {
      for (const Accuracy accuracy : {Accuracy::accurate, Accuracy::native}) {
        rows.push_back(
            {fmt::format("values/{}/{}/{}", core::operator_of(op).name, is_backward ? "backward" : "forward",
                         accuracy == Accuracy::native ? "native" : "accurate"),
             [=](const Settings& settings) {
               return slowest_input(is_backward ? gradient(forward, {0}) : forward, op, accuracy, settings);
             },
             {targets::any_values}});
      }
    }
  }
}

}  // namespace

void add_function_rows(Rows& rows) {
  for (const Dims& dims : main_shapes()) add(rows, function(Op::tanh, dims));
  for (const Dims& dims : {tiny, small, medium, large}) {
    Workload workload = function("fast-tanh", Op::tanh, dims);
    workload.options.accuracy = Accuracy::fast;
    add(rows, workload);
  }
  for (const Op op : {Op::log, Op::erf}) add(rows, function(op, small));
  for (const Op op : {Op::exp, Op::sigmoid, Op::silu, Op::gelu}) {
    for (const Dims& dims : {tiny, small}) add(rows, function(op, dims));
  }
  const auto add_against_libmvec = [&](Workload workload) {
    workload.only_limit = true;
    add(rows, workload);
  };
  for (const Op op : {Op::sin, Op::cos, Op::pow}) add_against_libmvec(function(op, small));
  for (const Op op : {Op::exp, Op::log, Op::tanh}) {
    add_against_libmvec(function(fmt::format("{}-f64", core::operator_of(op).name), op, small, DType::f64));
  }
  for (const Op op : {Op::log2, Op::log10, Op::exp2, Op::tan, Op::asin, Op::acos, Op::atan, Op::atan2,
                      Op::sinh, Op::cosh, Op::asinh, Op::acosh, Op::atanh, Op::erfc, Op::hypot}) {
    for (const DType type : {DType::f32, DType::f64}) {
      Workload workload =
          function(fmt::format("{}-{}", core::operator_of(op).name, core::name_of(type)), op, small, type);
      workload.targets = {targets::rarer_functions};
      add_against_libmvec(workload);
    }
  }
  add_slowest_inputs(rows);
}

}  // namespace eltjit::bench

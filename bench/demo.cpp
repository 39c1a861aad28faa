// The main job: nChw16c times, plus and min nc, and tanh. Checked against oneDNN, and timed beside it.
#include "bench/harness/comparison.hpp"
#include "bench/harness/geometry.hpp"
#include "bench/harness/onednn_primitives.hpp"
#include "bench/shapes.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/single_ops.hpp"
#include "dispatch/inspect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <utility>

namespace eltjit::bench {
namespace {

constexpr const char* line_format = "{:<5}{:<14}{:>9}{:>9}{:>7}{:>13}{:>7}{:>13}  {}\n";

Program program_of(Op op, const Desc& x) {
  return op == Op::tanh ? core::unary_program(op, x, x) : core::binary_program(op, x, scale_of(x), x);
}

// Compares every element with oneDNN's. Each block of 16 channels is shown to it as one nhwc image, which is
// the same memory, because its reference code for nChw16c takes seconds on the larger shapes.
void check_against_onednn(Op op, Comparison& comparison) {
  const core::Extents& dims = comparison.problem().dims;
  const core::Problem problem =
      core::resolve(program_of(op, {DType::f32, {dims[0] * dims[1] / 16, 16, dims[2], dims[3]}, "nhwc"}), {});
  const std::int64_t count = count_of(problem.dims, problem.rank);
  const std::shared_ptr<std::byte> memory = allocate(count * sizeof(float));
  Arguments arguments = comparison.arguments();
  const auto* found = static_cast<const float*>(std::exchange(arguments.back(), memory.get()));
  const auto* expected = static_cast<const float*>(arguments.back());

  const Primitives onednn =
      make_primitives(record(problem, {}, "acdb", false).value(), arguments, false).value();
  onednn.prepare();
  onednn.run();
  comparison.contenders().front().run();
  // The two tanh differ in their last bits; the arithmetic must not.
  const float tolerance = op == Op::tanh ? 4e-7F : 0;
  for (std::int64_t i = 0; i < count; ++i) {
    if (std::abs(found[i] - expected[i]) <= tolerance * std::abs(expected[i])) continue;
    throw std::runtime_error(fmt::format("element {} is {}, but oneDNN has {}", i, found[i], expected[i]));
  }
}

void show(Op op, const Dims& dims) {
  Comparison comparison(program_of(op, {DType::f32, dims, "nChw16c"}), {}, 1);
  check_against_onednn(op, comparison);
  comparison.add_onednn();
  comparison.add_limit();
  const std::vector<Figure> figures = comparison.measure({.rounds = 7});

  const double own = figures.front().median;
  const auto time_of = [](const Figure* figure) { return figure ? time_text(figure->median) : "-"; };
  const auto ratio_of = [](const Figure* figure) {
    return figure ? fmt::format("{:.2f}x", figure->ratio) : "-";
  };
  const Figure* limit = find_figure(figures, limit_name);
  const Figure* best = find_figure(figures, onednn_best_name);
  const auto same = std::ranges::find(figures, onednn_same_name, &Figure::name);
  fmt::print(line_format, core::operator_of(op).name, core::text_of(dims), time_text(own), time_of(limit),
             ratio_of(limit), time_of(best), ratio_of(best), time_of(find_figure(figures, onednn_same_name)),
             same == figures.end() ? "" : same->detail);
  std::fflush(stdout);
}

}  // namespace
}  // namespace eltjit::bench

int main() try {
  using namespace eltjit;
  const dispatch::SystemInfo system = dispatch::system_info();
  fmt::print("Backend: {}. Tuning row: {}. oneDNN: {}.\n", core::name_of(system.backend), system.tuning,
             system.onednn_version);
  fmt::print("f32 nChw16c with nc, on one thread, through the function pointer.\n");
  fmt::print("A ratio above 1 means that eltjit is faster. \"best\" is oneDNN's fastest JIT layout.\n\n");
  fmt::print(bench::line_format, "op", "shape", "eltjit", "copy", "ratio", "oneDNN best", "ratio",
             "on nChw16c", "which runs");
  for (const Op op : {Op::mul, Op::add, Op::min, Op::tanh}) {
    for (const Dims& dims : bench::main_shapes()) bench::show(op, dims);
  }
  fmt::print(
      "\nEvery element of every result matches oneDNN's. Its reference code is not timed on large "
      "tensors.\n");
} catch (const std::exception& error) {
  fmt::print(stderr, "eltjit-demo: {}\n", error.what());
  return 1;
}

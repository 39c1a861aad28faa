// Single operators: the main job, layouts, types, sums and fill.
#include "bench/suite/operator_rows.hpp"

#include "bench/harness/check.hpp"
#include "bench/shapes.hpp"
#include "bench/suite/vector_math.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/single_ops.hpp"

#include <fmt/format.h>

#include <cstring>

namespace eltjit::bench {
namespace {

// One for each level of the memory.
const Dims tiny{1, 64, 7, 7};
const Dims small{1, 512, 7, 7};
const Dims medium{1, 256, 56, 56};
const Dims large{32, 512, 28, 28};

const Target f32_at_limit = of_limit("f32 add, mul and copy from L2 outward, against the limit", 0.9);

template <class... Parts>
std::string name_of(const Dims& dims, const Parts&... parts) {
  return ((std::string(parts) + "/") + ...) + core::text_of(dims);
}

std::string_view name_of(Op op) { return core::operator_of(op).name; }

void add_from_l2(Workload& workload, const Target& target) {
  if (level_of(workload.program) != Level::l1) workload.targets.push_back(target);
}

Workload main_job(Op op, const Dims& dims) {
  Workload workload = per_channel(fmt::format("main/{}", name_of(op)), op, dims, "nChw16c");
  const Level level = level_of(workload.program);
  Target at_limit = of_limit("nChw16c with nc: mul, add and min, against the limit", 0.9);
  if (op == Op::min && level == Level::l1)
    at_limit = of_limit("nChw16c with nc: min in L1, against the limit", 0.6);
  if (op == Op::min && level == Level::l2)
    at_limit = of_limit("nChw16c with nc: min in L2, against the limit", 0.75);
  workload.targets.push_back(at_limit);
  if (level == Level::l1) {
    if (op == Op::mul)
      workload.targets.push_back({"nChw16c times nc in L1, against oneDNN", {onednn_best_name}, 5});
    workload.thread_targets = {
        {"nChw16c with nc on all threads, in L1, against oneDNN", {onednn_best_name}, 10}};
  }
  if (level == Level::memory) {
    if (op == Op::mul) {
      workload.targets.push_back(
          {"nChw16c times nc past the last cache, against oneDNN", {onednn_best_name}, 1.35});
    }
    workload.thread_targets = {
        {"nChw16c with nc on all threads, past the last cache, against oneDNN", {onednn_best_name}, 1.3}};
  }
  return workload;
}

Workload function(const std::string& prefix, Op op, const Dims& dims, Accuracy accuracy) {
  const Desc x(DType::f32, dims, "nChw16c");
  Workload workload{name_of(dims, prefix), core::unary_program(op, x, x)};
  workload.options.accuracy = accuracy;
  workload.placements = {{0, {.positive = op == Op::log}}};
  // A scalar libm call an element takes too long on the larger shapes, and shows nothing new.
  if (dims == tiny || dims == small) workload.plain = plain::function(op);
  workload.customise = [op, dims](Comparison& comparison, const Options& /*options*/) {
    add_vector_math(comparison, op);
    if (dims == small) measure_errors(comparison, op);
  };
  if (op == Op::tanh && accuracy == Accuracy::fast) {
    workload.targets = {{"Fast tanh, against libmvec", {libmvec_name}, 3}};
  } else if (op == Op::tanh) {
    workload.targets = {
        {"Accurate tanh, against the faster of oneDNN and libmvec", {onednn_best_name, libmvec_name}, 1.3},
        {"Accurate tanh, against libmvec", {libmvec_name}, 1.5}};
  }
  return workload;
}

void add_main_job(Rows& rows) {
  for (const Op op : {Op::mul, Op::add, Op::min}) {
    for (const Dims& dims : main_shapes()) add(rows, main_job(op, dims));
  }
  for (const Dims& dims : main_shapes())
    add(rows, function("functions/tanh", Op::tanh, dims, Accuracy::accurate));
  for (const Dims& dims : {tiny, small, medium, large}) {
    add(rows, function("functions/fast-tanh", Op::tanh, dims, Accuracy::fast));
  }
  for (const Op op : {Op::exp, Op::log, Op::erf}) {
    add(rows, function(fmt::format("functions/{}", name_of(op)), op, small, Accuracy::accurate));
  }
}

void add_shared_layouts(Rows& rows) {
  const Target at_limit = of_limit("Any shared layout from L2 outward, against the limit", 0.85);
  const auto add_mul = [&](const std::string& layout, const Dims& dims) {
    Workload workload = per_channel("layouts/mul/" + layout, Op::mul, dims, layout);
    add_from_l2(workload, at_limit);
    if (layout == "nchw" && dims == small) {
      workload.targets.push_back({"nchw 1x512x7x7 times nc, against oneDNN on nchw", {onednn_same_name}, 3});
    }
    add(rows, workload);
  };
  for (const char* layout : {"nchw", "nhwc", "nChw8c"}) {
    for (const Dims& dims : {small, medium, large}) add_mul(layout, dims);
  }
  add_mul("nhwc", {1, 3, 224, 224});
  // MobileNetV3's channels fill no whole block.
  for (const Dims& dims : {Dims{1, 72, 28, 28}, Dims{1, 120, 28, 28}, Dims{32, 120, 28, 28}})
    add_mul("nChw16c", dims);

  for (const Dims& dims : {small, medium, large}) {
    const Desc x(DType::f32, dims, "nChw16c");
    add(rows, {name_of(dims, "layouts/add/equal"),
               core::binary_program(Op::add, x, x, x),
               {f32_at_limit, at_limit},
               plain::flat(Op::add, DType::f32)});
    add(rows, {name_of(dims, "layouts/copy/equal"), core::copy_program(x, x), {f32_at_limit}, plain::copy});
  }
}

void add_mixed_layouts(Rows& rows) {
  const std::string equal_name = "equal layouts";
  const Target near_equal{"Mixed layouts, against equal ones", {equal_name}, 1 / 2.5};
  const Target as_reorder = of_onednn("copy between layouts, against oneDNN's reorder", 1);
  for (const std::string layout : {"nChw16c", "nhwc"}) {
    for (const Dims& dims : {small, medium, large}) {
      const Desc x(DType::f32, dims, layout);
      const Desc planar(DType::f32, dims, "nchw");
      Workload mixed{name_of(dims, "mixed/add", layout + "+nchw"),
                     core::binary_program(Op::add, x, planar, x),
                     {near_equal},
                     plain::add_nchw};
      mixed.customise = [=](Comparison& comparison, const Options& options) {
        const Program equal = core::binary_program(Op::add, x, x, x);
        const Arguments arguments = comparison.arguments();
        comparison.contenders().push_back(
            checked({equal_name, "", through_pointer(compile(equal, options), arguments)},
                    core::resolve(equal, options), arguments));
      };
      add(rows, mixed);
      add(rows, {name_of(dims, "mixed/copy", "nchw-to-" + layout),
                 core::copy_program(planar, x),
                 {as_reorder},
                 plain::copy_from_nchw});
      add(rows, {name_of(dims, "mixed/copy", layout + "-to-nchw"),
                 core::copy_program(x, planar),
                 {as_reorder},
                 plain::copy_to_nchw});
    }
  }
}

Program scaled_add(const Desc& x) {
  Program program;
  const Value first = program.input(x);
  const Value second = program.input(x);
  const Value first_scale = program.input({DType::f32, {}});
  const Value second_scale = program.input({DType::f32, {}});
  program.output(x, first * first_scale + second * second_scale);
  return program;
}

void add_types(Rows& rows) {
  const Target halves = of_limit("bf16 and f16 past the last cache, against the limit", 0.75);
  const Target bytes = of_limit("s8 and u8 past the last cache, against the limit", 0.45);
  for (const Dims& dims : {small, Dims{32, 256, 56, 56}}) {
    for (const DType type : {DType::bf16, DType::f16, DType::s8, DType::u8}) {
      const Desc x(type, dims, "nhwc");
      const Op op = core::size_of(type) == 2 ? Op::mul : Op::add;
      Workload workload{name_of(dims, "types", name_of(op), core::name_of(type)),
                        core::binary_program(op, x, x, x),
                        {},
                        plain::flat(op, type)};
      if (dims != small) workload.targets = {op == Op::mul ? halves : bytes};
      if (dims == small && type == DType::s8)
        workload.targets = {of_onednn("s8 add in L2, against oneDNN", 4)};
      add(rows, workload);
    }
    add(rows, {name_of(dims, "types/scaled-add/s8"),
               scaled_add({DType::s8, dims, "nhwc"}),
               {dims == small ? of_onednn("Scaled s8 add in L2, against oneDNN", 1) : bytes},
               plain::scaled_s8_add});
  }
}

void add_sums(Rows& rows) {
  const std::vector<Target> targets{of_limit("Sums, against just reading", 0.8),
                                    of_onednn("Sums, against oneDNN", 1)};
  const auto add_sum = [&](const char* to, const Desc& x, const std::string& layout, const Desc& z) {
    Program program;
    program.sum(z, program.input(x));
    add(rows, {name_of(x.dims(), "sums", to, layout), program, targets, plain::sum});
  };
  for (const std::string layout : {"nChw16c", "nChw8c", "nchw", "nhwc"}) {
    for (const Dims& dims : {small, medium, large}) {
      const Desc x(DType::f32, dims, layout);
      add_sum("nc", x, layout, scale_of(x));
    }
    for (const Dims& dims : {Dims{4, 512, 7, 7}, large}) {
      add_sum("c", {DType::f32, dims, layout}, layout, {DType::f32, {dims[1]}, "c"});
    }
  }
  for (const Dims& dims : {small, medium, large}) {
    const Desc x(DType::f32, dims, "nChw16c");
    Workload both =
        backward_of(name_of(dims, "backward/mul"), core::binary_program(Op::mul, x, scale_of(x), x), {0, 1});
    both.plain = plain::per_channel_mul_backward;
    add(rows, both);
    if (dims != large)
      add(rows, backward_of(name_of(dims, "backward/tanh"), core::unary_program(Op::tanh, x, x), {0}));
  }
}

void add_fills(Rows& rows) {
  for (const Dims& dims : {tiny, small, medium, large}) {
    const Desc z(DType::f32, dims);
    Workload workload{name_of(dims, "fill/f32"),
                      core::fill_program(z),
                      {{"fill, against memset", {"memset"}, 0.95}},
                      plain::fill};
    workload.customise = [z](Comparison& comparison, const Options& /*options*/) {
      comparison.contenders().push_back(
          {"memset", "", [to = comparison.arguments()[1], bytes = z.bytes()] { std::memset(to, 1, bytes); }});
    };
    add(rows, workload);
  }
}

}  // namespace

Workload per_channel(const std::string& prefix, Op op, const Dims& dims, const std::string& layout) {
  const Desc x(DType::f32, dims, layout);
  Workload workload{
      name_of(dims, prefix), core::binary_program(op, x, scale_of(x), x), {}, plain::per_channel(op)};
  if (op != Op::min) add_from_l2(workload, f32_at_limit);
  return workload;
}

void add_operator_rows(Rows& rows) {
  add_main_job(rows);
  add_shared_layouts(rows);
  add_mixed_layouts(rows);
  add_types(rows);
  add_sums(rows);
  add_fills(rows);
}

}  // namespace eltjit::bench

// Single operators: the main job, layouts, sums and fill.
#include "bench/suite/operator_rows.hpp"

#include "bench/shapes.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/single_ops.hpp"

#include <fmt/format.h>

#include <cstring>

namespace eltjit::bench {
namespace {

void add_main_job(Rows& rows) {
  for (const Op op : {Op::mul, Op::add, Op::min}) {
    for (const Dims& dims : main_shapes()) {
      Workload workload =
          per_channel(fmt::format("main/{}", core::operator_of(op).name), op, dims, "nChw16c");
      workload.targets = {targets::main_mean, targets::main_worst};
      add(rows, workload);
    }
  }
}

void add_shared_layouts(Rows& rows) {
  const auto add_mul = [&](const std::string& layout, const Dims& dims) {
    add(rows, per_channel("layouts/mul/" + layout, Op::mul, dims, layout));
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
               {},
               plain::flat(Op::add, DType::f32)});
    add(rows, {name_of(dims, "layouts/copy/equal"), core::copy_program(x, x), {}, plain::copy});
  }
}

void add_mixed_layouts(Rows& rows) {
  for (const std::string layout : {"nChw16c", "nhwc"}) {
    for (const Dims& dims : {small, medium, large}) {
      const Desc x(DType::f32, dims, layout);
      const Desc planar(DType::f32, dims, "nchw");
      Workload mixed{name_of(dims, "mixed/add", layout + "+nchw"),
                     core::binary_program(Op::add, x, planar, x),
                     {},
                     plain::add_nchw};
      mixed.customise = [=](Comparison& comparison, const Options& options) {
        const Program equal = core::binary_program(Op::add, x, x, x);
        const Arguments arguments = comparison.arguments();
        comparison.contenders().push_back(Check(problem_of(equal), arguments)(
            {equal_name, "", through_pointer(compile(equal, options), arguments)}));
      };
      add(rows, mixed);
      add(rows, {name_of(dims, "mixed/copy", "nchw-to-" + layout),
                 core::copy_program(planar, x),
                 {},
                 plain::copy_from_nchw});
      add(rows, {name_of(dims, "mixed/copy", layout + "-to-nchw"),
                 core::copy_program(x, planar),
                 {},
                 plain::copy_to_nchw});
    }
  }
}

void add_sums(Rows& rows) {
  const auto add_sum = [&](const char* to, const Desc& x, const std::string& layout, const Desc& z) {
    Program program;
    program.sum(z, program.input(x));
    Workload workload{name_of(x.dims(), "sums", to, layout), program, {}, plain::sum};
    // A plane of 7x7 is a short row.
    if (x.dims()[3] > 7 || layout == "nhwc") workload.targets = {targets::sums};
    add(rows, workload);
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
  for (const std::int64_t length : {2, 3, 8, 17}) {
    const Desc x(DType::f32, {65536 / length, length});
    Program program;
    program.sum({DType::f32, {x.dims()[0], 1}}, program.input(x));
    add(rows, {.name = name_of(x.dims(), "sums/rows"), .program = program, .only_limit = true});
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
    Workload workload{name_of(dims, "fill/f32"), core::fill_program(z), {}, plain::fill};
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
  return {name_of(dims, prefix), core::binary_program(op, x, scale_of(x), x), {}, plain::per_channel(op)};
}

void add_operator_rows(Rows& rows) {
  add_main_job(rows);
  add_shared_layouts(rows);
  add_mixed_layouts(rows);
  add_sums(rows);
  add_fills(rows);
}

}  // namespace eltjit::bench

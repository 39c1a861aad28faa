// Pooling, depthwise convolutions, resizing and a stencil.
#include "bench/harness/onednn_windows.hpp"
#include "bench/suite/onednn_steps.hpp"
#include "bench/suite/overhead_rows.hpp"
#include "bench/suite/workload.hpp"

#include <eltjit/dnnl.hpp>

#include <fmt/format.h>

#include <cmath>

namespace eltjit::bench {
namespace {

using dnnl::algorithm;
using dnnl::prop_kind;
using Steps = std::function<void(OneDnnSteps&, const Arguments&)>;

// oneDNN generates code only for blocks as wide as its vectors.
int native_block() { return __builtin_cpu_supports("avx512vl") ? 16 : 8; }

Desc patches_of(const Desc& x, const Window& window) {
  const Desc padded = x.pad(2, window.padding, window.padding).pad(3, window.padding, window.padding);
  return padded.window(2, window.size, window.stride).window(3, window.size, window.stride);
}

Desc result_of(const Desc& x, const std::string& layout, const Window& window) {
  const Dims& dims = x.dims();
  return {x.type(), {dims[0], dims[1], window.count_in(dims[2]), window.count_in(dims[3])}, layout};
}

void add_against(Rows& rows, const std::string& name, const Program& program, std::vector<Target> targets,
                 const Steps& steps) {
  Workload workload{name, program, std::move(targets)};
  workload.only_limit = true;
  workload.customise = [steps](Comparison& comparison, const Options& /*options*/) {
    OneDnnSteps onednn(true);
    steps(onednn, comparison.arguments());
    comparison.add(onednn_same_name, onednn.implementations(), onednn.prepare());
    comparison.contenders().back().reference_code = onednn.has_reference_code();
  };
  add(rows, workload);
}

void add_pooling(Rows& rows, const Dims& dims, const std::string& layout, const Window& window, bool is_max) {
  const Desc x(DType::f32, dims, layout);
  const Desc z = result_of(x, layout, window);
  Program program;
  const Value patches = program.input(patches_of(x, window), is_max ? -INFINITY : 0);
  program.output(z.at_axis(0), is_max ? reduce_max(patches, {4, 5}) : mean(patches, {4, 5}));
  const OneDnnPooling pooling{is_max ? algorithm::pooling_max : algorithm::pooling_avg_include_padding,
                              to_dnnl(x), to_dnnl(z), window};
  const auto name = [&](const char* pass) {
    return name_of(dims, "windows", fmt::format("{0}-{1}x{1}", is_max ? "max" : "average", window.size), pass,
                   layout);
  };
  const std::vector targets{targets::pooling_mean, targets::pooling_worst};
  add_against(rows, name("forward"), program, targets, [=](OneDnnSteps& steps, const Arguments& at) {
    steps.add(pooling.forward(prop_kind::forward_inference), {{DNNL_ARG_SRC, at[0]}, {DNNL_ARG_DST, at[1]}});
  });
  add_against(
      rows, name("backward"), gradient(program, {0}), targets, [=](OneDnnSteps& steps, const Arguments& at) {
        void* const places = steps.temporary(z.bytes());
        steps.add(pooling.forward(prop_kind::forward_training), {{DNNL_ARG_SRC, at[0]},
                                                                 {DNNL_ARG_DST, steps.temporary(z.bytes())},
                                                                 {DNNL_ARG_WORKSPACE, places}});
        steps.save();
        steps.add(pooling.backward(),
                  {{DNNL_ARG_DIFF_DST, at[1]}, {DNNL_ARG_DIFF_SRC, at[2]}, {DNNL_ARG_WORKSPACE, places}});
      });
}

Program depthwise(const Desc& x, const Desc& z, const Window& window, bool has_activation) {
  const std::int64_t channels = x.dims()[1];
  Program program;
  const Value patches = program.input(patches_of(x, window));
  const Value weights = program.input(
      {DType::f32, {1, channels, 1, 1, window.size, window.size}, fmt::format("aBcdef{}b", native_block())});
  const Value sum =
      reduce_sum(patches * weights, {4, 5}) + program.input(Desc(DType::f32, {channels}).at_axis(1));
  program.output(z.at_axis(0), has_activation ? relu(sum) : sum);
  return program;
}

void add_depthwise(Rows& rows, const Dims& dims, const std::string& layout, const Window& window) {
  using Tag = dnnl::memory::format_tag;
  const Desc x(DType::f32, dims, layout);
  const Desc z = result_of(x, layout, window);
  const OneDnnConvolution convolution{to_dnnl(x),
                                      {{dims[1], 1, 1, window.size, window.size},
                                       dnnl::memory::data_type::f32,
                                       native_block() == 16 ? Tag::Goihw16g : Tag::Goihw8g},
                                      to_dnnl(Desc(DType::f32, {dims[1]})),
                                      to_dnnl(z),
                                      window};
  const auto name = [&](const char* pass) {
    return name_of(dims, "windows", fmt::format("depthwise-{0}x{0}-by-{1}", window.size, window.stride), pass,
                   layout);
  };
  add_against(
      rows, name("forward"), depthwise(x, z, window, true),
      {targets::depthwise_mean, targets::depthwise_worst}, [=](OneDnnSteps& steps, const Arguments& at) {
        steps.add(convolution.forward(prop_kind::forward_inference, then_relu()), {{DNNL_ARG_SRC, at[0]},
                                                                                   {DNNL_ARG_WEIGHTS, at[1]},
                                                                                   {DNNL_ARG_BIAS, at[2]},
                                                                                   {DNNL_ARG_DST, at[3]}});
      });
  const Program linear = depthwise(x, z, window, false);
  add_against(rows, name("backward-data"), gradient(linear, {0}), {targets::depthwise_backward},
              [=](OneDnnSteps& steps, const Arguments& at) {
                steps.add(
                    convolution.backward_data(),
                    {{DNNL_ARG_WEIGHTS, at[1]}, {DNNL_ARG_DIFF_DST, at[3]}, {DNNL_ARG_DIFF_SRC, at[4]}});
              });
  // For larger windows oneDNN has only reference code.
  if (window.size > 3) return;
  add_against(rows, name("backward-weights"), gradient(linear, {1, 2}), {targets::depthwise_backward},
              [=](OneDnnSteps& steps, const Arguments& at) {
                steps.add(convolution.backward_weights(), {{DNNL_ARG_SRC, at[0]},
                                                           {DNNL_ARG_DIFF_DST, at[3]},
                                                           {DNNL_ARG_DIFF_WEIGHTS, at[4]},
                                                           {DNNL_ARG_DIFF_BIAS, at[5]}});
              });
}

void add_resizing(Rows& rows, const Dims& dims, const std::string& layout, bool is_linear) {
  const Desc x(DType::f32, dims, layout);
  const Desc z(DType::f32, {dims[0], dims[1], 2 * dims[2], 2 * dims[3]}, layout);
  Program program;
  const Table image = program.table(x);
  const auto at = [&](const Value& row, const Value& column) {
    return image.at({program.index(0), program.index(1), row, column});
  };
  const auto between = [&](int axis, const auto& element) {
    const Value place = max((program.index(axis) + 0.5F) * 0.5F - 0.5F, 0);
    const Value low = min(cast(floor(place), DType::s32), dims[axis] - 1);
    const Value first = element(max(low, 0));
    return first + (place - low) * (element(clamp(low + 1, 0, dims[axis] - 1)) - first);
  };
  program.output(z, is_linear
                        ? between(2,
                                  [&](const Value& row) {
                                    return between(3, [&](const Value& column) { return at(row, column); });
                                  })
                        : at(program.index(2) >> 1, program.index(3) >> 1));
  add_against(rows, name_of(dims, "windows", is_linear ? "bilinear" : "nearest", layout), program,
              {targets::resizing}, [=](OneDnnSteps& steps, const Arguments& tensors) {
                steps.add(describer<dnnl::resampling_forward>({})(
                              prop_kind::forward_inference,
                              is_linear ? algorithm::resampling_linear : algorithm::resampling_nearest,
                              to_dnnl(x), to_dnnl(z)),
                          {{DNNL_ARG_SRC, tensors[0]}, {DNNL_ARG_DST, tensors[1]}});
              });
}

void add_stencil(Rows& rows, const Dims& dims) {
  const Desc x(DType::f32, dims);
  Program program;
  const Table grid = program.table(x);
  const auto at = [&](int down, int right) {
    return grid.at({program.index(0) + down, program.index(1) + right}, 0);
  };
  program.output(x, (at(-1, 0) + at(0, -1) + at(0, 1) + at(1, 0)) * 0.25F - at(0, 0));
  add(rows, {.name = name_of(dims, "windows/stencil"),
             .program = program,
             .targets = {targets::stencil},
             .only_limit = true});
}

std::vector<Figure> making_time(const Settings& settings) {
  const Desc x(DType::f32, {1, 96, 56, 56}, "nChw16c");
  const Figure made =
      measure_uncached({{eltjit_name, "", ask_for(depthwise(x, x, {3, 1, 1}, true))}}, settings).front();
  return {made, {millisecond_name, "", 1e-3, 1e-3 / made.median}};
}

}  // namespace

void add_window_rows(Rows& rows) {
  for (const std::string& layout : {fmt::format("nChw{}c", native_block()), std::string("nhwc")}) {
    for (const Dims& dims : {Dims{1, 64, 28, 28}, Dims{1, 64, 112, 112}}) {
      for (const bool is_max : {true, false}) {
        for (const Window& window : {Window{2, 2, 0}, Window{3, 2, 1}})
          add_pooling(rows, dims, layout, window, is_max);
      }
    }
    for (const std::int64_t stride : {1, 2}) {
      add_depthwise(rows, {1, 144, 56, 56}, layout, {3, stride, 1});
      add_depthwise(rows, {1, 384, 14, 14}, layout, {3, stride, 1});
      add_depthwise(rows, {1, 240, 28, 28}, layout, {5, stride, 2});
      add_depthwise(rows, {1, 192, 28, 28}, layout, {7, stride, 3});
    }
    for (const bool is_linear : {false, true}) add_resizing(rows, {1, 64, 28, 28}, layout, is_linear);
  }
  for (const Dims& dims : {Dims{200, 200}, Dims{2000, 2000}}) add_stencil(rows, dims);
  rows.push_back({"generate/depthwise-3x3", making_time, {targets::new_window}});
}

}  // namespace eltjit::bench

#include "bench/suite/onednn_reductions.hpp"

#include "bench/harness/bound_primitive.hpp"
#include "core/single_ops.hpp"
#include "ref/onednn_compat.hpp"

#include <eltjit/dnnl.hpp>

#include <algorithm>
#include <stdexcept>

// Whether oneDNN has RMS norm, and so group norm too.
#define ELTJIT_ONEDNN_HAS_ALL_NORMS (DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 309)

namespace eltjit::bench {
namespace {

using Md = dnnl::memory::desc;
using Flags = dnnl::normalization_flags;
using dnnl::algorithm;
using dnnl::prop_kind;
using ref::onednn::describe;

#if DNNL_VERSION_MAJOR >= 3
using SoftmaxForward = dnnl::softmax_forward;
using SoftmaxBackward = dnnl::softmax_backward;
#else
using SoftmaxForward = dnnl::softmax_v2_forward;
using SoftmaxBackward = dnnl::softmax_v2_backward;
#endif

const Flags affine = Flags::use_scale | Flags::use_shift;

[[noreturn]] void lacks(const char* what) { throw std::out_of_range(what); }

prop_kind forward(bool trains) { return trains ? prop_kind::forward_training : prop_kind::forward_inference; }

template <class Primitive, class Hint, class... Parameters>
typename Primitive::primitive_desc describe_backward(const Hint& hint, const Parameters&... parameters) {
#if DNNL_VERSION_MAJOR >= 3
  return {engine(), parameters..., hint};
#else
  return {typename Primitive::desc(parameters...), engine(), hint};
#endif
}

Desc rows_of(const Desc& x, std::int64_t length) {
  std::int64_t count = 1;
  for (const std::int64_t extent : x.dims()) count *= extent;
  return {x.type(), {count / length, length}};
}

Desc rows_of(const Desc& x) { return rows_of(x, x.dims()[x.dims().size() - 1]); }

Desc channels_of(const Desc& x) { return {DType::f32, {x.dims()[1]}, "c"}; }

// A softmax over the last axis.
class Softmax {
 public:
  Softmax(const Desc& x, bool is_log, bool trains)
      : x_(to_dnnl(rows_of(x))), is_log_(is_log), forward_(describe_forward(x_, is_log, trains)) {}

  void add_forward(OneDnnSteps& steps, void* x, void* z) const {
    steps.add(forward_, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, z}});
  }

  void add_backward(OneDnnSteps& steps, void* z, void* dz, void* dx) const {
    steps.save();
    steps.add(describe_backward<SoftmaxBackward>(forward_, kind(is_log_), x_, x_, x_, 1),
              {{DNNL_ARG_DST, z}, {DNNL_ARG_DIFF_DST, dz}, {DNNL_ARG_DIFF_SRC, dx}});
  }

  static SoftmaxForward::primitive_desc describe_forward(const Md& x, bool is_log, bool trains) {
    return describe<SoftmaxForward>(engine(), {}, forward(trains), kind(is_log), x, x, 1);
  }

 private:
  static algorithm kind(bool is_log) { return is_log ? algorithm::softmax_log : algorithm::softmax_accurate; }

  Md x_;
  bool is_log_;
  SoftmaxForward::primitive_desc forward_;
};

// Layer, batch and group norm take the same arguments. Only the last has a parameter of its own.
template <class Forward, class Backward, std::int64_t... Groups>
class Norm {
 public:
  Norm(const Desc& x, Flags flags, bool trains, const dnnl::primitive_attr& attributes = {})
      : x_(to_dnnl(x)),
        flags_(flags),
        forward_(describe<Forward>(engine(), attributes, forward(trains), x_,
#if DNNL_VERSION_MAJOR >= 3
                                   x_,
#endif
                                   Groups..., epsilon, flags)) {
  }

  void add_forward(OneDnnSteps& steps, void* x, void* gain, void* bias, void* z) {
    saved_ = {{DNNL_ARG_SRC, x}, {DNNL_ARG_SCALE, gain}, {DNNL_ARG_SHIFT, bias}};
    for (const int argument : {DNNL_ARG_MEAN, DNNL_ARG_VARIANCE, DNNL_ARG_WORKSPACE}) {
      saved_[argument] = steps.temporary(forward_.query_md(dnnl::query::exec_arg_md, argument).get_size());
    }
    steps.add(forward_, with({{DNNL_ARG_DST, z}}));
  }

  void add_backward(OneDnnSteps& steps, void* dz, void* dx, void* dgain, void* dbias) const {
    const prop_kind kind = dgain != nullptr ? prop_kind::backward : prop_kind::backward_data;
    steps.add(describe_backward<Backward>(forward_, kind, x_, x_,
#if DNNL_VERSION_MAJOR >= 3
                                          x_,
#endif
                                          Groups..., epsilon, flags_),
              with({{DNNL_ARG_DIFF_DST, dz},
                    {DNNL_ARG_DIFF_SRC, dx},
                    {DNNL_ARG_DIFF_SCALE, dgain},
                    {DNNL_ARG_DIFF_SHIFT, dbias}}));
  }

 private:
  std::map<int, void*> with(std::map<int, void*> arguments) const {
    arguments.insert(saved_.begin(), saved_.end());
    std::erase_if(arguments, [](const auto& entry) { return entry.second == nullptr; });
    return arguments;
  }

  Md x_;
  Flags flags_;
  typename Forward::primitive_desc forward_;
  std::map<int, void*> saved_;
};

using LayerNorm = Norm<dnnl::layer_normalization_forward, dnnl::layer_normalization_backward>;
using BatchNorm = Norm<dnnl::batch_normalization_forward, dnnl::batch_normalization_backward>;

Flags rms_flags() {
#if ELTJIT_ONEDNN_HAS_ALL_NORMS
  return Flags::use_scale | Flags::rms_norm;
#else
  lacks("RMS norm");
#endif
}

// As ones times the matrix, since the reduction primitive has JIT code only for the last axes.
void add_column_sums(OneDnnSteps& steps, const Desc& x, void* matrix, void* sums) {
  const Desc ones(DType::f32, {1, x.dims()[0]});
  auto* memory = static_cast<float*>(steps.temporary(ones.bytes()));
  std::fill_n(memory, x.dims()[0], 1.0F);
  steps.add(describe<dnnl::matmul>(engine(), {}, to_dnnl(ones), to_dnnl(x),
                                   to_dnnl({DType::f32, {1, x.dims()[1]}})),
            {{DNNL_ARG_SRC, memory}, {DNNL_ARG_WEIGHTS, matrix}, {DNNL_ARG_DST, sums}});
}

// Of an nchw tensor.
void add_channel_sums(OneDnnSteps& steps, const Desc& x, void* tensor, void* sums) {
  const Desc planes(DType::f32, {x.dims()[0], x.dims()[1]}, "nc");
  void* partial = steps.temporary(planes.bytes());
  Program program;
  program.sum(planes, program.input(x));
  steps.add(program, {tensor, partial});
  add_column_sums(steps, planes, partial, sums);
}

// Writes the gradient of silu's input.
void add_silu_backward(OneDnnSteps& steps, const Pass& pass, void* input, void* gradient) {
  steps.save();
  steps.add(core::unary_program(Op::silu, pass.x, pass.x), {input, pass.d_out[0], gradient}, {0});
}

void add_softmax(OneDnnSteps& steps, const Pass& pass, bool is_log, void* input) {
  const Softmax softmax(pass.x, is_log, pass.is_backward());
  softmax.add_forward(steps, input, pass.out[0]);
  if (pass.is_backward()) softmax.add_backward(steps, pass.out[0], pass.d_out[0], pass.d_in[0]);
}

Desc mask_of(const Desc& x) { return {DType::f32, {x.dims()[0], 1, 1, x.dims()[3]}}; }

// From the masked scores on.
void finish_scores(OneDnnSteps& steps, const Pass& pass) {
  add_softmax(steps, pass, false, pass.out[0]);
  if (!pass.is_backward()) return;
  Program scale;
  scale.output(pass.x, scale.input(pass.x) * 0.125F);
  steps.add(scale, {pass.d_in[0], pass.d_in[0]});
}

}  // namespace

dnnl::primitive_desc describe_softmax(const dnnl::memory::desc& x) {
  return Softmax::describe_forward(x, false, false);
}

namespace onednn {

void softmax(OneDnnSteps& steps, const Pass& pass) { add_softmax(steps, pass, false, pass.in[0]); }

void log_softmax(OneDnnSteps& steps, const Pass& pass) { add_softmax(steps, pass, true, pass.in[0]); }

void softmax_from_result(OneDnnSteps& steps, const Pass& pass) {
  Softmax(pass.x, false, true).add_backward(steps, pass.in[0], pass.in[1], pass.out[0]);
}

void layer_norm(OneDnnSteps& steps, const Pass& pass) {
  LayerNorm norm(pass.x, affine, pass.is_backward());
  norm.add_forward(steps, pass.in[0], pass.in[1], pass.in[2], pass.out[0]);
  if (!pass.is_backward()) return;
  steps.save();
  norm.add_backward(steps, pass.d_out[0], pass.d_in[0], pass.d_in[1], pass.d_in[2]);
}

void rms_norm(OneDnnSteps& steps, const Pass& pass) {
  LayerNorm norm(pass.x, rms_flags(), pass.is_backward());
  norm.add_forward(steps, pass.in[0], pass.in[1], nullptr, pass.out[0]);
  if (!pass.is_backward()) return;
  steps.save();
  norm.add_backward(steps, pass.d_out[0], pass.d_in[0], pass.d_in[1], nullptr);
}

void batch_norm(OneDnnSteps& steps, const Pass& pass) {
  BatchNorm norm(pass.x, affine | Flags::fuse_norm_relu, true);
  norm.add_forward(steps, pass.in[0], pass.in[1], pass.in[2], pass.out[0]);
  if (!pass.is_backward()) return;
  steps.save();
  norm.add_backward(steps, pass.d_out[0], pass.d_in[0], pass.d_in[1], pass.d_in[2]);
}

void group_norm([[maybe_unused]] OneDnnSteps& steps, [[maybe_unused]] const Pass& pass) {
#if ELTJIT_ONEDNN_HAS_ALL_NORMS
  dnnl::post_ops post_ops;
  const bool fuses = steps.has_post_ops() && !pass.is_backward();
  if (fuses) post_ops.append_eltwise(algorithm::eltwise_swish, 1, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(post_ops);
  Norm<dnnl::group_normalization_forward, dnnl::group_normalization_backward, groups> norm(
      pass.x, affine, pass.is_backward(), attributes);
  norm.add_forward(steps, pass.in[0], pass.in[1], pass.in[2], pass.out[0]);
  if (!pass.is_backward()) {
    if (!fuses) steps.add(core::unary_program(Op::silu, pass.x, pass.x), {pass.out[0], pass.out[0]});
    return;
  }
  void* dy = steps.temporary(pass.x.bytes());
  add_silu_backward(steps, pass, pass.out[0], dy);
  norm.add_backward(steps, dy, pass.d_in[0], pass.d_in[1], pass.d_in[2]);
#else
  lacks("group norm");
#endif
}

void group_norm_by_rows(OneDnnSteps& steps, const Pass& pass) {
  const Desc& x = pass.x;
  if (x != Desc(x.type(), x.dims(), "nchw")) lacks("groups as rows");
  LayerNorm norm(rows_of(x, x.dims()[1] / groups * x.dims()[2] * x.dims()[3]), Flags::none,
                 pass.is_backward());
  void* normalised = pass.is_backward() ? steps.temporary(x.bytes()) : pass.out[0];
  norm.add_forward(steps, pass.in[0], nullptr, nullptr, normalised);
  Program rest;
  const Value input = rest.input(x);
  const Value gain = rest.input(channels_of(x));
  const Value y = input * gain + rest.input(channels_of(x));
  rest.output(x, pass.is_backward() ? y : silu(y));
  steps.add(rest, {normalised, pass.in[1], pass.in[2], pass.out[0]});
  if (!pass.is_backward()) return;

  // dx holds a product until it is written.
  void* dy = steps.temporary(x.bytes());
  add_silu_backward(steps, pass, pass.out[0], dy);
  add_channel_sums(steps, x, dy, pass.d_in[2]);
  steps.add(core::binary_program(Op::mul, x, x, x), {dy, normalised, pass.d_in[0]});
  add_channel_sums(steps, x, pass.d_in[0], pass.d_in[1]);
  steps.add(core::binary_program(Op::mul, x, channels_of(x), x), {dy, pass.in[1], dy});
  norm.add_backward(steps, dy, pass.d_in[0], nullptr, nullptr);
}

void scores(OneDnnSteps& steps, const Pass& pass) {
  Program masked;
  const Value x = masked.input(pass.x);
  masked.output(pass.x, x * 0.125F + masked.input(mask_of(pass.x)));
  steps.add(masked, {pass.in[0], pass.in[1], pass.out[0]});
  finish_scores(steps, pass);
}

void scores_by_scale([[maybe_unused]] OneDnnSteps& steps, [[maybe_unused]] const Pass& pass) {
#if DNNL_VERSION_MAJOR >= 3
  static float scale = 0.125F;
  dnnl::primitive_attr attributes;
  attributes.set_scales_mask(DNNL_ARG_SRC_0, 0);
  const Md x = to_dnnl(pass.x);
  steps.add(
      describe<dnnl::binary>(engine(), attributes, algorithm::binary_add, x, to_dnnl(mask_of(pass.x)), x),
      {{DNNL_ARG_SRC_0, pass.in[0]},
       {DNNL_ARG_SRC_1, pass.in[1]},
       {DNNL_ARG_DST, pass.out[0]},
       {DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC_0, &scale}});
  finish_scores(steps, pass);
#else
  lacks("scales as arguments");
#endif
}

void residual_layer_norm(OneDnnSteps& steps, const Pass& pass) {
  Program sum;
  const Value x = sum.input(pass.x);
  const Value bias = sum.input({DType::f32, {pass.x.dims()[1]}});
  sum.output(pass.x, x + bias + sum.input(pass.x));
  void* h = pass.is_backward() ? steps.temporary(pass.x.bytes()) : pass.out[0];
  steps.add(sum, {pass.in[0], pass.in[1], pass.in[2], h});
  LayerNorm norm(pass.x, affine, pass.is_backward());
  norm.add_forward(steps, h, pass.in[3], pass.in[4], pass.out[0]);
  if (!pass.is_backward()) return;
  steps.save();
  norm.add_backward(steps, pass.d_out[0], pass.d_in[0], pass.d_in[2], pass.d_in[3]);
  add_column_sums(steps, pass.x, pass.d_in[0], pass.d_in[1]);
}

void residual_rms_norm(OneDnnSteps& steps, const Pass& pass) {
  const Program sum = core::binary_program(Op::add, pass.x, pass.x, pass.x);
  steps.add(sum, {pass.in[0], pass.in[1], pass.out[0]});
  LayerNorm norm(pass.x, rms_flags(), pass.is_backward());
  norm.add_forward(steps, pass.out[0], pass.in[2], nullptr, pass.out[1]);
  if (!pass.is_backward()) return;
  steps.save();
  norm.add_backward(steps, pass.d_out[1], pass.d_in[0], pass.d_in[1], nullptr);
  steps.add(sum, {pass.d_in[0], pass.d_out[0], pass.d_in[0]});
}

void cross_entropy(OneDnnSteps& steps, const Pass& pass) {
  const Softmax softmax(pass.x, true, pass.is_backward());
  auto* logs = static_cast<float*>(steps.temporary(pass.x.bytes()));
  softmax.add_forward(steps, pass.in[0], logs);
  const auto at_labels = [dims = pass.x.dims(),
                          labels = static_cast<const std::int32_t*>(pass.in[1])](auto action) -> Job {
    return [=] {
      for (std::int64_t row = 0; row < dims[0]; ++row) action(row, row * dims[1] + labels[row]);
    };
  };
  if (!pass.is_backward()) {
    steps.add(at_labels(
        [logs, loss = static_cast<float*>(pass.out[0])](auto row, auto at) { loss[row] = -logs[at]; }));
    return;
  }
  // The gradient of the logarithms is zero but for the labels, and is not cleared between calls.
  auto* sparse = static_cast<float*>(steps.temporary(pass.x.bytes()));
  steps.add(at_labels(
      [sparse, d = static_cast<float*>(pass.d_out[0])](auto row, auto at) { sparse[at] = -d[row]; }));
  softmax.add_backward(steps, logs, sparse, pass.d_in[0]);
}

}  // namespace onednn
}  // namespace eltjit::bench

// The stages of transformer_block.cpp as oneDNN primitives, for oneDNN 2.6 and 3.
#pragma once

#include <eltjit/dnnl.hpp>

#include <algorithm>
#include <unordered_map>
#include <vector>

namespace rival {

using dnnl::algorithm;
using dnnl::memory;
using Tensors = std::vector<memory>;

inline constexpr auto training = dnnl::prop_kind::forward_training;
inline constexpr float epsilon = 1e-5F;

inline const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

inline memory tensor(const eltjit::Desc& desc) { return {eltjit::to_dnnl(desc), engine()}; }

inline float* data_of(const memory& tensor) { return static_cast<float*>(tensor.get_data_handle()); }

inline memory filled(const eltjit::Dims& dims, float value) {
  memory result = tensor({eltjit::DType::f32, dims});
  std::fill_n(data_of(result), result.get_desc().get_size() / sizeof(float), value);
  return result;
}

// `tail` holds what follows the parameters: attributes, or a backward primitive's forward one.
template <class Primitive, class Tail, class... Parameters>
typename Primitive::primitive_desc describe(const Tail& tail, const Parameters&... parameters) {
#if DNNL_VERSION_MAJOR >= 3
  return {engine(), parameters..., tail};
#else
  if constexpr (std::is_same_v<Tail, dnnl::primitive_attr>) {
    return {typename Primitive::desc(parameters...), tail, engine()};
  } else {
    return {typename Primitive::desc(parameters...), engine(), tail};
  }
#endif
}

// Where oneDNN 3 takes a descriptor for each of two tensors, 2.6 takes one for both.
#if DNNL_VERSION_MAJOR >= 3
#define FOR_BOTH(desc) desc, desc
using SoftmaxForward = dnnl::softmax_forward;
using SoftmaxBackward = dnnl::softmax_backward;
#else
#define FOR_BOTH(desc) desc
using SoftmaxForward = dnnl::softmax_v2_forward;
using SoftmaxBackward = dnnl::softmax_v2_backward;
#endif

// Primitives to be run in turn.
class Sequence {
 public:
  void add(const dnnl::primitive_desc& desc, std::unordered_map<int, memory> arguments) {
    steps_.emplace_back(dnnl::primitive(desc), std::move(arguments));
  }

  // z = x + y, and then + `also` as a post-op.
  void add_sum(const memory& x, const memory& y, const memory& z, const memory* also = nullptr) {
    std::unordered_map<int, memory> arguments{{DNNL_ARG_SRC_0, x}, {DNNL_ARG_SRC_1, y}, {DNNL_ARG_DST, z}};
    dnnl::post_ops post_ops;
    if (also != nullptr) {
      post_ops.append_binary(algorithm::binary_add, also->get_desc());
      arguments.emplace(DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, *also);
    }
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(post_ops);
    add(describe<dnnl::binary>(attributes, algorithm::binary_add, x.get_desc(), y.get_desc(), z.get_desc()),
        arguments);
  }

  dnnl::eltwise_forward::primitive_desc add_eltwise(algorithm kind, float alpha, const memory& x,
                                                    const memory& z) {
    auto desc = describe<dnnl::eltwise_forward>(dnnl::primitive_attr(), training, kind,
                                                FOR_BOTH(x.get_desc()), alpha, 0.0F);
    add(desc, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, z}});
    return desc;
  }

  // As ones times the matrix, since the reduction primitive has only reference code for this.
  void add_column_sums(const memory& x, const memory& sums) {
    const memory ones = filled({1, eltjit::from_dnnl(x.get_desc()).dims()[0]}, 1);
    add(describe<dnnl::matmul>(dnnl::primitive_attr(), ones.get_desc(), x.get_desc(), sums.get_desc()),
        {{DNNL_ARG_SRC, ones}, {DNNL_ARG_WEIGHTS, x}, {DNNL_ARG_DST, sums}});
  }

  void run() {
    for (const auto& [primitive, arguments] : steps_) primitive.execute(stream_, arguments);
    stream_.wait();
  }

 private:
  dnnl::stream stream_{engine()};
  std::vector<std::pair<dnnl::primitive, std::unordered_map<int, memory>>> steps_;
};

// The forward pass keeps what the backward one needs.
struct Passes {
  Sequence forward;
  Sequence backward;
};

inline Passes attention(const Tensors& in, const memory& z, const memory& dz, const Tensors& d_in) {
  Passes passes;
  const memory::desc desc = z.get_desc();
  passes.forward.add_eltwise(algorithm::eltwise_linear, 0.125F, in[0], z);
  passes.forward.add_sum(z, in[1], z);
  const auto softmax =
      describe<SoftmaxForward>(dnnl::primitive_attr(), training, algorithm::softmax_accurate, desc, desc, 3);
  passes.forward.add(softmax, {{DNNL_ARG_SRC, z}, {DNNL_ARG_DST, z}});

  passes.backward.add(describe<SoftmaxBackward>(softmax, algorithm::softmax_accurate, desc, desc, desc, 3),
                      {{DNNL_ARG_DST, z}, {DNNL_ARG_DIFF_DST, dz}, {DNNL_ARG_DIFF_SRC, d_in[0]}});
  passes.backward.add_eltwise(algorithm::eltwise_linear, 0.125F, d_in[0], d_in[0]);
  return passes;
}

inline Passes residual_norm(const Tensors& in, const memory& z, const memory& dz, const Tensors& d_in) {
  Passes passes;
  const memory::desc desc = z.get_desc();
  const memory sum(desc, engine());
  passes.forward.add_sum(in[0], in[1], sum, &in[2]);
  const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
  const auto norm = describe<dnnl::layer_normalization_forward>(dnnl::primitive_attr(), training,
                                                                FOR_BOTH(desc), epsilon, flags);
  std::unordered_map<int, memory> arguments{{DNNL_ARG_SRC, sum},
                                            {DNNL_ARG_SCALE, in[3]},
                                            {DNNL_ARG_SHIFT, in[4]},
                                            {DNNL_ARG_MEAN, {norm.mean_desc(), engine()}},
                                            {DNNL_ARG_VARIANCE, {norm.variance_desc(), engine()}},
                                            {DNNL_ARG_DST, z}};
  passes.forward.add(norm, arguments);

  arguments.erase(DNNL_ARG_DST);
  arguments.insert({{DNNL_ARG_DIFF_DST, dz},
                    {DNNL_ARG_DIFF_SRC, d_in[0]},
                    {DNNL_ARG_DIFF_SCALE, d_in[2]},
                    {DNNL_ARG_DIFF_SHIFT, d_in[3]}});
  passes.backward.add(describe<dnnl::layer_normalization_backward>(norm, dnnl::prop_kind::backward,
                                                                   FOR_BOTH(desc), desc, epsilon, flags),
                      arguments);
  passes.backward.add_column_sums(d_in[0], d_in[1]);
  return passes;
}

inline Passes activation(const Tensors& in, const memory& z, const memory& dz, const Tensors& d_in) {
  Passes passes;
  const memory::desc desc = z.get_desc();
  const memory sum(desc, engine());
  passes.forward.add_sum(in[0], in[1], sum);
  const auto gelu = passes.forward.add_eltwise(algorithm::eltwise_gelu_erf, 0, sum, z);

  passes.backward.add(
      describe<dnnl::eltwise_backward>(gelu, algorithm::eltwise_gelu_erf, FOR_BOTH(desc), desc, 0.0F, 0.0F),
      {{DNNL_ARG_SRC, sum}, {DNNL_ARG_DIFF_DST, dz}, {DNNL_ARG_DIFF_SRC, d_in[0]}});
  passes.backward.add_column_sums(d_in[0], d_in[1]);
  return passes;
}

}  // namespace rival

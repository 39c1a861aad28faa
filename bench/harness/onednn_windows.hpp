// oneDNN's primitives over windows, described alike for its versions 2 and 3.
#pragma once

#include "bench/harness/bound_primitive.hpp"

namespace eltjit::bench {

// A square window over the last two axes, with as much padding on each side.
struct Window {
  dnnl::memory::dim size, stride, padding;

  dnnl::memory::dim count_in(dnnl::memory::dim extent) const {
    return (extent + 2 * padding - size) / stride + 1;
  }
};

// `hint` is the forward primitive of a backward one.
template <class Primitive, class... Hint>
auto describer(const dnnl::primitive_attr& attributes, const Hint&... hint) {
  return [=](const auto&... parameters) -> typename Primitive::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
    return {engine(), parameters..., hint..., attributes};
#else
    return {typename Primitive::desc(parameters...), attributes, engine(), hint...};
#endif
  };
}

inline dnnl::memory::dims twice(dnnl::memory::dim number) { return {number, number}; }

struct OneDnnPooling {
  dnnl::algorithm algorithm;
  dnnl::memory::desc x, z;
  Window window;

  template <class Describe, class... Kind>
  auto with(const Describe& describe, Kind... kind) const {
    return describe(kind..., algorithm, x, z, twice(window.stride), twice(window.size),
#if DNNL_VERSION_MAJOR >= 3
                    twice(0),
#endif
                    twice(window.padding), twice(window.padding));
  }
  auto forward(dnnl::prop_kind kind) const { return with(describer<dnnl::pooling_forward>({}), kind); }
  auto backward() const {
    return with(describer<dnnl::pooling_backward>({}, forward(dnnl::prop_kind::forward_training)));
  }
};

struct OneDnnConvolution {
  dnnl::memory::desc x, weights, bias, z;
  Window window;

  template <class Describe, class... Parameters>
  auto with(const Describe& describe, const Parameters&... parameters) const {
    return describe(parameters..., z, twice(window.stride), twice(window.padding), twice(window.padding));
  }
  auto forward(dnnl::prop_kind kind, const dnnl::primitive_attr& attributes = {}) const {
    return with(describer<dnnl::convolution_forward>(attributes), kind, direct, x, weights, bias);
  }
  auto backward_data() const {
    return with(describer<dnnl::convolution_backward_data>({}, forward(training)), direct, x, weights);
  }
  auto backward_weights() const {
    return with(describer<dnnl::convolution_backward_weights>({}, forward(training)), direct, x, weights,
                bias);
  }

  static constexpr auto direct = dnnl::algorithm::convolution_direct;
  static constexpr auto training = dnnl::prop_kind::forward_training;
};

inline dnnl::primitive_attr then_relu() {
  dnnl::post_ops post_ops;
#if DNNL_VERSION_MAJOR >= 3
  post_ops.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
#else
  post_ops.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
#endif
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(post_ops);
  return attributes;
}

}  // namespace eltjit::bench

// Primitive descriptors, made in the same way for oneDNN 2.x and 3.x.
#pragma once

#include <dnnl.hpp>

namespace eltjit::ref::onednn {

// A primitive's algorithm, with the parameters that an eltwise takes.
struct Algorithm {
  dnnl::algorithm kind;
  float alpha = 0;
  float beta = 0;
};

// `arguments` are those of 2.x's operation descriptor, which 3.x passes straight to the primitive descriptor.
template <class Primitive, class... Arguments>
typename Primitive::primitive_desc describe(const dnnl::engine& engine,
                                            const dnnl::primitive_attr& attributes,
                                            const Arguments&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
  return {engine, arguments..., attributes};
#else
  return {typename Primitive::desc(arguments...), attributes, engine};
#endif
}

inline dnnl::eltwise_forward::primitive_desc describe_eltwise(const dnnl::engine& engine,
                                                              const dnnl::primitive_attr& attributes,
                                                              Algorithm algorithm,
                                                              const dnnl::memory::desc& data) {
  return describe<dnnl::eltwise_forward>(engine, attributes, dnnl::prop_kind::forward_training,
                                         algorithm.kind, data,
#if DNNL_VERSION_MAJOR >= 3
                                         data,
#endif
                                         algorithm.alpha, algorithm.beta);
}

inline dnnl::eltwise_backward::primitive_desc describe_eltwise_backward(const dnnl::engine& engine,
                                                                        Algorithm algorithm,
                                                                        const dnnl::memory::desc& data) {
  const auto forward = describe_eltwise(engine, {}, algorithm, data);
#if DNNL_VERSION_MAJOR >= 3
  return {engine, algorithm.kind, data, data, data, algorithm.alpha, algorithm.beta, forward};
#else
  return {{algorithm.kind, data, data, algorithm.alpha, algorithm.beta}, engine, forward};
#endif
}

}  // namespace eltjit::ref::onednn

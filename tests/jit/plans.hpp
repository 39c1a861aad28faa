// Short ways to a problem, for tests that look at the generator's stages and run no code.
#pragma once

#include "core/problem.hpp"
#include "core/single_ops.hpp"

namespace eltjit::jit {

inline Desc f32(const Dims& dims, std::string_view layout) { return {DType::f32, dims, layout}; }

inline core::Problem product(const Desc& x, const Desc& y, const Desc& z) {
  return core::resolve(core::binary_program(Op::mul, x, y, z), {});
}

inline core::Problem scaled_by_channel(const Dims& dims, std::string_view layout) {
  return product(f32(dims, layout), f32({dims[0], dims[1]}, "nc"), f32(dims, layout));
}

}  // namespace eltjit::jit

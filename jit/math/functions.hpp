// The operators that are approximated. docs/operators.md has their bounds.
#pragma once

#include "jit/vector_code.hpp"

namespace eltjit::jit::math {

// exponential.cpp
Vec exp(Vec x);
Vec log(Vec x);
Vec softplus(Vec x);

// saturating.cpp
Vec tanh(Vec x);
Vec fast_tanh(Vec x);
Vec erf(Vec x);

// gates.cpp
Vec sigmoid(Vec x);
Vec silu(Vec x);
Vec gelu_tanh(Vec x);
Vec gelu(Vec x);
Vec fast_gelu(Vec x);
Vec hardsigmoid(Vec x);
Vec hardswish(Vec x);

}  // namespace eltjit::jit::math

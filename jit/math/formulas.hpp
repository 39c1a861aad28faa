// The formulas that `apply` chooses from. Each takes f32 and f64, unless it says otherwise.
#pragma once

#include "jit/vector/operations.hpp"

namespace eltjit::jit::math {

// exponential.cpp
Vec exp(Vec x);
Vec expm1(Vec x);
Vec exp2(Vec x);
Vec erfc(Vec x);
Vec elu(Vec x, Vec alpha);
Vec log(Vec x);
Vec log2(Vec x);
Vec log10(Vec x);
Vec log1p(Vec x);
Vec softplus(Vec x);

// power.cpp
Vec pow(Vec x, Vec y);
Vec hypot(Vec x, Vec y);

// trigonometric.cpp
Vec sin(Vec x);
Vec cos(Vec x);
Vec tan(Vec x);

// angles.cpp
Vec asin(Vec x);
Vec acos(Vec x);
Vec atan(Vec x);
Vec atan2(Vec y, Vec x);

// hyperbolic.cpp
Vec sinh(Vec x);
Vec cosh(Vec x);
Vec asinh(Vec x);
Vec acosh(Vec x);
Vec atanh(Vec x);

// saturating.cpp
Vec tanh_by_correction(Vec x);  // f32 only.
Vec tanh_by_addition(Vec x);    // Quicker, and within 3 ULP.
Vec erf(Vec x);

// gates.cpp
Vec sigmoid(Vec x);
Vec silu(Vec x);
Vec mish(Vec x);
Vec gelu_tanh(Vec x);
Vec gelu(Vec x);
Vec fast_gelu(Vec x);  // f32 only.
Vec hardsigmoid(Vec x);
Vec hardswish(Vec x);

// native.cpp: f32 on AVX-512 only.
namespace native {
Vec exp(Vec x);
Vec sigmoid(Vec x);
Vec tanh(Vec x);
Vec gelu(Vec x);
Vec rsqrt(Vec x);
}  // namespace native

}  // namespace eltjit::jit::math

// The longer derivatives of functions, in f32 or f64. Like the functions, none has a step that underflows
// unless the true slope is subnormal, as such a step is very slow on Intel's CPUs.
#pragma once

#include <eltjit/program.hpp>

#include <optional>

namespace eltjit::core {

// g times the slope, which alone could overflow. `result` is rsqrt(x).
Value rsqrt_gradient(const Value& x, const Value& result, const Value& g);
Value atan_gradient(const Value& x, const Value& g);
Value atanh_gradient(const Value& x, const Value& g);

// 1 - x^2, rounded once.
Value one_less_square(const Value& x);

Value erf_slope(const Value& x);
Value exp2_slope(const Value& x);
Value gelu_slope(const Value& x);
Value gelu_tanh_slope(const Value& x);
Value silu_slope(const Value& x);
Value mish_slope(const Value& x);

// The function itself, in a few steps beyond those of its slope; if it has such a form.
std::optional<Value> beside_slope(Op op, const Value& x);

}  // namespace eltjit::core

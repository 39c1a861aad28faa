#include "core/slopes.hpp"

#include <cmath>
#include <numbers>

namespace eltjit::core {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

double by_type(const Value& x, double f32, double f64) { return x.type() == DType::f32 ? f32 : f64; }

// Added to a tiny number, it changes no result, and keeps later steps from underflowing.
double negligible(const Value& x) { return by_type(x, 0x1p-60, 0x1p-200); }

// Past this the slope has rounded to 0 or 1. Stopping there keeps an infinity from giving NaN.
Value within(const Value& x, double size) { return clamp(x, -size, size); }

// s factor(1 - s), for s = sigmoid(u). In the far tail s is e^u, and the factor is about e^shift. Moving that
// much from the one to the other makes s turn subnormal, and then 0, only where the product does.
template <class Factor>
Value times_sigmoid(const Value& u, double shift, const Factor& factor) {
  const Value is_far = u < -64.0;
  const Value gate = sigmoid(select(is_far, u + shift, u));
  const Value rest = factor(1.0 - gate);
  return gate * select(is_far, rest * std::exp(-shift), rest);
}

double silu_shift(const Value& x) { return by_type(x, 4.75, 6.625); }
Value silu_range(const Value& x) { return within(x, by_type(x, 110, 760)); }

Value gelu_argument(const Value& x) {
  return fma(clamp(x, by_type(x, -15, -40), 10.0), sqrt2 / 2, negligible(x));
}

// `factor` gets 1 - s, and x times the slope of the sigmoid's argument.
template <class Factor>
Value times_gelu_gate(const Value& x, const Factor& factor) {
  constexpr double linear = 2 * sqrt2 * inv_sqrtpi;
  constexpr double cubic = linear * 0.044715;
  const Value bounded = within(x, by_type(x, 12, 23));
  const Value square = fma(bounded, bounded, negligible(x));
  return times_sigmoid(bounded * fma(square, cubic, linear), by_type(x, 5.75, 7.75),
                       [&](const Value& q) { return factor(q, bounded * fma(square, 3 * cubic, linear)); });
}

}  // namespace

Value rsqrt_gradient(const Value& x, const Value& result, const Value& g) {
  const Value vanishes = x >= by_type(x, 7.985e29, 0x1p716);
  return g * (select(vanishes, 0.0, result) * -0.5) / x;
}

Value one_less_square(const Value& x) { return fma(-x, x, 1.0); }

namespace {

// g / (1 + sign x^2). Where the square would overflow, the quotient may still be subnormal.
Value over_one_and_square(const Value& x, double sign, const Value& g) {
  const Value is_large = abs(x) > by_type(x, 0x1p40, 0x1p400);
  const Value vanishes = abs(x) >= by_type(x, 0x1p75, 0x1.6a09e667f3bcdp537);
  return select(vanishes, 0.0, g) / select(is_large, x * sign, fma(x * sign, x, 1.0)) /
         select(is_large, x, 1.0);
}

}  // namespace

Value atan_gradient(const Value& x, const Value& g) { return over_one_and_square(x, 1, g); }
Value atanh_gradient(const Value& x, const Value& g) { return over_one_and_square(x, -1, g); }

// The slope vanishes a little before the function does.
Value exp2_slope(const Value& x) {
  return exp2(select(x < by_type(x, -149.4712, -1074.4712), -2000.0, x)) * std::numbers::ln2;
}

// The factor 2 / sqrt(pi) goes into the exponent.
Value erf_slope(const Value& x) { return exp(fma(-x, x, std::log(2 * inv_sqrtpi))); }

// Where t e^(-t^2) underflows, |t| is about `size`, which goes into the exponent too.
Value gelu_slope(const Value& x) {
  const double size = by_type(x, 10.5, 27.5);
  const Value t = gelu_argument(x);
  return fma(t * (1 / size), exp(fma(-t, t, std::log(size * inv_sqrtpi))), fma(erf(t), 0.5, 0.5));
}

Value gelu_tanh_slope(const Value& x) {
  return times_gelu_gate(x, [](const Value& q, const Value& steepness) { return fma(steepness, q, 1.0); });
}

Value silu_slope(const Value& x) {
  return times_sigmoid(x, silu_shift(x), [&](const Value& q) { return fma(silu_range(x), q, 1.0); });
}

// tanh(softplus(x)) = (1 - q^2) / (1 + q^2), for q = 1 - sigmoid(x).
Value mish_slope(const Value& x) {
  return times_sigmoid(x, silu_shift(x), [&](const Value& q) {
    const Value d = fma(q, q, 1.0);
    return fma(silu_range(x), q * q * 4.0, fma(q, d, d)) / (d * d);
  });
}

std::optional<Value> beside_slope(Op op, const Value& x) {
  if (op != Op::silu && op != Op::mish && op != Op::gelu_tanh && op != Op::gelu) return std::nullopt;
  // The gate is 0 long before, and must not meet -inf.
  Value finite = max(x, -1000.0);
  if (op == Op::gelu) return finite * fma(erf(gelu_argument(x)), 0.5, 0.5);
  if (op == Op::gelu_tanh) return times_gelu_gate(x, [&](const Value&, const Value&) { return finite; });
  return times_sigmoid(x, silu_shift(x), [&](const Value& q) {
    return op == Op::silu ? finite : finite * ((1.0 + q) / fma(q, q, 1.0));
  });
}

}  // namespace eltjit::core

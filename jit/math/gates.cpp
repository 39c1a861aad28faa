// Functions that rise from 0 to 1, and x times such a function.
#include "jit/math/coefficients.hpp"
#include "jit/math/functions.hpp"
#include "jit/math/idioms.hpp"

namespace eltjit::jit::math {
namespace {

// Powers of two are lifted by this much, so that they are normal even where the result is not.
constexpr int lift_exponent = 40;
constexpr auto lift = static_cast<float>(std::uint64_t{1} << lift_exponent);

struct Fraction {
  Vec numerator;
  Vec denominator;
};

// 2^n / (2^n + 1 + r P(r)). The numerator is exact, and one formula serves both signs.
Fraction logistic(Vec lifted_power, Vec r, std::span<const float> series) {
  return {lifted_power, fma(r, polynomial(r, series, lift), lifted_power) + r.constant(lift)};
}

// Below this range x sigmoid(x) rounds to 0, and above it sigmoid(x) rounds to 1.
constexpr float sigmoid_lowest = -110;
constexpr float sigmoid_highest = 20;

Fraction sigmoid_fraction(Vec x) {
  const Vec bounded = within(x, sigmoid_lowest, sigmoid_highest);
  const auto [n, power] = nearest_exponent(bounded, x.constant(log2e), lift_exponent);
  const Vec r = fma(n, x.constant(ln2_rest), fms(n, x.constant(ln2), bounded));
  return logistic(power, r, coefficients::sigmoid);
}

// Multiplying first is exact. It overflows only where the gate is 1, and there the minimum gives x.
Vec gated(Vec x, Fraction gate) { return raw_min(abs(x), x * gate.numerator / gate.denominator); }

}  // namespace

Vec sigmoid(Vec x) {
  const auto [numerator, denominator] = sigmoid_fraction(x);
  return numerator / denominator;
}

// Its slope is made of sigmoid(x), so a kernel with both computes the fraction once.
Vec silu(Vec x) { return gated(at_least(x, sigmoid_lowest), sigmoid_fraction(x)); }

// (1 + tanh(u)) / 2 = sigmoid(2 u), taken in base 2.
Vec gelu_tanh(Vec x) {
  constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * std::numbers::log2e;
  constexpr std::array cubic{static_cast<float>(slope), static_cast<float>(slope * 0.044715)};
  const Vec floored = at_least(x, -10.9F);
  const Vec bounded = raw_min(floored, x.constant(6));
  const Vec factor = polynomial(normal_square(bounded), cubic);
  const auto [n, power] = nearest_exponent(bounded, factor, lift_exponent);
  return gated(floored, logistic(power, fnma(bounded, factor, n), coefficients::exp2));
}

// max(x, 0) - a erfc(a / sqrt(2)) / 2 for a = |x|, which does not cancel in the negative tail.
Vec gelu(Vec x) {
  const Vec a = capped_magnitude(x, 14.5F);
  const Vec bend = rational(a, coefficients::gelu, coefficients::gelu_denominator);
  const Vec factor = fma(a, bend, x.constant(coefficients::gelu_slope));
  const auto [n, power] = nearest_exponent(a, factor, lift_exponent - 1);
  const Vec r = fms(a, factor, n);
  const Vec rest = fma(r, polynomial(r, coefficients::exp2, 1 / lift), x.constant(1 / lift));
  return fnma(a * power, rest, at_least(x, -0.0F));
}

// The same, with a tail that is right only in absolute terms. At the cap the divisor is infinite.
Vec fast_gelu(Vec x) {
  const Vec a = capped_magnitude(x, 100);
  const Vec divisor = square(square(square(square(polynomial(a, coefficients::gelu_fast)))));
  return at_least(x, -0.0F) - a / divisor;
}

// x + 3 is exact near -3, where x / 6 + 1 / 2 would cancel.
Vec hardsigmoid(Vec x) { return (within(x, -3, 3) + x.constant(3)) * x.constant(1.0F / 6); }

Vec hardswish(Vec x) { return at_least(x, -3) * hardsigmoid(x); }

}  // namespace eltjit::jit::math

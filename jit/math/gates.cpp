// Functions that rise from 0 to 1, and x times such a function.
#include "jit/math/binary.hpp"
#include "jit/math/coefficients.hpp"
#include "jit/math/formulas.hpp"

namespace eltjit::jit::math {
namespace {

// Powers of two are lifted by 2 to this, so that they are normal even where the result is not. A gate that x
// multiplies vanishes later than one alone, by the `extra` bits that x has there.
int lift_exponent(Vec x, int extra) { return mantissa_bits(x) + extra; }
int silu_bits(Vec x) { return by_type(x, 7, 9); }
int gelu_bits(Vec x) { return by_type(x, 3, 4); }

// e^-x = (1 + r P(r)) / 2^n, where both sides of the quotient are lifted.
struct Decay {
  Vec power;
  Vec r;
  Vec series;
  Vec one;

  // Over `power`, this makes sigmoid(x). The numerator is exact, and one formula serves both signs.
  Vec plus(Vec addend) const { return fma(r, series, addend) + one; }
};

Decay lifted_decay(Vec power, Vec r, const Numbers& series, int exponent) {
  return {power, r, polynomial(r, series, two_to(exponent)), r.constant(two_to(exponent))};
}

Vec floored_where_it_vanishes(Vec x, int extra) { return at_least(x, (vanishing_exponent(x) - extra) * ln2); }

Decay natural_decay(Vec floored, int extra) {
  const Vec bounded = at_most(floored, by_type(floored, 20, 40));  // The gate has rounded to 1 by then.
  const int exponent = lift_exponent(bounded, extra);
  const auto [n, power] = nearest_exponent(bounded, bounded.constant(log2e), exponent);
  const Vec r = fma(n, coefficients::ln2.at(n, 1), fms(n, coefficients::ln2.at(n, 0), bounded));
  return lifted_decay(power, r, coefficients::sigmoid, exponent);
}

// Multiplying first is exact. It overflows only where the gate is 1, and there the minimum gives x.
Vec gated(Vec x, Vec power, Vec denominator) {
  const Vec product = x * power / denominator;
  return has_avx512(x) ? min_magnitude(product, x) : raw_min(abs(x), product);
}

}  // namespace

Vec sigmoid(Vec x) {
  const Decay decay = natural_decay(floored_where_it_vanishes(x, 0), 0);
  return decay.power / decay.plus(decay.power);
}

Vec silu(Vec x) {
  const Vec floored = floored_where_it_vanishes(x, silu_bits(x));
  const Decay decay = natural_decay(floored, silu_bits(x));
  return gated(floored, decay.power, decay.plus(decay.power));
}

// tanh(softplus(x)) = 1 / (1 - c + E), for E = e^-x and c = E / (1 + 2 E).
Vec mish(Vec x) {
  const Vec floored = floored_where_it_vanishes(x, silu_bits(x));
  const Decay decay = natural_decay(floored, silu_bits(x));
  const Vec above = fma(decay.r, decay.series, decay.one);
  const Vec c = above / fma(above, x.constant(2), decay.power);
  // Where the power is tiny its share is lost anyway, and must not underflow.
  const Vec share = decay.power + negligible(x);
  return gated(floored, decay.power, decay.plus(fnma(share, c, share)));
}

// (1 + tanh(u)) / 2 = sigmoid(2 u), taken in base 2.
Vec gelu_tanh(Vec x) {
  using std::numbers::inv_sqrtpi_v, std::numbers::log2e_v, std::numbers::sqrt2_v;
  constexpr long double slope = 2 * sqrt2_v<long double> * inv_sqrtpi_v<long double> * log2e_v<long double>;
  const Vec floored = at_least(x, by_type(x, -10.76, -21.544));  // Where the power is 0.
  const Vec bounded = raw_min(floored, x.constant(by_type(x, 6, 8)));
  const Vec factor = fma(normal_square(bounded), x.constant(static_cast<double>(slope * 0.044715L)),
                         x.constant(static_cast<double>(slope)));
  const int exponent = lift_exponent(x, gelu_bits(x));
  const auto [n, power] = nearest_exponent(bounded, factor, exponent);
  const Decay decay = lifted_decay(power, fnma(bounded, factor, n), coefficients::exp2, exponent);
  return gated(floored, power, decay.plus(power));
}

// max(x, 0) - a erfc(a / sqrt(2)) / 2 for a = |x|, which does not cancel in the negative tail.
Vec gelu(Vec x) {
  const Vec a = capped_magnitude(x, by_type(x, 14.365, 38.576));  // Where the power is 0.
  const Vec bend = rational(a, coefficients::gelu, coefficients::gelu_denominator);
  const Vec factor = fma(a, bend, coefficients::gelu_slope.at(x, 0));
  const int exponent = lift_exponent(x, gelu_bits(x));
  const auto [n, power] = nearest_exponent(a, factor, exponent);
  const Vec r = fms(a, factor, n);
  const double half = two_to(-exponent - 1);
  const Vec rest = fma(r, polynomial(r, coefficients::exp2, half), x.constant(half));
  return fnma(a * power, rest, at_least(x, -0.0));
}

// The same, with a tail that is right only in absolute terms. At the cap the divisor is infinite.
Vec fast_gelu(Vec x) {
  const Vec a = capped_magnitude(x, 100);
  const Vec divisor = square(square(square(square(polynomial(a, coefficients::gelu_fast)))));
  return at_least(x, -0.0) - a / divisor;
}

// x + 3 is exact near -3, where x / 6 + 1 / 2 would cancel.
Vec hardsigmoid(Vec x) { return (within(x, -3, 3) + x.constant(3)) * x.constant(1.0 / 6); }

Vec hardswish(Vec x) { return at_least(x, -3) * hardsigmoid(x); }

}  // namespace eltjit::jit::math

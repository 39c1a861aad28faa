// tanh and erf: odd, and rising to 1.
//
// erf and the accurate tanh are b - b c, with b = x clamped to [-1, 1]. The correction c has one formula for
// |x| <= 1 and another beyond. The two cross at |x| = 1, so the smaller is the right one, and b
// carries the sign and any NaN: there is no comparison, no blend and no sign to restore.
#include "jit/math/binary.hpp"
#include "jit/math/coefficients.hpp"
#include "jit/math/formulas.hpp"

namespace eltjit::jit::math {
namespace {

// From here on, the result rounds to 1.
double tanh_flat(Vec x) { return by_type(x, 10, 20); }
double erf_flat(Vec x) { return by_type(x, 4, 6); }

}  // namespace

// c = b^2 / d, where d is a polynomial inside and (e^(2 |x|) + 1) / 2 outside.
Vec tanh_by_correction(Vec x) {
  const Vec half = x.constant(0.5);
  const Vec a = capped_magnitude(x, tanh_flat(x));
  const auto [n, power] = nearest_exponent(a, x.constant(2 * log2e));
  const Vec r = fnma(n, x.constant(ln2 / 2), a);
  const Vec outer = fma(r * power, polynomial(r, coefficients::tanh_outer, 0.5), fma(power, half, half));

  const Vec b = within(x, -1, 1);
  const Vec w = lowered_square(b);
  return fnma(b, w / raw_max(polynomial(w, coefficients::tanh_inner), outer), b);
}

// The addition theorem on x = n ln(2) / 2 + r, where the first part has the tanh (2^n - 1) / (2^n + 1).
// Negating x scales both sides of the quotient by a power of two, so the result is exactly odd.
Vec tanh_by_addition(Vec x) {
  const Vec one = x.constant(1);
  const Vec bounded = within(x, -tanh_flat(x), tanh_flat(x));
  const auto [n, power] = nearest_exponent(bounded, x.constant(2 * log2e));
  const Vec r = fnma(n, x.constant(ln2 / 2), bounded);
  const Vec w = normal_square(r);
  const Vec t = r * fma(polynomial(w, coefficients::tanh_reduced), w, one);
  const Vec sum = power + one;
  const Vec difference = one - power;
  return fms(sum, t, difference) / fnma(difference, t, sum);
}

// c is a polynomial inside and erfc(|x|) outside.
Vec erf(Vec x) {
  const Vec beyond_one = capped_magnitude(x, erf_flat(x)) - x.constant(1);
  const Vec outer =
      square(rational(beyond_one, coefficients::erf_outer, coefficients::erf_outer_denominator));
  const Vec b = within(x, -1, 1);
  return fnma(b, raw_min(polynomial(normal_square(b), coefficients::erf_inner), outer), b);
}

}  // namespace eltjit::jit::math

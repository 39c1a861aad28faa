// Short sequences of primitives that the functions share.
//
// An operation whose result underflows takes Intel's CPUs some 150 cycles. So no formula lets a step
// underflow for a normal or infinite input, unless the true result is subnormal: see `negligible` and
// `Exponent`.
#pragma once

#include "jit/math/numbers.hpp"

#include <limits>
#include <numbers>

namespace eltjit::jit::math {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
using std::numbers::ln2;
using std::numbers::log2e;

inline bool has_avx512(Vec x) { return x.code->unit().is_avx512; }

inline Vec sign_bit(Vec x) { return x & x.constant(-0.0); }
inline Vec abs(Vec x) { return x & x.bits(by_type<std::uint64_t>(x, 0x7FFFFFFF, 0x7FFFFFFFFFFFFFFF)); }
inline Vec square(Vec x) { return x * x; }

// Added to a square or a tiny number, it changes no result, and keeps later steps from underflowing.
inline Vec negligible(Vec x) { return x.constant(by_type(x, 0x1p-60, 0x1p-200)); }
inline Vec normal_square(Vec x) { return fma(x, x, negligible(x)); }
// The same, but negative at 0, for formulas in which that keeps the sign of -0.
inline Vec lowered_square(Vec x) { return fms(x, x, negligible(x)); }

// These three pass NaN on.
inline Vec at_least(Vec x, double low) { return raw_max(x.constant(low), x); }
inline Vec at_most(Vec x, double high) { return raw_min(x.constant(high), x); }
inline Vec within(Vec x, double low, double high) { return at_most(at_least(x, low), high); }

// min(|x|, high). For a NaN it is `high` or NaN.
inline Vec capped_magnitude(Vec x, double high) {
  return has_avx512(x) ? min_magnitude(x.constant(high), x) : raw_min(abs(x), x.constant(high));
}

// By Horner's rule, from the constant term up. A `scale` that is a power of two is exact and free.
inline Vec polynomial(Vec x, const Numbers& coefficients, double scale = 1) {
  const auto term = [&](std::size_t power) { return x.constant(coefficients.value(x, power) * scale); };
  std::size_t power = coefficients.size(x) - 2;
  const bool monic = coefficients.value(x, power + 1) * scale == 1;
  Vec sum = monic ? x + term(power) : fma(x, term(power + 1), term(power));
  while (power-- > 0) sum = fma(sum, x, term(power));
  return sum;
}

inline Vec rational(Vec x, const Numbers& numerator, const Numbers& denominator) {
  const Vec above = polynomial(x, numerator);
  return above / polynomial(x, denominator);
}

// Adding this rounds a small number to a whole one, and leaves that in the low bits of the sum.
inline double shifter(Vec x) { return 1.5 * two_to(mantissa_bits(x)); }

}  // namespace eltjit::jit::math

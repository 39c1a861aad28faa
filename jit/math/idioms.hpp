// Short sequences of primitives that the functions share.
#pragma once

#include "jit/vector_code.hpp"

#include <cstdint>
#include <numbers>
#include <span>

namespace eltjit::jit::math {

inline constexpr float ln2 = std::numbers::ln2_v<float>;
inline constexpr float log2e = std::numbers::log2e_v<float>;
// What rounding took from ln2.
inline constexpr auto ln2_rest = static_cast<float>(std::numbers::ln2 - double{ln2});

// Added to a square, it changes no result and keeps the square from being subnormal, which is slow.
inline constexpr float negligible = 0x1p-60F;

inline Vec abs(Vec x) { return x & x.bits(0x7FFFFFFF); }
inline Vec negate(Vec x) { return x ^ x.constant(-0.0F); }
inline Vec square(Vec x) { return x * x; }
inline Vec normal_square(Vec x) { return fma(x, x, x.constant(negligible)); }

// These three pass NaN on.
inline Vec at_least(Vec x, float low) { return raw_max(x.constant(low), x); }
inline Vec at_most(Vec x, float high) { return raw_min(x.constant(high), x); }
inline Vec within(Vec x, float low, float high) { return at_most(at_least(x, low), high); }

// min(|x|, high), and `high` for a NaN. In this order the constant needs no register.
inline Vec capped_magnitude(Vec x, float high) { return raw_min(abs(x), x.constant(high)); }

// By Horner's rule, from the constant term up. A `scale` that is a power of two is exact and free.
inline Vec polynomial(Vec x, std::span<const float> coefficients, float scale = 1) {
  const auto term = [&](std::size_t power) { return x.constant(coefficients[power] * scale); };
  std::size_t power = coefficients.size() - 2;
  const bool monic = coefficients.back() * scale == 1;
  Vec sum = monic ? x + term(power) : fma(x, term(power + 1), term(power));
  while (power-- > 0) sum = fma(sum, x, term(power));
  return sum;
}

inline Vec rational(Vec x, std::span<const float> numerator, std::span<const float> denominator) {
  const Vec above = polynomial(x, numerator);
  return above / polynomial(x, denominator);
}

struct Exponent {
  Vec n;      // A whole number.
  Vec power;  // 2^(n + offset), where that is normal.
};

// For n the whole number nearest to a * b. Adding 1.5 * 2^23 leaves n in the low bits of the sum.
inline Exponent nearest_exponent(Vec a, Vec b, int offset = 0) {
  const Vec shifter = a.constant(0x1.8p23F + static_cast<float>(127 + offset));
  const Vec shifted = fma(a, b, shifter);
  return {shifted - shifter, shift_left(shifted, 23)};
}

}  // namespace eltjit::jit::math

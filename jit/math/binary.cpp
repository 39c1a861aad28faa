#include "jit/math/binary.hpp"

#include "jit/math/coefficients.hpp"

#include <bit>

namespace eltjit::jit::math {
namespace {

// Converting a subnormal's bits as an integer normalises them, and the exponent field runs on below 0.
Decomposed decompose_f32(Vec x, float lowest) {
  constexpr std::uint32_t smallest_normal = 1U << 23U;
  constexpr auto converted = std::bit_cast<std::uint32_t>(float{smallest_normal});
  const auto origin = std::bit_cast<std::uint32_t>(lowest);
  const Vec border = x.bits(smallest_normal);
  const Vec normalised = int_add(to_float(int_min(x, border)), int_max(x, border));
  const Vec bits = int_sub(normalised, x.bits(converted + origin));
  return {to_float(shift_right_signed(bits, 23)),
          int_add(bits & x.bits(smallest_normal - 1), x.bits(origin))};
}

// AVX2 converts no 64-bit integers. Bits that are put under those of 1 or 2^52 become a number too.
Decomposed decompose_f64(Vec x, double lowest) {
  constexpr std::uint64_t smallest_normal = std::uint64_t{1} << 52U;
  const auto origin = std::bit_cast<std::uint64_t>(lowest);
  const Vec one = x.constant(1);
  const Vec is_tiny = compare(x, Compare::lt, x.bits(smallest_normal));
  const Vec normalised = select(is_tiny, (x | one) - one, x);
  const Vec bits = int_add(normalised, x.bits(std::bit_cast<std::uint64_t>(1.0) - origin));
  const Vec bias = select(is_tiny, x.constant(0x1p52 + 1023 + 1022), x.constant(0x1p52 + 1023));
  return {(shift_right(bits, 52) | x.constant(0x1p52)) - bias,
          int_add(bits & x.bits(smallest_normal - 1), x.bits(origin))};
}

// The highest x whose nearest exponent is the vanishing one.
template <class Real>
Real last_vanishing(Vec like) {
  const auto halfway = static_cast<Real>(vanishing_exponent(like) + 0.5);
  const auto x = static_cast<Real>(halfway / log2e);
  return std::fma(x, static_cast<Real>(log2e), -halfway) < 0 ? x : std::nextafter(x, 2 * x);
}

}  // namespace

Exponent nearest_exponent(Vec a, Vec b, int offset) {
  const Vec biased = a.constant(shifter(a) + exponent_bias(a) + offset);
  const Vec shifted = fma(a, b, biased);
  return {shifted - biased, shift_left(shifted, mantissa_bits(a))};
}

Vec less_multiple_of_ln2(Vec x, Vec n) {
  return fnma(n, coefficients::ln2.at(x, 1), fnma(n, coefficients::ln2.at(x, 0), x));
}

WideExponent::WideExponent(Vec x, Sign sign) : sign_(sign), bounded_(x) {
  if (sign == Sign::any) bounded_ = at_most(bounded_, by_type(x, 89, 710));
  if (has_avx512(x)) {
    remains_ = compare(x, Compare::not_le,
                       x.constant(is_f32(x) ? last_vanishing<float>(x) : last_vanishing<double>(x)));
    bounded_ = select(remains_, bounded_, x.constant(0));
  } else {
    bounded_ = at_least(bounded_, vanishing_exponent(x) * ln2);
  }
  exponent_ = nearest_exponent(bounded_, x.constant(log2e), exponent_bias(x));
}

Vec WideExponent::power_of_e(Vec r, const Numbers& series) const {
  const Vec value = fma(r, polynomial(r, series), r.constant(1));
  if (remains_) return select(remains_, scale(value, n()), r.constant(0));
  // In two steps: `first`, then the rest, which is normal or 0.
  const Vec down = r.constant(two_to(-mantissa_bits(r)));
  const Vec first = sign_ == Sign::any ? select(bounded_, down, r.constant(two_to(mantissa_bits(r)))) : down;
  return value * first * int_sub(exponent_.power, first);
}

Decomposed decompose(Vec x, double lowest) {
  if (has_avx512(x)) {
    const Vec n = exponent(x);
    const Vec m = mantissa(x);
    const Vec is_high = compare(m, Compare::ge, x.constant(2 * lowest));
    return {select(is_high, n + x.constant(1), n), select(is_high, m * x.constant(0.5), m)};
  }
  const auto [n, m] = is_f32(x) ? decompose_f32(x, static_cast<float>(lowest)) : decompose_f64(x, lowest);
  const double largest =
      by_type<double>(x, std::numeric_limits<float>::max(), std::numeric_limits<double>::max());
  // The difference wins only where it is infinity or NaN.
  const Vec above_zero = raw_max(n, x - x.constant(largest));
  const Vec zero = x.constant(0);
  const Vec nan_or_minus_infinity = x.constant(-infinity) | compare(x, Compare::lt, zero);
  return {select(compare(x, Compare::le, zero), nan_or_minus_infinity, above_zero), m};
}

}  // namespace eltjit::jit::math

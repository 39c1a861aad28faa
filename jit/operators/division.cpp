#include "jit/operators/division.hpp"

#include <limits>

namespace eltjit::jit {
namespace {

Vec is_negative(Vec x) { return compare(x, Compare::lt, x.constant(0)); }
Vec is_zero(Vec x) { return compare(x, Compare::eq, x.constant(0)); }
Vec sign_bit(Vec x) { return x & x.constant(-0.0); }
Vec magnitude(Vec x) { return and_not(x.constant(-0.0), x); }

// An f64 tells any two quotients of s32 apart. 2^31 converts to the lowest integer, as wrapping would give.
Vec quotient_of_s32(Vec x, Vec y) {
  const Vec dividend = convert(x, Type::f64);
  return convert(round(dividend / convert(y, Type::f64), Rounding::down), Type::s32);
}

// On negated magnitudes, which cannot overflow. Each of two estimates falls short, by 2^-49 of itself at
// most, and leaves the last unit to a comparison.
Vec quotient_of_s64(Vec x, Vec y) {
  const Vec zero = x.constant(0);
  const Vec divisor = raw_min(y, zero - y);
  const Vec real_divisor = convert(divisor, Type::f64);
  const Vec inverse = real_divisor.constant(1 - 0x1p-50) / real_divisor;
  Vec rest = raw_min(x, zero - x);
  Vec quotient;
  for (int step = 0; step < 2; ++step) {
    const Vec part = convert(round(convert(rest, Type::f64) * inverse, Rounding::down), Type::s64);
    rest = rest - part * divisor;
    quotient = quotient ? quotient + part : part;
  }
  const Vec is_short = compare(rest, Compare::le, divisor);
  quotient = quotient + (x.constant(1) & is_short);
  const Vec is_exact = is_zero(rest - (divisor & is_short));
  const Vec negated = select(is_exact, zero - quotient, ~quotient);
  return select(x ^ y, negated, quotient);
}

Division divide_integers(Vec x, Vec y) {
  if (y.known() > 0 && std::has_single_bit(*y.known_bits())) {
    return {shift_right_signed(x, std::countr_zero(*y.known_bits())), x & x.bits(*y.known_bits() - 1)};
  }
  const Vec quotient = x.type == Type::s32 ? quotient_of_s32(x, y) : quotient_of_s64(x, y);
  const Vec remainder = x - quotient * y;
  if (y.known().value_or(0) != 0) return {quotient, remainder};
  const Vec is_defined = compare(y, Compare::ne, y.constant(0));
  return {quotient & is_defined, remainder & is_defined};
}

// a mod b, for finite a >= b > 0 in f64. With a = m 2^(e + k) and b = n 2^e, it is (m 2^k mod n) 2^e, and the
// power comes by squaring. Residues are kept near zero, where their products can be reduced exactly.
Vec remainder_of_any_quotient(Vec a, Vec b) {
  const auto power_of = [](Vec x) {
    return raw_max(x & x.constant(std::numeric_limits<double>::infinity()),
                   x.constant(std::numeric_limits<double>::min()));
  };
  const Vec unit = power_of(b);
  const Vec n = b / unit * b.constant(0x1p52);
  const auto reduce = [&](Vec x) { return fnma(round(x / n, Rounding::nearest_even), n, x); };
  const auto multiply = [&](Vec x, Vec y) {
    const Vec rounded = x * y;
    return reduce(rounded) + fms(x, y, rounded);
  };
  constexpr unsigned squarings = 6;
  const Vec k = int_sub(power_of(a), unit);  // In the exponent's field.
  Vec residue = reduce(int_add(shift_left(shift_right(k, 52 + squarings), 52), a.constant(1)));
  for (unsigned bit = squarings; bit-- > 0;) {
    const Vec square = multiply(residue, residue);
    residue = reduce(select(shift_left(k, 11 - bit), square + square, square));
  }
  residue = reduce(multiply(residue, reduce(a / power_of(a) * a.constant(0x1p52))));
  return (residue + (n & is_negative(residue))) * a.constant(0x1p-52) * unit;
}

// C's fmod of two magnitudes. While whole numbers are exact, the quotient is at most one too large.
Vec remainder_of_magnitudes(Vec a, Vec b) {
  const Vec quotient = round(a / b, Rounding::down);
  const Vec near = select(compare(a, Compare::lt, b), a, fnma(quotient, b, a));
  const Vec usual = near + (b & is_negative(near));
  const Vec is_large = compare(quotient, Compare::ge, a.constant(a.type == Type::f32 ? 0x1p24 : 0x1p53));
  const RarePath large(is_large &
                       compare(a, Compare::lt, a.constant(std::numeric_limits<double>::infinity())));
  const Vec wide = convert(large.use(a), Type::f64);
  return large.select(convert(remainder_of_any_quotient(wide, convert(large.use(b), Type::f64)), a.type),
                      usual);
}

Division divide_floats(Vec x, Vec y) {
  const Vec one = x.constant(1);
  const Vec a = magnitude(x);
  const Vec truncated = remainder_of_magnitudes(a, magnitude(y)) | sign_bit(x);
  const Vec is_exact = is_zero(truncated);
  const Vec steps_down = and_not(is_exact, is_negative(x) ^ is_negative(y));
  const Vec remainder = select(is_exact, sign_bit(y), select(steps_down, truncated + y, truncated));

  // The division is of a multiple of y, and would be whole but for two roundings.
  const Vec near = (x - truncated) / y - (one & steps_down);
  const Vec below = round(near, Rounding::down);
  const Vec nearest = below + (one & compare(near - below, Compare::gt, x.constant(0.5)));
  const Vec quotient = select(is_zero(near), sign_bit(x ^ y), nearest);
  return {y.known().value_or(0) != 0 ? quotient : select(is_zero(y), x / y, quotient), remainder};
}

}  // namespace

Division divide_down(Vec x, Vec y) { return is_float(x.type) ? divide_floats(x, y) : divide_integers(x, y); }

}  // namespace eltjit::jit

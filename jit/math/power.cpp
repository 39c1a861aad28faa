// Powers and roots. pow(x, y) = e^(y log |x|), with C's signs and special values. Small whole powers never
// get here: core/typing.cpp makes them products.
#include "jit/math/binary.hpp"
#include "jit/math/coefficients.hpp"
#include "jit/math/formulas.hpp"

namespace eltjit::jit::math {
namespace {

// It differs from sqrt at -0 and -inf.
Vec half_power(Vec x) {
  const Vec root = sqrt(x) + x.constant(0);
  return select(compare(x, Compare::eq, x.constant(-infinity)), x.constant(infinity), root);
}

// A sum that is left undone, for more precision than the type has.
struct Sum {
  Vec high;
  Vec low;
};

// log(a) = n ln(2) + log(c) + 2 atanh(s / 2), for a = 2^n m, c = m rounded to three bits, and
// s = 2 (m - c) / (m + c). y magnifies its error, so it has some ten bits more than the type.
Sum long_log(Vec a) {
  constexpr int table_bits = 3;
  const auto [unbounded, m] = decompose(a, 23.0 / 32);
  // For 0 and infinity, a finite n that is too large for any y keeps every step finite.
  const double huge = by_type(a, 0x1p60, 0x1p100);
  const Vec n = within(unbounded, -huge, huge);
  const unsigned dropped = mantissa_bits(a) - table_bits;
  const Vec index = shift_right(int_add(m, a.bits(std::uint64_t{1} << (dropped - 1))), dropped);
  const Vec c = shift_left(index, dropped);
  const auto table_part = [&](std::size_t part) {
    return fma(n, coefficients::ln2_short.at(a, part),
               coefficients::logs.look_up(index, 1U << table_bits, part));
  };

  const Vec f = m - c;
  const Vec inverse = a.constant(2) / (m + c);
  const Vec s = f * inverse;
  const Vec remainder = fnma(s, f * a.constant(0.5), fnma(s, c, f));
  const Vec w = square(s);

  const Vec exact = table_part(0);
  const Vec high = exact + s;
  const Vec low = fma(remainder, inverse, table_part(1)) + ((exact - high) + s);
  return {high, fma(s * w, polynomial(w, coefficients::pow), low)};
}

Vec power_of_magnitude(Vec a, Vec y) {
  const auto [high, low] = long_log(a);
  const WideExponent exponent(y * (high + low));
  const Vec n = exponent.n();
  const Vec most = fms(y, high, n * coefficients::ln2_short.at(y, 0));
  const Vec r = fma(y, low, fnma(n, coefficients::ln2_short.at(y, 1), most));
  // r is large only where the result overflows or vanishes.
  return exponent.power_of_e(within(r, -0.5, 0.5), coefficients::sigmoid);
}

}  // namespace

Vec pow(Vec x, Vec y) {
  if (y.known() == 0.5) return half_power(x);
  // Past these, y changes nothing: it is even and too large for any x but 1, or a fraction and too small.
  const int reach = mantissa_bits(x) + 13;
  const Vec size = within(abs(y), two_to(-reach), two_to(reach));
  const Vec magnitude = power_of_magnitude(abs(x), size | sign_bit(y));

  const Vec zero = x.constant(0);
  const Vec one = x.constant(1);
  const Vec past_even = fnma(round(size * x.constant(0.5), Rounding::down), x.constant(2), size);
  const Vec sign = select(compare(past_even, Compare::eq, one), x.constant(-0.0), zero);
  const Vec is_fraction = compare(square(past_even), Compare::ne, past_even);
  const Vec is_complex =
      is_fraction & compare(x, Compare::lt, zero) & compare(x, Compare::gt, x.constant(-infinity));
  const Vec is_one = compare(y, Compare::eq, zero) | compare(x, Compare::eq, one);
  return select(is_one, one, (x & sign) | magnitude | is_complex);
}

// Magnitudes order as their bits do, with NaN last. Both are scaled by a power of two, which is exact.
Vec hypot(Vec x, Vec y) {
  const unsigned fraction_bits = mantissa_bits(x);
  const auto binades = [&](int count) { return x.bits(static_cast<std::uint64_t>(count) << fraction_bits); };
  const Vec larger = int_max(abs(x), abs(y));
  const Vec smaller = int_min(abs(x), abs(y));
  const Vec unit =
      within(larger & x.constant(infinity), two_to(1 - exponent_bias(x)), two_to(exponent_bias(x) - 1));
  const Vec inverse = int_sub(binades(2 * exponent_bias(x)), unit);
  // A far smaller side adds nothing, and is raised so that it does not underflow.
  const Vec raised = int_max(smaller, int_sub(larger, binades(mantissa_bits(x))));
  const Vec a = larger * inverse;
  const Vec length = sqrt(fma(a, a, square(raised * inverse))) * unit;
  return select(compare(smaller, Compare::eq, x.constant(infinity)), smaller, length);
}

}  // namespace eltjit::jit::math

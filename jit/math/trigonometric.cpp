// sin(x) = sin(r), for r = (-1)^k (x - k pi) and the nearest whole k. cos is the same a quarter turn on.
#include "jit/math/coefficients.hpp"
#include "jit/math/formulas.hpp"
#include "jit/math/idioms.hpp"

#include <array>

namespace eltjit::jit::math {
namespace {

enum class Wave : std::uint8_t { sine, cosine };

// Up to 2 to this, three parts of pi are enough. coefficients::inverse_pi_digits starts here.
int quick_exponent(Vec x) { return by_type(x, 18, 40); }

// `shifted` is k plus the shifter.
Vec negated_if_odd(Vec r, Vec shifted) { return r ^ shift_left(shifted, 8 * size_of(r.type) - 1); }

Vec reduce_quickly(Vec x, Wave wave) {
  const Vec shift = x.constant(shifter(x));
  const Vec inverse_pi = x.constant(std::numbers::inv_pi);
  const Vec half = x.constant(0.5);
  const Vec shifted = wave == Wave::sine ? fma(x, inverse_pi, shift) : fma(x, inverse_pi, half) + shift;
  const Vec k = wave == Wave::sine ? shifted - shift : shifted - shift - half;
  Vec r = x;
  for (std::size_t part = 0; part < 3; ++part) r = fnma(k, coefficients::pi.at(x, part), r);
  return negated_if_odd(r, shifted);
}

// a / pi less an even number, as exact terms of which each is about 2^p times the next, for p bits of
// mantissa. This is Payne and Hanek's method: the digits of 1 / pi that give even numbers are skipped.
std::array<Vec, 4> half_turns(Vec a) {
  const int p = mantissa_bits(a);
  const Vec shift = a.constant(shifter(a));
  const Vec excess =
      (shift_right(a, p) | shift) - a.constant(shifter(a) + exponent_bias(a) + quick_exponent(a));
  const Vec index = fma(excess - a.constant((p - 1) / 2.0), a.constant(1.0 / p), shift);
  const Vec rest = fnma(index - shift, a.constant(p), excess);
  const Vec unit = shift_left(rest + a.constant(shifter(a) + exponent_bias(a) + p + 1), p);
  const Vec m = (a & a.bits((std::uint64_t{1} << p) - 1)) | a.constant(1);

  // Adding 3 cuts each product of m and a digit in two. The low part of one and the high part of the next add
  // exactly, and the first high part is even.
  std::array<Vec, 4> terms;
  Vec low;
  for (int i = 0; i <= std::ssize(terms); ++i) {
    const Numbers& digits = coefficients::inverse_pi_digits;
    const Vec digit = digits.look_up(int_add(index, a.bits(i)), digits.size(a));
    const Vec high = fma(m, digit, a.constant(3)) - a.constant(3);
    if (i > 0)
      terms[i - 1] = fma(high, a.constant(two_to(-p)), low) * (unit * a.constant(two_to(-p * (i - 1))));
    low = fms(m, digit, high);
  }
  terms[0] = fnma(round(terms[0] * a.constant(0.5), Rounding::nearest_even), a.constant(2), terms[0]);
  return terms;
}

Vec reduce_any(Vec x, Wave wave) {
  // The lanes that take the quick result must not underflow here.
  auto terms = half_turns(at_least(abs(x), two_to(quick_exponent(x))));
  if (wave == Wave::cosine) terms[0] = terms[0] + x.constant(0.5);
  const Vec shift = x.constant(shifter(x));
  const Vec shifted = terms[0] + terms[1] + shift;

  Vec high = terms[0] - (shifted - shift);
  Vec low = x * x.constant(0);  // NaN for an infinity.
  for (const Vec term : std::span(terms).subspan(1)) {
    const Vec sum = high + term;
    low = low + ((high - sum) + term);
    high = sum;
  }
  const Vec pi = coefficients::pi.at(x, 0);
  const Vec r = negated_if_odd(fma(high, pi, fma(high, coefficients::pi.at(x, 1), low * pi)), shifted);
  return wave == Wave::sine ? r ^ sign_bit(x) : r;
}

Vec wave_of(Vec x, Wave wave) {
  const Vec a = abs(x);
  const Vec quick = reduce_quickly(wave == Wave::sine ? x : a, wave);
  const RarePath large(compare(a, Compare::gt, x.constant(two_to(quick_exponent(x)))));
  const Vec r = large.select(reduce_any(large.use(x), wave), quick);
  const Vec w = lowered_square(r);
  const Vec sine = fma(r, w * polynomial(w, coefficients::sin), r);
  // Rounding can take it past 1.
  return within(sine, -1, 1);
}

}  // namespace

Vec sin(Vec x) { return wave_of(x, Wave::sine); }
Vec cos(Vec x) { return wave_of(x, Wave::cosine); }

}  // namespace eltjit::jit::math

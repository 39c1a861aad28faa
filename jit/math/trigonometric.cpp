// sin(x) = (-1)^k sin(r), for r = x - k pi and the nearest whole k. cos is the same a quarter turn on, and
// tan takes multiples of pi / 2.
#include "jit/math/coefficients.hpp"
#include "jit/math/formulas.hpp"
#include "jit/math/idioms.hpp"

#include <array>

namespace eltjit::jit::math {
namespace {

enum class Wave : std::uint8_t { sine, cosine, tangent };

// Up to 2 to this, three parts of pi are enough. coefficients::inverse_pi_digits starts here.
int quick_exponent(Vec x) { return by_type(x, 18, 40); }

// The part of a half turn whose multiples are taken off.
double period_of(Wave wave) { return wave == Wave::tangent ? 0.5 : 1; }

struct Reduced {
  Vec r;
  Vec is_odd;  // In the sign bit, for k.
};

// `shifted` is k plus the shifter.
Vec parity_of(Vec shifted) { return shift_left(shifted, 8 * size_of(shifted.type) - 1); }

Vec part_of_period(Vec x, std::size_t part, Wave wave) {
  return x.constant(coefficients::pi.value(x, part) * period_of(wave));
}

Reduced reduce_quickly(Vec x, Wave wave) {
  const Vec shift = x.constant(shifter(x));
  const Vec inverse = x.constant(std::numbers::inv_pi / period_of(wave));
  const Vec half = x.constant(0.5);
  const Vec shifted = wave != Wave::cosine ? fma(x, inverse, shift) : fma(x, inverse, half) + shift;
  const Vec k = wave != Wave::cosine ? shifted - shift : shifted - shift - half;
  Vec r = x;
  for (std::size_t part = 0; part < 3; ++part) r = fnma(k, part_of_period(x, part, wave), r);
  return {r, parity_of(shifted)};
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

Reduced reduce_any(Vec x, Wave wave) {
  // The lanes that take the quick result must not underflow here.
  auto terms = half_turns(at_least(abs(x), two_to(quick_exponent(x))));
  if (wave == Wave::cosine) terms[0] = terms[0] + x.constant(0.5);
  for (Vec& term : terms) term = wave == Wave::tangent ? term + term : term;
  const Vec shift = x.constant(shifter(x));
  const Vec shifted = terms[0] + terms[1] + shift;

  Vec high = terms[0] - (shifted - shift);
  Vec low = x * x.constant(0);  // NaN for an infinity.
  for (const Vec term : std::span(terms).subspan(1)) {
    const Vec sum = high + term;
    low = low + ((high - sum) + term);
    high = sum;
  }
  const Vec period = part_of_period(x, 0, wave);
  const Vec r = fma(high, period, fma(high, part_of_period(x, 1, wave), low * period));
  return {wave != Wave::cosine ? r ^ sign_bit(x) : r, parity_of(shifted)};
}

template <class Finish>
Vec after_reducing(Vec x, Wave wave, Finish finish) {
  const Vec a = abs(x);
  const Vec quick = finish(reduce_quickly(wave == Wave::cosine ? a : x, wave));
  const RarePath large(compare(a, Compare::gt, x.constant(two_to(quick_exponent(x)))));
  return large.select(finish(reduce_any(large.use(x), wave)), quick);
}

Vec wave_of(Vec x, Wave wave) {
  const Vec r = after_reducing(x, wave, [](Reduced it) { return it.r ^ it.is_odd; });
  const Vec w = lowered_square(r);
  const Vec sine = fma(r, w * polynomial(w, coefficients::sin), r);
  // Rounding can take it past 1.
  return within(sine, -1, 1);
}

}  // namespace

Vec sin(Vec x) { return wave_of(x, Wave::sine); }
Vec cos(Vec x) { return wave_of(x, Wave::cosine); }

Vec tan(Vec x) {
  return after_reducing(x, Wave::tangent, [](Reduced it) {
    const Vec w = at_most(normal_square(it.r), 1);  // A lane that the quick way fails must not underflow.
    const Vec t = fma(it.r, w * polynomial(w, coefficients::tan), it.r);
    const Vec one = t.constant(1);
    return select(it.is_odd, t.constant(-1), t) / select(it.is_odd, t, one);
  });
}

}  // namespace eltjit::jit::math

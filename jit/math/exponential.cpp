// Exponentials and logarithms, and the activations that are made of them.
#include "jit/math/binary.hpp"
#include "jit/math/coefficients.hpp"
#include "jit/math/formulas.hpp"

namespace eltjit::jit::math {
namespace {

Vec exp_of(const WideExponent& exponent) {
  return exponent.power_of_e(less_multiple_of_ln2(exponent.bounded(), exponent.n()), coefficients::exp);
}

// log(1 + f) = 2 atanh(s) for s = f / (2 + f). As 2 s = f - s f, the rounding of s touches only a correction.
Vec log_of_one_plus(Vec f, const Numbers& atanh_series) {
  const Vec s = f / (f + f.constant(2));
  const Vec w = normal_square(s);
  return fnma(s, fnma(w, polynomial(w, atanh_series), f), f);
}

// From here on, e^-x is lost beside 1.
double decayed(Vec x) { return by_type(x, 20, 40); }

// 2 (h p + h - 1/2) for h = 2^(n - 1), which cannot overflow, and p = e^r - 1. Where x is tiny, the lowered
// square puts that below x, and the maximum gives x. It gives -0 and NaN too.
Vec bounded_expm1(Vec bounded, Vec x) {
  const auto [n, half_power] = nearest_exponent(bounded, x.constant(log2e), -1);
  const Vec r = less_multiple_of_ln2(bounded, n);
  const Vec p = fma(lowered_square(r), polynomial(r, coefficients::expm1), r);
  const Vec half = fma(half_power, p, half_power - x.constant(0.5));
  return raw_max(half + half, x);
}

}  // namespace

Vec exp(Vec x) { return exp_of(WideExponent(x)); }

Vec expm1(Vec x) { return bounded_expm1(within(x, -decayed(x), by_type(x, 89, 710)), x); }

// Past the type's range n stops following x, and the rest no longer matters.
Vec exp2(Vec x) {
  const WideExponent exponent(fma(x, x.constant(ln2), negligible(x)));
  return exponent.power_of_e(within(x - exponent.n(), -0.51, 0.51), coefficients::exp2_alone);
}

// e^(-a^2) (1 + P(t)) / (1 + 2 a), where t maps all a >= 0 into [-1, 1]. The square is never rounded.
Vec erfc(Vec x) {
  const Vec a = within(abs(at_least(x, by_type(x, -4, -6))), by_type(x, 0x1p-40, 0x1p-100), 40);
  const Vec centre = coefficients::erfc_centre.at(x, 0);
  const Vec divisor = fma(a, x.constant(2), x.constant(1));
  const Vec inverse = x.constant(1) / divisor;
  const Vec rounded_off = fma(a, x.constant(2), x.constant(1) - divisor);
  const Vec rest =
      fnma(rounded_off, inverse, polynomial((a + a) / (a + centre) - x.constant(1), coefficients::erfc));
  const Vec is_gone = compare(a, Compare::gt, x.constant(by_type(x, 10.054194, 27.226017)));
  const WideExponent exponent(select(is_gone, x.constant(-2000), square(a) | x.constant(-0.0)),
                              WideExponent::Sign::negative);
  const Vec n = exponent.n();
  const Vec most = fnma(a, a, n * x.constant(-coefficients::ln2_short.value(x, 0)));
  const Vec r = at_least(fnma(n, coefficients::ln2_short.at(x, 1), most), -0.5);
  const Vec tail = exponent.power_of_e(r, coefficients::sigmoid) * fma(rest, inverse, inverse);
  const Vec is_zero = compare(x, Compare::eq, x.constant(0));
  return select(is_zero, x.constant(1), select(x, x.constant(2) - tail, tail));
}

Vec elu(Vec x, Vec alpha) {
  const Vec curve = bounded_expm1(within(x, -decayed(x), 0), x);
  // Above 0 the curve is x already.
  if (alpha.known() == 1) return curve;
  const Vec is_positive = compare(x, Compare::gt, x.constant(0));
  return curve * select(is_positive, x.constant(1), alpha);
}

Vec log(Vec x) {
  const auto [n, m] = decompose(x, std::numbers::sqrt2 / 2);
  return fma(n, x.constant(ln2), log_of_one_plus(m - x.constant(1), coefficients::log));
}

Vec log2(Vec x) {
  const auto [n, m] = decompose(x, std::numbers::sqrt2 / 2);
  return fma(log_of_one_plus(m - x.constant(1), coefficients::log), x.constant(log2e), n);
}

// The large term is exact, so only the last step rounds much, and a power of ten gives a whole number.
Vec log10(Vec x) {
  const auto [n, m] = decompose(x, std::numbers::sqrt2 / 2);
  const Vec small = fma(log_of_one_plus(m - x.constant(1), coefficients::log),
                        x.constant(std::numbers::log10e), n * coefficients::log10_of_2.at(x, 1));
  return fma(n, coefficients::log10_of_2.at(x, 0), small);
}

// log(u) for the rounded u = 1 + x, and its slope times what that rounding took.
Vec log1p(Vec x) {
  const Vec one = x.constant(1);
  const Vec u = x + one;
  // At either end the logarithm is infinite, and must not meet a NaN.
  const Vec correction = raw_min((x - (u - one)) / u, one);
  return (log(u) + correction) | sign_bit(x);
}

// max(x, 0) + log(1 + e^-|x|).
Vec softplus(Vec x) {
  const Vec decay =
      exp_of(WideExponent(at_most(x, decayed(x)) | x.constant(-0.0), WideExponent::Sign::negative));
  // Where the decay is tiny it is its own logarithm, and the minimum gives it.
  return raw_min(log_of_one_plus(decay + negligible(x), coefficients::softplus), decay) + at_least(x, 0);
}

}  // namespace eltjit::jit::math

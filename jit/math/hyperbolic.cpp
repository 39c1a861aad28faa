// sinh and cosh, and the inverses of all three hyperbolic functions. tanh is in saturating.cpp.
#include "jit/math/binary.hpp"
#include "jit/math/coefficients.hpp"
#include "jit/math/formulas.hpp"
#include "jit/math/idioms.hpp"

namespace eltjit::jit::math {
namespace {

// Below this, sinh(x) rounds to x and cosh(x) to 1.
double flat(Vec x) { return by_type(x, 0x1p-12, 0x1p-27); }

// The addition theorem on |x| = n ln(2) + r. All is halved until the last step, so nothing overflows early.
Vec by_addition(Vec x, bool is_sinh) {
  const Vec a = within(abs(x), flat(x), by_type(x, 89.5, 710.6));
  const auto [n, rising] = nearest_exponent(a, x.constant(log2e), -2);
  const Vec r = less_multiple_of_ln2(a, n);
  // 2^(-n - 2), from the exponent's bits. It stops falling once it is lost beside the other.
  const Vec falling =
      int_sub(int_add(x.constant(0.25), x.constant(0.25)), raw_min(rising, x.constant(0x1p40)));
  const Vec even = is_sinh ? rising - falling : rising + falling;
  const Vec odd = is_sinh ? rising + falling : rising - falling;
  const Vec w = normal_square(r);
  const Vec sinh_of_r = fma(r, w * polynomial(w, coefficients::sinh), r);
  const Vec half = even + fma(odd, sinh_of_r, even * (w * polynomial(w, coefficients::cosh)));
  return half + half;
}

// Past this, an inverse is log(2 x).
double large(Vec x) { return by_type(x, 0x1p30, 0x1p60); }

// log(1 + u), or for a large x log(2 x).
Vec logarithm(Vec x, Vec u) {
  const Vec is_large = compare(x, Compare::gt, x.constant(large(x)));
  return log1p(select(is_large, x, u)) + (x.constant(ln2) & is_large);
}

}  // namespace

Vec sinh(Vec x) {
  return select(compare(abs(x), Compare::lt, x.constant(flat(x))), x, by_addition(x, true) | sign_bit(x));
}

Vec cosh(Vec x) { return by_addition(x, false); }

// a + sqrt(a^2 + 1) - 1, in a form that does not cancel.
Vec asinh(Vec x) {
  const Vec a = abs(x);
  const Vec one = x.constant(1);
  return logarithm(a, fma(a, (a + negligible(x)) / (one + sqrt(fma(a, a, one))), a)) | sign_bit(x);
}

Vec acosh(Vec x) {
  const Vec t = x - x.constant(1);
  return logarithm(x, t + sqrt(fma(t, t, t + t))) | compare(x, Compare::lt, x.constant(1));
}

Vec atanh(Vec x) {
  const Vec a = at_most(abs(x), 2);
  return (log1p((a + a) / (x.constant(1) - a)) * x.constant(0.5)) | sign_bit(x);
}

}  // namespace eltjit::jit::math

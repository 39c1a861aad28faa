// The inverses of the trigonometric functions.
#include "jit/math/coefficients.hpp"
#include "jit/math/formulas.hpp"
#include "jit/math/idioms.hpp"

namespace eltjit::jit::math {
namespace {

// `quarters` right angles, plus `angle`. The small part of pi goes in first.
Vec turned(Vec quarters, Vec angle) {
  const Numbers& right = coefficients::right_angle;
  return fma(quarters, right.at(angle, 0), fma(quarters, right.at(angle, 1), angle));
}

// The arcsine of |x| if that is at most 1/2. Beyond, it is half the arccosine of |x|.
struct HalfAngle {
  explicit HalfAngle(Vec x) : is_far(compare(abs(x), Compare::gt, x.constant(0.5))) {
    const Vec half = x.constant(0.5);
    const Vec versine = fnma(abs(x), half, half);
    const Vec w = select(is_far, versine, normal_square(x));
    const Vec s = select(is_far, sqrt(versine), abs(x));
    angle = fma(s, w * polynomial(w, coefficients::asin), s);
  }

  Vec is_far;
  Vec angle;
};

// For t from 0 to 1.
Vec small_atan(Vec t) {
  const Vec w = normal_square(t);
  return fma(t, w * polynomial(w, coefficients::atan), t);
}

}  // namespace

Vec asin(Vec x) {
  const auto [is_far, angle] = HalfAngle(x);
  return select(is_far, turned(x.constant(1), angle * x.constant(-2)), angle) | sign_bit(x);
}

Vec acos(Vec x) {
  const auto [is_far, angle] = HalfAngle(x);
  const Vec quarters = select(is_far, select(x, x.constant(2), x.constant(0)), x.constant(1));
  return turned(quarters, (angle ^ sign_bit(x)) * select(is_far, x.constant(2), x.constant(-1)));
}

Vec atan(Vec x) {
  const Vec one = x.constant(1);
  const Vec a = at_most(abs(x), 0x1p60);  // The result has rounded to pi / 2 by then.
  const Vec angle = small_atan(raw_min(one, a) / raw_max(one, a));
  return select(compare(a, Compare::gt, one), turned(one, angle | x.constant(-0.0)), angle) | sign_bit(x);
}

// The angle to the nearer axis. Two zeros lie on the x axis, and two infinities on a diagonal.
Vec atan2(Vec y, Vec x) {
  const Vec zero = x.constant(0);
  const Vec is_steep = compare(abs(y), Compare::gt, abs(x));
  const Vec larger = select(is_steep, abs(y), abs(x));
  const Vec smaller = select(is_steep, abs(x), abs(y));
  const Vec if_equal = x.constant(1) & compare(larger, Compare::ne, zero);
  const Vec quarters = select(is_steep, x.constant(1), select(x, x.constant(2), zero));
  // Beside a right angle, a quotient that might underflow counts for nothing.
  const Vec is_lost =
      compare(smaller * x.constant(0x1p60), Compare::lt, larger) & compare(quarters, Compare::ne, zero);
  const Vec quotient = select(is_lost, zero, smaller) / larger;
  const Vec angle = small_atan(select(compare(smaller, Compare::eq, larger), if_equal, quotient));
  const Vec backward = sign_bit(x) ^ (x.constant(-0.0) & is_steep);
  return turned(quarters, angle ^ backward) | sign_bit(y);
}

}  // namespace eltjit::jit::math

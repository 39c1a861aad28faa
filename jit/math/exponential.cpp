// exp, log, and softplus, which is made of both.
#include "jit/math/coefficients.hpp"
#include "jit/math/functions.hpp"
#include "jit/math/idioms.hpp"

#include <limits>

namespace eltjit::jit::math {
namespace {

// e^x rounds to 0 below the one and to infinity above the other.
constexpr float exp_lowest = -104;
constexpr float exp_highest = 89;

// e^x = 2^n e^r. As 2^n may be no normal float, it is applied in two steps: `lift`, then the rest.
Vec exp_in_steps(Vec x, Vec lift) {
  const auto [n, power] = nearest_exponent(x, x.constant(log2e), 127);
  const Vec r = fnma(n, x.constant(ln2_rest), fnma(n, x.constant(ln2), x));
  return fma(r * lift, polynomial(r, coefficients::exp), lift) * int_sub(power, lift);
}

// log(1 + f) = 2 atanh(s) for s = f / (2 + f). As 2 s = f - s f, the rounding of s touches only a correction.
Vec log_of_one_plus(Vec f, std::span<const float> atanh_series) {
  const Vec s = f / (f + f.constant(2));
  const Vec w = normal_square(s);
  return fnma(s, fnma(w, polynomial(w, atanh_series), f), f);
}

// The bits of a positive x, less `origin`, with the exponent field running on below 0 for a subnormal.
// Converting a subnormal's bits as an integer normalises them.
Vec normalised_bits(Vec x, std::uint32_t origin) {
  constexpr std::uint32_t smallest_normal = 1U << 23U;
  constexpr auto converted = std::bit_cast<std::uint32_t>(float{smallest_normal});
  const Vec border = x.bits(smallest_normal);
  return int_sub(int_add(to_float(int_min(x, border)), int_max(x, border)), x.bits(converted + origin));
}

}  // namespace

Vec exp(Vec x) {
  const Vec bounded = within(x, exp_lowest, exp_highest);
  return exp_in_steps(bounded, select(bounded, x.constant(0x1p-32F), x.constant(0x1p32F)));
}

// x = 2^n m, with m from sqrt(1/2) to sqrt(2).
Vec log(Vec x) {
  using Limits = std::numeric_limits<float>;
  constexpr auto root_half = std::bit_cast<std::uint32_t>(std::numbers::sqrt2_v<float> / 2);
  const Vec bits = normalised_bits(x, root_half);
  const Vec m = int_add(bits & x.bits(0x007FFFFF), x.bits(root_half));
  const Vec log_m = log_of_one_plus(m - x.constant(1), coefficients::log);
  const Vec finite = fma(to_float(shift_right_signed(bits, 23)), x.constant(ln2), log_m);
  // The difference wins only where it is infinity or NaN.
  const Vec positive = raw_max(finite, x - x.constant(Limits::max()));
  const Vec zero = x.constant(0);
  const Vec nan_or_minus_infinity = compare(x, Compare::lt, zero) | x.constant(-Limits::infinity());
  return select(compare(x, Compare::le, zero), nan_or_minus_infinity, positive);
}

// max(x, 0) + log(1 + e^-|x|).
Vec softplus(Vec x) {
  // Past 20 the logarithm is lost beside x, so it need not become subnormal.
  const Vec minus_magnitude = within(x, exp_lowest, 20) | x.constant(-0.0F);
  const Vec decay = exp_in_steps(minus_magnitude, x.constant(0x1p-32F));
  return log_of_one_plus(decay, coefficients::softplus) + at_least(x, 0);
}

}  // namespace eltjit::jit::math

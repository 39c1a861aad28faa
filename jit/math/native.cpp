// Accuracy::native in f32 on AVX-512, where a table of 32 entries is one instruction away.
#include "jit/math/binary.hpp"
#include "jit/math/coefficients.hpp"
#include "jit/math/formulas.hpp"

#include <array>

namespace eltjit::jit::math::native {
namespace {

constexpr std::size_t table_size = 32;

// 2^n, for n the multiple of 1 / Steps that is nearest to x / ln(2), is `entry` scaled by n.
struct TabledPower {
  Vec n;
  Vec entry;
};

template <std::size_t Steps>
TabledPower tabled_power(Vec x) {
  std::array<float, Steps> table{};
  for (std::size_t i = 0; i < Steps; ++i) {
    table[i] = coefficients::powers_of_two.f32.begin()[i * table_size / Steps];
  }
  const Vec shift = x.constant(shifter(x) / Steps);
  const Vec shifted = fma(x, x.constant(log2e), shift);
  return {shifted - shift, lookup(table, shifted)};
}

// Where e^x is not subnormal.
Vec has_normal_exp(Vec x) { return compare(x, Compare::not_lt, x.constant(-87.3366)); }

// It takes no instruction of its own.
Vec only(Vec mask, Vec value) { return select(mask, value, value.constant(0)); }

// Eight pieces to each octave of the key, which is a linear function of a.
Vec piece_of(Vec a, const Numbers& key) {
  return shift_right(key.value(a, 0) == 1 ? a + key.at(a, 1) : fma(a, key.at(a, 0), key.at(a, 1)), 20);
}

Vec piecewise(Vec x, Vec piece, const Numbers& tables, std::size_t degree) {
  Vec sum = tables.look_up(piece, table_size, degree);
  while (degree-- > 0) sum = fma(sum, x, tables.look_up(piece, table_size, degree));
  return sum;
}

}  // namespace

Vec exp(Vec x) {
  const Vec remains = has_normal_exp(x);
  const Vec bounded = only(remains, at_most(x, 89));
  const auto [n, entry] = tabled_power<table_size>(bounded);
  const Vec r = less_multiple_of_ln2(bounded, n);
  return only(remains, scale(fma(entry * r, polynomial(r, coefficients::exp_native), entry), n));
}

// 2^n / (2^n + e^r), for r = n ln(2) - x. silu cannot do the same: x times this numerator would round.
Vec sigmoid(Vec x) {
  const Vec remains = has_normal_exp(x);
  const Vec bounded = only(remains, at_most(x, 20));
  const auto [n, entry] = tabled_power<16>(bounded);
  const Vec power = only(remains, scale(entry, n));
  const Vec r = fma(n, coefficients::ln2.at(n, 1), fms(n, coefficients::ln2.at(n, 0), bounded));
  return power / (fma(r, polynomial(r, coefficients::sigmoid_native), power) + x.constant(1));
}

Vec tanh(Vec x) {
  constexpr std::size_t degree = 4;
  const Vec a = at_most(abs(x), 9.3);  // In the last piece, and where the result has rounded to 1.
  const Vec piece = piece_of(a, coefficients::tanh_pieces_key);
  const Vec centre = coefficients::tanh_pieces.look_up(piece, table_size, degree + 1);
  return sign_bit(x) | piecewise(a - centre, piece, coefficients::tanh_pieces, degree);
}

// max(x, 0) - a 2^t / 4 for a = |x|. Scaling a first, and by four times too much, keeps that step normal.
Vec gelu(Vec x) {
  const Vec a = capped_magnitude(x, 13.5);  // In the last piece, where t is -inf.
  const Vec t = piecewise(a, piece_of(a, coefficients::gelu_pieces_key), coefficients::gelu_pieces, 3);
  return fnma(scale(a, t), polynomial(fraction(t), coefficients::exp2_native, 0.25), at_least(x, -0.0));
}

// A step of Newton's method. At 0 and infinity the error is NaN, and the estimate stands.
Vec rsqrt(Vec x) {
  const Vec one = x.constant(1);
  const Vec estimate = rsqrt_estimate(x);
  const Vec error = raw_min(fnma(x * estimate, estimate, one), one);
  return fma(estimate * x.constant(0.5), error, estimate);
}

}  // namespace eltjit::jit::math::native

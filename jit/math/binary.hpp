// Splitting off a power of two, and putting one back. The ISAs differ in their steps here, but not in bits.
#pragma once

#include "jit/math/idioms.hpp"

namespace eltjit::jit::math {

// 2 to this is half the smallest subnormal number, and rounds to 0.
inline int vanishing_exponent(Vec x) { return -exponent_bias(x) - mantissa_bits(x); }

// `power` is 2^(n + offset) where that is normal, and exactly 0 one step below. A formula picks its offset so
// that this step is where its own result vanishes, which then takes no underflow and no instruction.
struct Exponent {
  Vec n;  // A whole number.
  Vec power;
};

// For n the whole number nearest to a * b.
Exponent nearest_exponent(Vec a, Vec b, int offset = 0);

// x - n ln(2).
Vec less_multiple_of_ln2(Vec x, Vec n);

// For e^x = 2^n e^r, where 2^n need not be normal.
class WideExponent {
 public:
  // x may be anything, or at most 0, which is quicker.
  enum class Sign : std::uint8_t { any, negative };
  explicit WideExponent(Vec x, Sign sign = Sign::any);

  // x, but of a harmless size where e^x rounds to 0 or overflows.
  Vec bounded() const { return bounded_; }
  Vec n() const { return exponent_.n; }
  // 2^n (1 + r P(r)), rounded as if that were one step.
  Vec power_of_e(Vec r, const Numbers& series) const;

 private:
  Sign sign_;
  Vec bounded_;
  Vec remains_;  // With AVX-512, the lanes where e^x does not vanish.
  Exponent exponent_;
};

// x = 2^n m. n is -inf at 0 and inf at inf, where m is finite. Below 0 and at NaN, one of the two is NaN.
struct Decomposed {
  Vec n;
  Vec m;
};

// With m from `lowest`, which is between 1/2 and 1, to below twice that.
Decomposed decompose(Vec x, double lowest);

}  // namespace eltjit::jit::math

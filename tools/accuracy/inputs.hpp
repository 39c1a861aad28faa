// The inputs of a measurement, a batch at a time, with their true results.
#pragma once

#include "ref/scalar_operators.hpp"
#include "tools/accuracy/claims.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace eltjit::accuracy {

// The type of the reference for results of type Real.
template <class Real>
using Finer = std::conditional_t<std::is_same_v<Real, float>, double, long double>;

// The spacing of Real at x, and at least its smallest subnormal.
template <class Real>
Finer<Real> ulp_at(Finer<Real> x) {
  if constexpr (std::is_same_v<Real, float>) {
    const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & 0x7FF0000000000000U);
    return std::max(binade * 0x1p-23, 0x1p-149);
  } else {
    return std::ldexp(1.0L, std::clamp(std::ilogb(x), -1022, 1024) - 52);
  }
}

// An exact operator on f64 is not taken in long double, as rounding twice could spoil it.
template <class Real>
Finer<Real> truth_of(const Claim& claim, Real x, Real y) {
  if (claim.bound.limit == 0) return ref::true_value(claim.op, double{x});
  return ref::true_value(claim.op, Finer<Real>{x}, Finer<Real>{y});
}

inline constexpr std::size_t batch_size = 2048;

template <class Real>
struct Batch {
  std::array<Real, batch_size> x;
  std::array<Real, batch_size> y;
  std::array<Finer<Real>, batch_size> truths;
};

// Every `stride`-th f32 of a claim on one operand. Of an odd or even function, those from 0 up.
class Sweep {
 public:
  using Real = float;
  Sweep(const Claim& claim, std::uint32_t stride);

  std::int64_t size() const { return (last_ - first_) / stride_ + 1; }
  // From the input numbered `start` on. The last one repeats.
  void fill(std::int64_t start, Batch<float>& batch) const;

 private:
  const Claim& claim_;
  std::uint32_t stride_;
  std::int64_t first_;
  std::int64_t last_;
};

// Seeded random inputs, where there are too many to try: of all sizes, and densely where functions bend.
template <class Type>
class Samples {
 public:
  using Real = Type;
  Samples(const Claim& claim, std::int64_t size) : claim_(claim), size_(size) {}

  std::int64_t size() const { return size_; }
  void fill(std::int64_t start, Batch<Real>& batch) const;

 private:
  const Claim& claim_;
  std::int64_t size_;
};

}  // namespace eltjit::accuracy

// Interval arithmetic: all that a value may be, when what it was made from is in doubt.
#pragma once

#include "core/operators.hpp"
#include "ref/scalar_operators.hpp"

#include <array>
#include <cstdint>
#include <limits>
#include <span>

namespace eltjit::ref {

// The numbers from `low` to `high`, with -0 below +0, and perhaps NaN. It starts empty.
struct Range {
  static constexpr Wide infinity = std::numeric_limits<Wide>::infinity();

  Range() = default;
  explicit Range(Wide value) { include(value); }
  // Every value of a type.
  static Range whole(DType type);

  bool has_numbers() const { return low <= high; }
  bool contains(Wide value) const;
  void include(Wide value);
  void include(const Range& other);

  Wide low = infinity;
  Wide high = -infinity;
  bool may_be_nan = false;
};

// The smallest normal number of f32, bf16 or f64.
Wide least_normal(DType type);

// With the zeros that its subnormals may be flushed to.
Range flushed(Range range, DType type);

// After a store to `type` and a load.
Range rounded(DType type, const Range& range);

// The results of an operator on values of `type`, within `bounds`. The same pointer twice is the same value.
Range apply(Op op, DType type, const std::array<const Range*, 3>& operands,
            std::span<const core::ErrorBound> bounds);

}  // namespace eltjit::ref

// What is known of whole numbers, whatever the inputs hold. It spares checks of indices, and wide lanes.
#pragma once

#include "core/problem.hpp"

#include <limits>
#include <vector>

namespace eltjit::core {

// Bounds on a value that is always whole. Any other has none.
struct WholeRange {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  bool is_within(const WholeRange& other) const { return low >= other.low && high <= other.high; }
};

inline constexpr WholeRange s32_range{INT32_MIN, INT32_MAX};

WholeRange range_of(DType type);

// One for each node.
std::vector<WholeRange> ranges_of(const Problem& problem);

// Whether a node is always from 0 to `extent` - 1.
bool is_surely_inside(const Problem& problem, std::span<const WholeRange> ranges, std::int32_t index,
                      std::int64_t extent);

}  // namespace eltjit::core

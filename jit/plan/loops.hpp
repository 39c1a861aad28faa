// Boxes: parts of the iteration space in which every tensor has one stride a loop.
#pragma once

#include "jit/plan/tensors.hpp"

#include <cstdint>
#include <span>
#include <vector>

namespace eltjit::jit {

inline constexpr std::int64_t unbounded = std::int64_t{1} << 52;

// For estimates, which may pass any limit.
constexpr std::int64_t capped_product(std::int64_t a, std::int64_t b) {
  return b != 0 && a > unbounded / b ? unbounded : a * b;
}

struct Loop {
  Size extent = 1;
  std::int64_t limit = unbounded;  // An extent that comes at run time is no larger.
  std::int64_t step = 1;           // Indices that one trip covers, unrolled. The rest follow the last trip.
  PerTensor strides{};             // In elements. 0 is a broadcast, or on an accumulator a reduction.
  TensorSet padded = 0;            // Tensors whose padding follows the last index.
  std::int64_t flush_period = 0;   // If not 0, partial sums are flushed once in so many trips.
  bool is_reversed = false;        // It goes from the end to the start, for the caches' sake.
  int scan_rank = 0;  // Of loops that must keep their order, as a scan's do: 1 for the innermost.

  Size trips() const { return extent / step; }
  // The extent, or a guess at it.
  std::int64_t length() const {
    constexpr std::int64_t several_vectors = 64;
    if (extent.is_constant()) return extent.constant();
    return limit == unbounded ? std::max(extent.estimate(), several_vectors) : limit;
  }
  bool is_unrolled() const { return extent == step; }
};

struct Box {
  std::vector<Loop> loops;  // Outermost first.
  PerTensor start{};        // In elements, from each tensor's origin.
  TensorSet borders_padding = 0;
};

// A guess, where extents come at run time.
std::int64_t points_in(std::span<const Loop> loops);

// Boxes that cover `axes` of the space, the largest first; none if that is empty.
// Throws Error if the blocks of the tensors `among` do not divide each other.
std::vector<Box> cover_space(const Space& space, std::span<const Tensor> tensors, TensorSet among,
                             AxisSet axes);

// Boxes that cover the padding of one argument.
std::vector<Box> cover_padding(const Space& space, std::span<const Tensor> tensors, int tensor,
                               const core::Tensor& given);

// The points of two boxes that have no axis in common.
Box product_of(const Box& outer, const Box& inner);

// How far a loop moves `lead`, or else any tensor.
std::int64_t reach_of(const Loop& loop, int lead);

// Orders loops as `lead` lies in memory, then makes one of neighbours that every tensor walks as one.
void simplify(std::vector<Loop>& loops, int lead);

// Shortens a loop to a multiple of `unit`, and returns the box of what was cut off.
Box cut_to_multiple(Box& box, std::size_t loop, std::int64_t unit);

// Shortens a loop to `extent`, and returns the loop of `trips` that goes around it.
Loop factor_out(Loop& loop, Size trips, Size extent);

}  // namespace eltjit::jit

// Cuts loops where they cross borders, so that most tiles know which of their points are inside, and test
// nothing.
#pragma once

#include "jit/plan/indexed.hpp"
#include "jit/plan/loops.hpp"

#include <optional>
#include <span>
#include <vector>

namespace eltjit::jit {

// Some of a loop's indices: `trips` of `step` each, from `first` on. It makes at most `most` trips.
struct Piece {
  Size first;
  Size trips;
  std::int64_t step;
  std::int64_t most;
  TensorSet settled = 0;  // The counters whose borders all its points are inside.
};

// The values that a border's index takes within one trip of a loop, less what the open loops add.
struct Span {
  // Widens it by so many indices of a loop.
  void add(const Loop& loop, Size count);

  int counter;
  Size low, high;
  Size extent;  // The border's.
  bool is_known = true;
};

// How far the open loops may have moved each counter.
class Moves {
 public:
  // With one more loop open.
  Moves inside(const Loop& loop, const Piece& piece, TensorSet counters) const;

  // Whether an index, without what the open loops add, is at least 0, and whether it is below the extent.
  // Nothing where that depends on the trip, or on run-time extents.
  std::pair<std::optional<bool>, std::optional<bool>> test(int counter, Size index, Size extent) const;

  // Up to `most` pieces that make up the one given. The spans are those of its first trip.
  std::vector<Piece> cut(const Loop& loop, const Piece& piece, std::span<const Span> spans,
                         std::int64_t most) const;

 private:
  PerTensor low_;
  PerTensor high_;
  TensorSet lost_ = 0;  // Those that a run-time stride has moved.
  TensorSet settled_ = 0;
};

}  // namespace eltjit::jit

// Moving values from lane to lane.
#pragma once

#include "jit/vector/operations.hpp"

#include <functional>
#include <span>

namespace eltjit::jit {

// The first `count` lanes, and `filler` in the rest. Without one, zeros.
Vec keep_lanes(Vec value, int count, Vec filler = {});

// Lane i is the sum of lanes 0 to i.
Vec running_sums(Vec value);
// In every lane.
Vec last_lane(Vec value);

// Values of one type that go together. Those past the last are null.
inline constexpr int max_parts = 4;
using Tuple = std::array<Vec, max_parts>;

template <class Change>
Tuple each_part(Tuple tuple, Change change) {
  for (Vec& part : tuple) part = part ? change(part) : part;
  return tuple;
}

using Merge = std::function<Tuple(const Tuple&, const Tuple&)>;

// Lane i is all the lanes of rows[i] merged, for up to as many rows as there are lanes. The order of merging
// is the same for any number of rows. A single row fills every lane.
Tuple fold_lanes(std::span<const Tuple> rows, const Merge& merge);

// The rest take single registers.

// For each lane of a result, the lane that it comes from, or -1 for none.
class Sources {
 public:
  explicit Sources(int count) : count_(count) { lanes_.fill(-1); }

  int count() const { return count_; }
  int& operator[](int lane) { return lanes_[lane]; }
  int operator[](int lane) const { return lanes_[lane]; }

 private:
  std::array<int, 64> lanes_{};
  int count_;
};

// Lanes without a source hold anything. The lanes of `second` are numbered after those of `first`; that form
// needs `VectorUnit::can_permute`.
Vec permute_lanes(Vec value, const Sources& from);
Vec permute_lanes(Vec first, Vec second, const Sources& from);
// Sources count from the start of a lane's own quad. Lanes without one are zero.
Vec shuffle_in_quads(Vec value, const Sources& from);

// For a register in which each quad holds a piece of every one of `sources` vectors: those vectors in turn.
Vec in_order(Vec packed, int sources);

// Transposes the squares that the quads of as many vectors as a quad has lanes make.
void transpose_quads(std::span<Vec> vectors);

}  // namespace eltjit::jit

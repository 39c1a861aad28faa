// Moving values from lane to lane.
#pragma once

#include "jit/vector/operations.hpp"

#include <functional>
#include <span>

namespace eltjit::jit {

// The first `count` lanes, and `filler` in the rest. Without one, zeros.
Vec keep_lanes(Vec value, int count, Vec filler = {});

// Lane i is all the lanes of rows[i] combined, for up to as many rows as there are lanes. The order of
// combining is the same for any number of rows. A single row fills every lane.
Vec fold_lanes(std::span<const Vec> rows, const std::function<Vec(Vec, Vec)>& combine);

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

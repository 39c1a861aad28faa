// Loading and storing values at any places in a tensor: jit/lower/mover.hpp with conversions and transposes.
#pragma once

#include "jit/lower/mover.hpp"

#include <array>
#include <span>

namespace eltjit::jit {

// For one type, at the lane width of the builder's code. Lanes past the last place hold anything. A load
// gives the type's value; a store takes any value, and converts it.
class Access {
 public:
  using Rows = std::array<Vec, quad_bytes>;

  // `may_mask` lets tails move under a mask, where the ISA has one. `stream_bytes` is the mover's.
  Access(RoutineBuilder& builder, DType type, bool may_mask, int stream_bytes = 0);

  // It may read more, within `bounds` too, if the places are all under the pointer that those count from.
  Vec load(std::span<const Place> places, Readable bounds = {});
  // `places` has the lanes of all `values` in turn; all but the last value are full.
  void store(std::span<const Place> places, std::span<const Vec> values);
  void store_zeros(Place first, std::int64_t count);

  // Adds each lane to its element, one after another, so places may be equal. The type is a value type.
  void add_in_turn(std::span<const Place> places, Vec value);
  // How many values one store can take.
  int packing() const { return code_.lane_bytes() == 4 && size_ < 4 ? 4 / size_ : 1; }

  // Each place starts `rows` neighbours; the vector of row r has the r-th of each. A load takes up to a
  // quad of them, and does its transposing on the stored elements.
  int most_rows() const { return quad_bytes / size_; }
  Rows load_rows(std::span<const Place> places, int rows);
  void store_rows(std::span<const Place> places, std::span<const Vec> rows);

  // The neighbours from `first` on, in the lanes where `mask` holds. Other lanes load zero, and their bytes
  // are not touched.
  Vec load_where(Place first, Vec mask);
  void store_where(Place first, Vec value, Vec mask);
  static bool can_mask(const VectorUnit& unit, DType type);

 private:
  Vec to_lanes(Vec stored) const;
  Vec to_stored(std::span<const Vec> lanes) const;
  Vec value_of(Vec low, Vec high) const;
  Vec lanes_of(Vec value) const;
  std::span<const Place> half_of(std::span<const Place> places, int which) const;
  Rows load_square(std::span<const Place> places, int rows);
  Vec part_of_lanes(Vec packed, int part) const;
  void store_square(std::span<const Place> places, int first_row, std::span<const Vec> rows);

  RoutineBuilder& builder_;
  VectorCode& code_;
  DType type_;
  Type stored_;
  int size_;
  int lane_size_;  // As `size_` where the lanes are the stored elements, unconverted.
  int lanes_;      // Of one register.
  Mover mover_;
};

}  // namespace eltjit::jit

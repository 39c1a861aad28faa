// Moving values to and from any places in a tensor, touching no byte outside it.
#pragma once

#include "jit/lower/routine.hpp"

#include <array>
#include <span>

namespace eltjit::jit {

struct Place {
  int pointer;          // It goes into the memory instruction. Places under different ones are unrelated.
  std::int64_t offset;  // In elements.

  Place operator+(std::int64_t elements) const { return {pointer, offset + elements}; }
  bool operator==(const Place&) const = default;
};

// Where the lanes of a vector lie.
class Places {
 public:
  void add(Place place) { places_[count_++] = place; }
  int count() const { return count_; }
  Place operator[](int lane) const { return places_[lane]; }
  std::span<const Place> all() const { return {places_.data(), static_cast<std::size_t>(count_)}; }
  operator std::span<const Place>() const { return all(); }

 private:
  std::array<Place, 64> places_;  // NOLINT(*-member-init): only `count_` of them are ever read
  int count_ = 0;
};

// Loads and stores of one type, at the lane width of the builder's code. Lanes past the last place hold
// anything. A load gives the type's value; a store takes any value, and converts it.
class Access {
 public:
  // With `has_masks`, one instruction moves any number of leading bytes.
  Access(RoutineBuilder& builder, DType type, bool has_masks, int stream_bytes = 0);

  Vec load(std::span<const Place> places);
  // `places` has the lanes of all `values` in turn; all but the last value are full.
  void store(std::span<const Place> places, std::span<const Vec> values);
  void store_zeros(Place first, std::int64_t count);
  // How many values one store can take.
  int packing() const { return code_.lane_bytes() == 4 && size_ < 4 ? 4 / size_ : 1; }

  // Each place starts `rows` neighbours, four at most; the vector of row r has the r-th of each.
  Vec load_row(std::span<const Place> places, int rows, int row);
  void store_rows(std::span<const Place> places, std::span<const Vec> rows);

  // The neighbours from `first` on, in the lanes where `mask` holds. Other lanes load zero, and their bytes
  // are not touched.
  Vec load_where(Place first, Vec mask);
  void store_where(Place first, Vec value, Vec mask);
  static bool can_mask(const VectorUnit& unit, DType type);

 private:
  Vec to_lanes(Vec stored) const;
  Vec to_stored(std::span<const Vec> lanes) const;
  Vec value_of(Vec lanes) const;
  Vec lanes_of(Vec value) const;
  template <class Load>
  Vec load_halves(std::span<const Place> places, Load load_half);
  template <class Store>
  void store_halves(std::span<const Place> places, Store store_half);

  Vec load_register(std::span<const Place> places);
  Vec load_windows(std::span<const Place> places, Place first, std::int64_t length);
  Vec gather(std::span<const Place> places);
  void store_registers(std::span<const Place> places, std::span<const Vec> lanes);
  void store_bytes(Vec stored, int position, Place place, int bytes);
  Places quad_rows(std::span<const Place> places, int member, int first_row, int rows) const;
  void store_quad_rows(std::span<const Place> places, int first_row, std::span<const Vec> rows);
  Vec leading_bytes(int count) const;

  RoutineBuilder& builder_;
  VectorCode& code_;
  DType type_;
  Type stored_;
  int size_;
  int lane_size_;  // As `size_` where the lanes are the stored elements, unconverted.
  int lanes_;      // Of one register.
  bool has_masks_;
  int stream_bytes_;  // 0 if stores do not stream.
};

}  // namespace eltjit::jit

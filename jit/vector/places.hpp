// Where the lanes of a vector lie in memory, and the cheapest way to move them. The planner asks too.
#pragma once

#include "jit/vector/code.hpp"

#include <array>
#include <span>

namespace eltjit::jit {

struct Place {
  int pointer;          // It goes into the memory instruction. Places under different ones are unrelated.
  std::int64_t offset;  // In elements.

  Place operator+(std::int64_t elements) const { return {pointer, offset + elements}; }
  bool operator==(const Place&) const = default;
};

// At most one for each byte of a vector.
class Places {
 public:
  Places() = default;
  // Neighbours.
  Places(Place first, std::int64_t count) {
    while (count_ < count) add(first + count_);
  }

  void add(Place place) { places_[count_++] = place; }
  int count() const { return count_; }
  Place operator[](int lane) const { return places_[lane]; }
  std::span<const Place> all() const { return {places_.data(), static_cast<std::size_t>(count_)}; }
  operator std::span<const Place>() const { return all(); }

 private:
  std::array<Place, 64> places_;  // NOLINT(*-member-init): only `count_` of them are ever read
  int count_ = 0;
};

// How many lanes from `lane` on lie `step` elements apart.
int run_from(std::span<const Place> places, int lane, int step = 1);
inline bool is_one_run(std::span<const Place> places, int step = 1) {
  return run_from(places, 0, step) == std::ssize(places);
}

// The most that one move can take at this byte of a register: a power of two, aligned, and a quad at most.
int piece_at(int position, int remaining);

// Offsets between which a tensor can be read: any two of its places, and whatever lies between them.
struct Readable {
  std::int64_t first = INT64_MAX;
  std::int64_t last = INT64_MIN;

  Readable with(std::span<const Place> places) const;
  std::int64_t length() const { return last - first + 1; }
};

// Stretches of one width that hold some places, which the bounds include.
class Windows {
 public:
  Windows(std::span<const Place> places, Readable bounds, std::int64_t widest);

  int count() const { return starts_.count(); }
  std::int64_t width() const { return width_; }
  Place start(int window) const { return starts_[window]; }
  // The first that holds a place.
  int of(Place place) const;

 private:
  Places starts_;
  std::int64_t width_;
};

struct Route {
  enum class Kind : std::uint8_t {
    broadcast,
    runs,          // Each run of neighbours is moved by itself, in pieces.
    windows,       // Of a vector each, with a permute for each.
    quad_windows,  // Each quad of a load takes its own, with a shuffle for each round of them.
  };

  Kind kind;
  double cost;  // In instructions.
};

// For elements of `size` bytes.
Route load_route(const VectorUnit& unit, int size, std::span<const Place> places, Readable bounds = {});
Route store_route(const VectorUnit& unit, int size, std::span<const Place> places);

}  // namespace eltjit::jit

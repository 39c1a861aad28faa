// Moving vectors to and from any places in a tensor, touching no byte outside it.
#pragma once

#include "jit/lower/routine.hpp"
#include "jit/plan/body.hpp"

#include <array>
#include <span>

namespace eltjit::jit {

// Where the lanes of a vector lie in a tensor, in elements.
class Places {
 public:
  void add(std::int64_t offset) { offsets_[count_++] = offset; }
  int count() const { return count_; }
  std::int64_t operator[](int lane) const { return offsets_[lane]; }
  std::span<const std::int64_t> all() const { return {offsets_.data(), static_cast<std::size_t>(count_)}; }
  // How many lanes from `lane` on are neighbours in memory.
  int run_from(int lane) const;

 private:
  std::array<std::int64_t, 64> offsets_;  // NOLINT(*-member-init): only `count_` of them are ever read
  int count_ = 0;
};

// One tensor's loads and stores. Lanes past the last place hold anything.
class Access {
 public:
  // `lane_bytes` is the body's. With `has_masks`, one instruction moves any number of leading bytes.
  Access(RoutineBuilder& builder, const Port& port, int lane_bytes, bool has_masks, int stream_bytes);

  Vec load(const Places& places);
  // `places` has the lanes of all `values` in turn; all but the last value are full.
  void store(const Places& places, std::span<const Vec> values);
  void store_zeros(std::int64_t offset, std::int64_t count);

  // Each place starts `rows` neighbours, four at most; the vector of row r has the r-th of each.
  Vec load_row(const Places& places, int rows, int row);
  void store_rows(const Places& places, std::span<const Vec> rows);

  // How many vectors one store can take.
  int packing() const { return lane_bytes_ / size_; }

 private:
  Vec convert(Vec stored) const;
  Vec load_windows(const Places& places, std::int64_t first, std::int64_t last);
  Vec gather(const Places& places);
  void scatter(const Places& places, Vec stored);
  void store_bytes(Vec stored, int position, std::int64_t offset, int bytes);
  Places quad_rows(const Places& places, int member, int rows) const;

  RoutineBuilder& builder_;
  Port port_;
  int size_;
  int lane_bytes_;
  int lanes_;
  bool has_masks_;
  int stream_bytes_;  // 0 if stores do not stream.
};

// Keeps the first `count` lanes of `lane_bytes` each, and zeroes the rest.
Vec keep_lanes(Vec value, int count, int lane_bytes);

}  // namespace eltjit::jit

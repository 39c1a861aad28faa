// A tile's use of accumulators: adding to their partial results, and reading those combined.
#pragma once

#include "jit/lower/geometry.hpp"

#include <span>
#include <vector>

namespace eltjit::jit {

class Partials {
 public:
  Partials(RoutineBuilder& builder, const Geometry& geometry) : builder_(builder), geometry_(geometry) {}

  // Vectors that go to the same partial results are combined in registers, until `store`.
  void add(const Port& port, std::span<const Slot> slots, std::span<const Vec> values);
  void store();

  Vec read(const Port& port, const Slot& slot) const;

 private:
  struct Pending {
    const Port* port = nullptr;
    Place place{};
    Vec value;
  };

  Place target_of(const Port& port, const Slot& slot) const;
  Vec load(const Port& port, std::span<const Place> places) const;
  Places neighbours(Place first, std::int64_t count) const;

  RoutineBuilder& builder_;
  const Geometry& geometry_;
  std::vector<Pending> pending_;
  std::vector<Place> started_;
};

}  // namespace eltjit::jit

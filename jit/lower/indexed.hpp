// A tile's accesses: loads, choices and stores that have borders or offsets.
#pragma once

#include "jit/lower/access.hpp"
#include "jit/lower/geometry.hpp"

namespace eltjit::jit {

class IndexedPorts {
 public:
  IndexedPorts(RoutineBuilder& builder, const Geometry& tile) : builder_(builder), tile_(tile) {}

  // `offsets` is null unless the port has them.
  Vec load(Access memory, const Port& port, const Slot& slot, Vec offsets) const;
  void store(Access memory, const Port& port, const Slot& slot, Vec value, Vec offsets) const;

  Vec choose(const Port& port, const Slot& slot, Vec inside, Vec outside) const;

 private:
  // Which of a slot's points are inside a port's borders.
  struct Inside {
    std::uint64_t lanes;  // Those that may be.
    bool is_all = true;
    bool is_uniform = true;  // All are, or none.
    Vec test{};              // If it takes one at run time.
  };

  Inside inside(const Port& port, const Slot& slot) const;
  Vec mask_of(const Inside& inside) const;
  bool is_uniform(TensorSet tensors) const;
  Places steer(const Port& port, const Slot& slot, const Inside& inside, Vec offsets, bool is_by_lanes) const;

  RoutineBuilder& builder_;
  const Geometry& tile_;
};

}  // namespace eltjit::jit

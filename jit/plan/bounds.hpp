// What one variant of a kernel knows of run-time extents. Other extents go to another variant.
#pragma once

#include "jit/plan/loops.hpp"
#include "jit/run_order.hpp"

#include <vector>

namespace eltjit::jit {

struct Bounds {
  std::vector<Guard> guards;  // Each on a product of unknowns.

  // Adds a guard that keeps a product of extents within `limit`, if that can be done and none bounds it yet.
  void add(Size points, std::int64_t limit);

  // `unbounded` where nothing is known.
  std::int64_t most(Size size) const;
  std::int64_t most(const Loop& loop) const { return std::min(loop.limit, most(loop.extent)); }
  // The points of a buffer on the stack. That needs constant strides, so `unbounded` if it cannot have them.
  std::int64_t most_on_stack(const Space& space, AxisSet axes) const;
  // What to tune for.
  std::int64_t typical(Size size) const;
};

}  // namespace eltjit::jit

// What a plan may assume of run-time extents, and what it may cost to make.
#pragma once

#include "jit/plan/loops.hpp"
#include "jit/schedule.hpp"

#include <cstdint>
#include <vector>

namespace eltjit::jit {

// A variant of a kernel takes rows of run-time length to be no longer than some number of points. Wherever
// its plan relies on that, it gets a guard, and other extents go to another variant.
class Assumptions {
 public:
  // With 0 it assumes nothing.
  explicit Assumptions(std::int64_t row_points) : row_points_(row_points) {}

  // Whether a product of extents is at most `limit`, or can be taken to be.
  bool fits(Size points, std::int64_t limit);
  // The same, for the points of a buffer on the stack, which needs constant strides.
  bool fits(const Space& space, AxisSet axes, std::int64_t limit);

  // `unbounded` where nothing is assumed.
  std::int64_t most(Size size) const;
  std::int64_t most(const Loop& loop) const { return std::min(loop.limit, most(loop.extent)); }
  // What to tune for.
  std::int64_t typical(Size size) const;

  const std::vector<Guard>& guards() const { return guards_; }

 private:
  std::int64_t row_points_;
  std::vector<Guard> guards_;  // Each on a product of unknowns.
};

// Generation must stay well under a second and 256 MiB. Its work is counted in instructions.
class Budget {
 public:
  // What planning and lowering a nest costs, beside its instructions.
  static constexpr std::int64_t nest = 100;

  // Throws Error, with the code `unsupported`, once all is spent.
  void spend(std::int64_t instructions);

 private:
  std::int64_t left_ = 1'000'000;
};

}  // namespace eltjit::jit

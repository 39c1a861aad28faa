// Indices that are affine in the axes of a space.
#pragma once

#include "core/ranges.hpp"
#include "jit/plan/tensors.hpp"

#include <optional>
#include <vector>

namespace eltjit::jit {

// offset + the sum of steps[axis] * the index on that axis.
struct Affine {
  static Affine along(int axis, std::int64_t step = 1, Size offset = 0);

  AxisSet axes() const;
  void add(const Affine& other, std::int64_t times = 1);

  // Over all the points of a space, if it has any.
  Size lowest(const Space& space) const;
  Size highest(const Space& space) const;

  bool operator==(const Affine&) const = default;

  core::Extents steps{};
  Size offset = 0;
};

// For each node, its form if it is an affine integer that is far from wrapping.
std::vector<std::optional<Affine>> affine_forms(const core::Problem& problem, const Space& space,
                                                std::span<const core::WholeRange> ranges);

}  // namespace eltjit::jit

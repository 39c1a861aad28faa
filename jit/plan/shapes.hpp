// The ways in which a nest's points can make vectors, and what each would cost.
#pragma once

#include "jit/plan/plan.hpp"

#include <optional>

namespace eltjit::jit {

// Loops are given by their positions in the nest.
struct Shape {
  static constexpr double never = 1e18;

  // Vectors run through the points of loops `first` to `last`. If those differ, `last` is the innermost.
  std::size_t first = 0;
  std::size_t last = 0;
  std::int64_t period = 1;  // In a fold: the indices of `first` after which the vectors start anew.
  // A loop that goes on through the cache lines of a scattered tensor. A tile takes several of its
  // indices.
  std::optional<std::size_t> across = std::nullopt;
  TensorSet transposed = 0;  // The tensors that are then best moved through transposes.
  double moves = 0;          // Instructions a vector, beyond those of dense tensors.
  double cost = never;       // Instructions a point.
};

// The cheapest, for sorted loops; none if no loop suits the accumulators. The buffers that are `movable`
// will be laid out to suit the choice.
std::optional<Shape> choose_shape(const Nest& nest, TensorSet movable, const Target& target);

}  // namespace eltjit::jit

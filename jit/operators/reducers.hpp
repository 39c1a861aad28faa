// How each reduction combines points. What it knows of some points is a tuple, such as the largest value and
// its position. Each lane has a tuple of its own, and tuples merge in any order.
#pragma once

#include "core/problem.hpp"
#include "jit/vector/lanes.hpp"

#include <span>
#include <utility>

namespace eltjit::jit {

// Over more points, a count, a position or an exponent may not fit the 32 bits of a tuple's part.
inline constexpr std::int64_t max_points_in_32_bits = 1 << 23;

// One vector of points.
struct Points {
  Vec value;
  Vec position{};  // For an argmax or argmin: an integer as wide as the value.
  Vec mask{};      // The lanes that have a point. Null if all do.
};

struct Reducer {
  // `blocked_axes` are those that any tensor has in blocks.
  Reducer(std::span<const core::Node> nodes, std::int32_t index, core::AxisSet blocked_axes = 0);

  // The tuple of no points. All its parts are held as `type`, whatever their bits mean.
  Tuple start(VectorCode& code) const;
  // With further points. `so_far` may be empty, and should have few points: a tile's.
  Tuple update(const Tuple& so_far, std::span<const Points> batch) const;
  Tuple merge(const Tuple& a, const Tuple& b) const;
  // By pairs, which rounds least. Overwrites the tuples.
  Tuple merge(std::span<Tuple> tuples) const;
  Vec finish(const Tuple& tuple) const;

  // Whether its rounding errors grow with each merge, so that a long one needs `flush`.
  bool needs_totals() const;
  // Merges `partial` into `total`. Returns the new total, and a partial that holds what that rounded away.
  std::pair<Tuple, Tuple> flush(const Tuple& total, const Tuple& partial) const;

  int parts() const;
  // Roughly the instructions for each vector, beyond the one of a sum.
  int update_cost() const;
  bool is_scan() const { return how >= core::Reduction::sum_up_to; }

  core::Reduction how;
  DType type;  // Of the points.
  bool is_loose;
  bool is_in_order;  // A lane meets its points by ascending position.
};

// The three results of moments are three nodes in a row, which share the tuple of the first.
inline std::int32_t owner_of_tuple(std::span<const core::Node> nodes, std::int32_t index) {
  const core::Reduction how = nodes[index].reduction();
  return index - (how == core::Reduction::deviations           ? 1
                  : how == core::Reduction::squared_deviations ? 2
                                                               : 0);
}

}  // namespace eltjit::jit

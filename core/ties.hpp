// The gradient of min and max, and of their reductions. Who takes a tie is known only at `compile`, so until
// then a share is one node: the operator on (x, y, gradient), with a payload that says whose share it is.
#pragma once

#include "core/problem.hpp"

#include <span>

namespace eltjit::core {

inline constexpr std::uint64_t share_of_x = std::uint64_t{1} << 24U;
inline constexpr std::uint64_t share_of_y = share_of_x << 1U;
// With the axes beside it. y is then the reduction of x over them.
inline constexpr std::uint64_t share_of_reduced = share_of_x << 2U;

// A part of `gradient`. All three values have one type.
Value tie_share(Op op, std::uint64_t whose, const Value& x, const Value& y, const Value& gradient);

inline bool is_tie_share(const Node& node) { return node.kind == Node::Kind::operation && node.payload != 0; }
inline bool is_reduction_share(const Node& node) {
  return is_tie_share(node) && (node.payload & share_of_reduced) != 0;
}

// A share, in ordinary operators.
Value settle(const Node& share, std::span<const Value, 3> operands, Ties ties, const Problem& space);

}  // namespace eltjit::core

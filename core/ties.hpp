// The gradient of min and max. Who takes a tie is known only at `compile`, so until then a share is one node:
// the operator on (x, y, gradient), with the side, counted from 1, as its payload.
#pragma once

#include "core/problem.hpp"

#include <span>

namespace eltjit::core {

// The part of `gradient` that goes to x (side 0) or y (side 1) of `op`.
Value tie_share(Op op, int side, const Value& x, const Value& y, const Value& gradient);

inline bool is_tie_share(const Node& node) { return node.kind == Node::Kind::operation && node.payload != 0; }

// A share, in ordinary operators.
Value settle(const Node& share, std::span<const Value, 3> operands, Ties ties);

}  // namespace eltjit::core

// The axes that a node names, and those along which it varies. A program's rank is known only once it is
// finished, so until then a payload also holds axes that count from the end.
#pragma once

#include "core/problem.hpp"

#include <span>
#include <string_view>

namespace eltjit::core {

inline constexpr std::uint64_t every_axis = std::uint64_t{Node::loose_bit} << 1U;

// The payload that names these axes. `user` is the function that errors name.
std::uint64_t payload_of(const Dims& axes, std::string_view user);

// One of a tensor's axes, from the start. Throws Error.
int axis_of(const Desc& desc, int axis, std::string_view user);

// The axes whose extent is not the constant 1.
AxisSet varying_axes(const Extents& dims);

// The axes that a node of a program names in this space, but for those of extent 1. Throws Error.
AxisSet named_axes(const Node& node, const Problem& space);

// Those along which a node of a program or of a problem varies, given earlier nodes that have theirs.
AxisSet varying_axes(const Node& node, std::span<const Node> earlier, const Problem& space);

// The product of these extents, as an s64 node.
Node extent_of(AxisSet axes, const Problem& space);

}  // namespace eltjit::core

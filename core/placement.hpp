// Broadcasting: where each tensor's axes lie in the iteration space.
#pragma once

#include "core/graph.hpp"

namespace eltjit::core {

// Throws Error for a space past the limit. A dynamic extent counts as 1.
void check_size(std::span<const std::int64_t> dims);

// A problem with its space and its tensors, but no nodes yet. Throws Error if they do not broadcast.
Problem place_tensors(const detail::Graph& graph);

}  // namespace eltjit::core

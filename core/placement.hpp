// Broadcasting: where each tensor's axes lie in the iteration space.
#pragma once

#include "core/graph.hpp"

namespace eltjit::core {

// Throws Error for a space past the limit. A dynamic extent counts as 1.
void check_size(std::span<const std::int64_t> dims);

// A problem with its space and its tensors, but no nodes yet. Throws Error if they do not broadcast.
// With `keeps_views`, a padded or windowed tensor has the dims of its view, and is no table.
Problem place_tensors(const detail::Graph& graph, bool keeps_views);

}  // namespace eltjit::core

// Broadcasting: where each tensor's axes lie in the iteration space.
#pragma once

#include "core/graph.hpp"

namespace eltjit::core {

// A problem with its space and its tensors, but no nodes yet. Throws Error if they do not broadcast.
Problem place_tensors(const detail::Graph& graph);

}  // namespace eltjit::core

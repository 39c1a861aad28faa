// A padded or windowed tensor is a table, at indices that are affine in those of the space.
#pragma once

#include "core/graph.hpp"

namespace eltjit::core {

bool has_windows(const detail::Graph& graph);

// The same program, with lookups for such inputs and a share for the gradient of one. Its tensors are only
// there for their order.
detail::Graph with_windows_as_tables(const detail::Graph& graph, const Problem& space);

}  // namespace eltjit::core

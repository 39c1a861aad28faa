// Computing on narrower lanes than a node's type, where the range of its values shows that no bit changes.
#pragma once

#include "core/problem.hpp"
#include "jit/vector/operations.hpp"

#include <optional>
#include <span>
#include <vector>

namespace eltjit::jit {

// For each node, the type that holds it; for a comparison, the type in which it compares.
using WorkingTypes = std::vector<Type>;

// Each node's own type, but s32 for an s64 that always fits, as most indices and what is made of them do.
WorkingTypes working_types(const core::Problem& problem);

struct StoredNode {
  std::int32_t node;
  DType type;
};

// If every needed node can be held in the one narrow type, beside booleans, that is read and stored: for
// copies, and on bytes for all that saturation cannot tell apart.
std::optional<WorkingTypes> stored_working_types(const core::Problem& problem,
                                                 const std::vector<bool>& needed,
                                                 std::span<const StoredNode> stored);

// A node's value, as loaded from anywhere, in its working type.
Vec hold_as(Vec value, const core::Node& node, Type type);
// `lower_node` in a working type, on operands in theirs.
Vec lower_node_as(VectorCode& code, const core::Node& node, Type type, std::array<Vec, 3> operands,
                  Accuracy accuracy);

}  // namespace eltjit::jit

// Each operator, written in vector primitives.
#pragma once

#include "core/problem.hpp"
#include "jit/vector/operations.hpp"

#include <array>

namespace eltjit::jit {

// A node of kind constant, operation, cast or random. An operation works in the type that its operands come
// in, which may be narrower than the node's: see jit/operators/narrowing.hpp. Operands past its arity are
// ignored.
Vec lower_node(VectorCode& code, const core::Node& node, const std::array<Vec, 3>& operands,
               Accuracy accuracy);

// As the operators: NaN wins, and -0 is below +0. `raw_min` and `raw_max` are quicker.
Vec minimum(Vec x, Vec y);
Vec maximum(Vec x, Vec y);

}  // namespace eltjit::jit

// Promotion: the type in which an operator works, and the casts that take its operands there.
#pragma once

#include "core/operators.hpp"

#include <span>

namespace eltjit::core {

// `known` applied to as many operands as it takes. Throws Error if their types make no sense for it.
Value apply(const Operator& known, std::span<const Value> operands);

}  // namespace eltjit::core

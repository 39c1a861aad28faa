// The operators that are approximated. docs/operators.md has their bounds.
#pragma once

#include "jit/vector/operations.hpp"

#include <eltjit/kernel.hpp>

namespace eltjit::jit::math {

// On f32 or f64. Those of one operand ignore y.
Vec apply(Op op, Vec x, Vec y, Accuracy accuracy);

}  // namespace eltjit::jit::math

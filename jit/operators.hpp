// Each operator, written in vector primitives.
#pragma once

#include <eltjit/kernel.hpp>

#include "jit/vector_code.hpp"

#include <array>

namespace eltjit::jit {

// Operands past the operator's arity are ignored.
Vec lower_operator(Op op, const std::array<Vec, 3>& operands, Accuracy accuracy);

}  // namespace eltjit::jit

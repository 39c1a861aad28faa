// Each type's load and store: between stored elements in a register's low bytes, and f32 lanes.
#pragma once

#include <eltjit/desc.hpp>

#include "jit/vector_code.hpp"

#include <span>

namespace eltjit::jit {

Vec widen(DType type, Vec stored);

// The stored elements of as many vectors as fit in one, in order. Rounds to nearest even, and saturates.
Vec narrow(DType type, std::span<const Vec> values, int vector_bytes);

}  // namespace eltjit::jit

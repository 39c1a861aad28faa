// Moving values from lane to lane.
#pragma once

#include "jit/vector_code.hpp"

#include <functional>
#include <span>

namespace eltjit::jit {

// The first `count` lanes, and `filler` in the rest. Without one, zeros.
Vec keep_lanes(Vec value, int count, Vec filler = {});

// Lane i is all the lanes of rows[i] combined, for up to as many rows as there are lanes. The order of
// combining is the same for any number of rows. A single row fills every lane.
Vec fold_lanes(std::span<const Vec> rows, const std::function<Vec(Vec, Vec)>& combine);

// The rest take single registers.

// Lane i is lane from[i] of `value`, whose lanes have 4 or 8 bytes.
Vec permute_lanes(Vec value, std::span<const int> from);

// For a register in which each quad holds a piece of every one of `sources` vectors: those vectors in turn.
Vec in_order(Vec packed, int sources);

// Transposes the squares that the quads of as many vectors as a quad has lanes make.
void transpose_quads(std::span<Vec> vectors);

}  // namespace eltjit::jit

// One tile of a nest, as straight-line vector code.
#pragma once

#include "jit/lower/partials.hpp"

namespace eltjit::jit {

void lower_tile(RoutineBuilder& builder, const TileShape& shape, Partials& partials);

// Whether the nest's tiles can have `live_columns`.
bool can_mask_columns(const Nest& nest, const VectorUnit& unit);

}  // namespace eltjit::jit

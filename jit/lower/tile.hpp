// One tile of a nest, as straight-line vector code.
#pragma once

#include "jit/lower/routine.hpp"
#include "jit/plan/plan.hpp"

#include <span>

namespace eltjit::jit {

struct TileContext {
  const core::Problem& problem;
  Isa isa;
};

// `extents` has the tile's size along each of the nest's loops. `start` is in elements.
void lower_tile(RoutineBuilder& builder, const TileContext& context, const Nest& nest,
                std::span<const std::int64_t> extents, const PerTensor& start);

}  // namespace eltjit::jit

// The shape of a nest's tile: which loop fills the vectors, and how far each loop is unrolled.
#pragma once

#include "jit/plan/plan.hpp"

namespace eltjit::jit {

// Moves the loop that fills the vectors innermost, and sets `tiling`. The loops must be sorted. The buffers
// that are `movable` will be laid out to suit the choice; it suits any other accumulator.
void choose_vector_loop(Nest& nest, TensorSet movable, const Target& target);

// Chooses the vector loop, the steps and `interleave`. If an `alternative` body is cheaper, the nest gets
// that.
void choose_tile(Nest& nest, std::shared_ptr<const Body> alternative, const Target& target);

// A nest with its tile chosen, for a body without accumulators.
Nest make_nest(Box box, std::shared_ptr<const Body> body, int lead, const Target& target);

}  // namespace eltjit::jit

// The shape of a nest's tile: which loop fills the vectors, and how far each loop is unrolled.
#pragma once

#include "jit/plan/plan.hpp"

namespace eltjit::jit {

// The tensor whose order in memory the loops follow: the body's largest, and an output if one is as large.
int lead_tensor(const Body& body, const core::Problem& problem);

// Moves the loop that fills the vectors innermost, and sets `tiling`. The loops must be sorted.
void choose_vector_loop(Nest& nest, int lead, const Target& target);

// Sets the steps and `interleave` around the chosen vector loop, and may turn `rows` into `transposed`.
void unroll(Nest& nest, const Target& target);

// All of the above, for a box and a body that is free to take any order.
Nest make_nest(Box box, std::shared_ptr<const Body> body, int lead, const Target& target);

}  // namespace eltjit::jit

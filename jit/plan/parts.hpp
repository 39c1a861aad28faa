// Cuts a problem with tables into parts, each of which the planner takes as an ordinary problem.
//
// - Small windows are unrolled, so that their reductions are plain arithmetic.
// - The gradient of such windows is turned round: each element gathers from the windows that hold it.
// - Any other scatter is cleared by one part, and then gets each share from another.
// - Both read what they cannot work out point by point from temporaries, which an earlier part has stored.
#pragma once

#include "jit/limits.hpp"
#include "jit/plan/indexed.hpp"

#include <vector>

namespace eltjit::jit {

struct Parts {
  std::vector<Part> in_order;
  Size temporary_bytes = 0;  // They come first in the workspace.
};

// Throws DoesNotFit.
Parts split_into_parts(const core::Problem& problem, Unknowns* unknowns, const Room& room);

}  // namespace eltjit::jit

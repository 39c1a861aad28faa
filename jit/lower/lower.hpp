// From a pass of the plan to a routine.
#pragma once

#include "jit/lower/routine.hpp"
#include "jit/plan/plan.hpp"

namespace eltjit::jit {

// If the pass is shared, the routine does only the steps that it is given.
Routine lower(const Pass& pass, const Target& target, bool hoists, Budget& budget);

}  // namespace eltjit::jit

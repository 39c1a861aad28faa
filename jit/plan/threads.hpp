// How many threads a pass is worth, and which loops they divide.
#pragma once

#include "jit/plan/plan.hpp"

namespace eltjit::jit {

// The pass has `points`, and moves `bytes`. Threads never divide a reduction or a chunk of one, so its bits
// do not depend on them.
void plan_threads(Pass& pass, Size points, double bytes, const Target& target);

}  // namespace eltjit::jit

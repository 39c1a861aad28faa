// How many threads a pass is worth, and which loops they divide.
#pragma once

#include "jit/plan/schedule.hpp"

namespace eltjit::jit {

double tasks_worth(const Context& context, const PassSchedule& pass);

// Threads never divide a reduction or a chunk of one, so its bits do not depend on them.
void share_loops(Pass& pass, Size points, double tasks);

}  // namespace eltjit::jit

// What depends on a pass's size against the machine's: threads, streaming stores and prefetches.
#pragma once

#include "jit/plan/plan.hpp"

namespace eltjit::jit {

void plan_traffic(Pass& pass, const core::Problem& problem, const Target& target);

}  // namespace eltjit::jit

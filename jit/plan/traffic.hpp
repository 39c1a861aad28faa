// What depends on a pass's size against the machine's: threads, streaming stores and prefetches.
#pragma once

#include "jit/plan/plan.hpp"

namespace eltjit::jit {

bool outgrows_caches(const core::Problem& problem, TensorSet tensors, const Target& target);

void plan_traffic(Pass& pass, const core::Problem& problem, const Target& target);

}  // namespace eltjit::jit

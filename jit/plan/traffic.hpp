// What depends on where a pass's tensors lie: streams, prefetches and streaming stores. None of it changes
// the order in which a reduction combines its points.
#pragma once

#include "jit/plan/schedule.hpp"

namespace eltjit::jit {

// `if_unknown` is the distance where the size comes at run time.
void choose_traffic(const Context& context, PassSchedule& pass, Distance if_unknown);

void add_traffic(Pass& pass, const PassSchedule& schedule, const Target& target);

}  // namespace eltjit::jit

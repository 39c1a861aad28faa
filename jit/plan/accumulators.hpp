// What keeps accumulators right. Partial results start without points. In a long floating sum they are
// flushed into totals before their error can grow, and keep what the flush rounded away.
#pragma once

#include "jit/plan/schedule.hpp"

#include <vector>

namespace eltjit::jit {

// Both complete `steps`, which fill and read the accumulators of a block, or else those that outlast it.
void add_flushes(std::vector<Step>& steps, const PassSchedule& pass, std::span<const Placement> placements,
                 bool of_block, const Context& context);
void add_starts(std::vector<Step>& steps, const PassSchedule& pass, std::span<const Placement> placements,
                bool of_block, const Context& context);

}  // namespace eltjit::jit

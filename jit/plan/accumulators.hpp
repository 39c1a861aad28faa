// The arithmetic of reductions. Points are combined into partial results on the stack. In a long floating sum
// those are flushed into running totals before their error can grow, and keep what the flush rounded away.
#pragma once

#include "jit/plan/phases.hpp"
#include "jit/plan/plan.hpp"

#include <vector>

namespace eltjit::jit {

// Additions to a partial sum between flushes. With those inside a tile, across lanes and across chunks, and
// all of it again for a late axis, an element passes through fewer than 160 roundings of 2^-24. That is
// within the contract's 1e-5.
inline constexpr std::int64_t max_sum_depth = 64;

// Completes `steps`, which fill and read the first `elements` of each layer of an accumulator: adds what
// clears and flushes it, and tells its readers whether it has totals.
void tend_accumulator(std::vector<Step>& steps, const Buffer& buffer, std::int64_t elements,
                      Context& context);

}  // namespace eltjit::jit

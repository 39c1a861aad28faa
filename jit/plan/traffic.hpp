// What depends on where a pass's tensors lie: streams, prefetches and streaming stores. None of it changes
// the order in which a reduction combines its points.
#pragma once

#include "jit/plan/plan.hpp"

namespace eltjit::jit {

enum class Distance : std::uint8_t { l2, last_cache, memory };

// A guess, where extents come at run time.
double bytes_of(const Pass& pass, const Space& space);

Distance distance_of(double bytes, const Target& target);

void plan_traffic(Pass& pass, const Space& space, Distance distance, const Target& target);

}  // namespace eltjit::jit

// Counter-based random numbers.
#pragma once

#include "jit/vector/operations.hpp"

namespace eltjit::jit {

// An f32 in [0, 1): the top 24 bits of the first word of Threefry-2x32 with 20 rounds (Salmon et al.,
// "Parallel random numbers: as easy as 1, 2, 3"). The seed is the key and the position the counter, low
// words first. Each is an s64, or an s32 that stands for one.
Vec uniform(Vec seed, Vec position);

}  // namespace eltjit::jit

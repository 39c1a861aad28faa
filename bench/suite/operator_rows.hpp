// What the rows of single operators share.
#pragma once

#include "bench/suite/workload.hpp"

namespace eltjit::bench {

// x op an nc tensor, with the targets of f32 arithmetic against the limit.
Workload per_channel(const std::string& prefix, Op op, const Dims& dims, const std::string& layout);

}  // namespace eltjit::bench

// Elementwise chains of real models.
#pragma once

#include "bench/suite/workload.hpp"

namespace eltjit::bench {

// Each forward and, where a model trains through it, backward. Names start with "chains/".
std::vector<Workload> chains();

}  // namespace eltjit::bench

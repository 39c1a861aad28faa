// Regions with data on the stack. The axes divide into the kept ones, along which staged values and sums
// vary, and the rest. The stack holds a bounded piece of the kept axes, and for each such piece a region
//   stages its values, clears its partial sums, sweeps the other axes, and finishes its sums.
#pragma once

#include "jit/plan/plan.hpp"
#include "jit/plan/summation.hpp"

#include <vector>

namespace eltjit::jit {

struct Sweep {
  AxisSet kept = 0;
  std::vector<Binding> staged;
  std::vector<Binding> sums;
  std::vector<Binding> outputs;
  Chunks chunks;
};

// May lower the count of chunks to what the summed axes allow.
void add_regions(Pass& pass, const core::Problem& problem, Sweep& sweep, const Target& target);

}  // namespace eltjit::jit

// A random valid program, from a seed.
#pragma once

#include "tools/soak/random.hpp"

#include <eltjit/kernel.hpp>

#include <vector>

namespace eltjit::soak {

// What to draw from.
struct Scope {
  std::int64_t most_elements = 1 << 20;
  // Of the graphs, those that keep more values alive than there are registers.
  int crowded_percent = 2;
};

struct Case {
  Program program;
  Options options;
  std::vector<Desc> inputs;
  std::vector<Desc> outputs;  // And sums.
  bool may_fall_back = false;
};

Case random_case(Random& random, const Scope& scope);

}  // namespace eltjit::soak

// The schedules that lie one step from the one that the rules choose.
#pragma once

#include <eltjit/kernel.hpp>

#include <string>
#include <vector>

namespace eltjit::cli {

struct Neighbour {
  std::string step;  // In words.
  Kernel kernel;
};

// Those whose code differs from `chosen`'s, and from each other's.
std::vector<Neighbour> neighbours_of(const Kernel& chosen, const Program& program, const Options& options);

}  // namespace eltjit::cli

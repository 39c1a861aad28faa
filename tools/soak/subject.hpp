// A kernel under test, and the ways to run it.
#pragma once

#include "core/problem.hpp"
#include "tools/soak/random_case.hpp"

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace eltjit::soak {

struct Subject {
  struct Entry {
    std::string name;
    std::function<void(std::span<void* const>)> run;
  };

  std::vector<Entry> entries;  // All must give the same bits.
  std::function<std::string()> explain;
};

// Through the public interface. Throws Error if the backend refuses the case.
Subject compiled(Random& random, const Case& made, Backend backend);

// Straight from the generator, for caches so small that small tensors get streaming stores and passes.
Subject generated(Random& random, const core::Problem& problem, Backend backend);

}  // namespace eltjit::soak

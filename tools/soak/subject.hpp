// The kernels under test for one case, and the ways to run them.
#pragma once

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
    std::function<std::string()> explain;
    std::size_t tensors = SIZE_MAX;  // It leaves any further ones alone.
  };

  std::vector<Entry> entries;  // All must give the same bits.
  bool has_passes = false;
};

// Generated code is made for this machine or for others, with any row of the tuning table, and with
// caches so small that small tensors get streams, streaming stores and passes. Throws Error if the backend
// refuses.
Subject subject_of(Random& random, const Case& made, Backend backend);

}  // namespace eltjit::soak

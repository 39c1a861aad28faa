// A random valid program, from a seed.
#pragma once

#include "tools/soak/random.hpp"
#include "tools/soak/scope.hpp"

#include <eltjit/kernel.hpp>

#include <cstdint>
#include <optional>
#include <vector>

namespace eltjit::soak {

struct Case {
  Program program;
  std::optional<Program> without_saving;  // If `program` is its derivative's forward one.
  Options options;
  std::vector<Desc> inputs;
  std::vector<Desc> outputs;          // And sums.
  std::vector<std::int64_t> extents;  // What each dynamic(k) stands for.
  bool is_for_two_machines = false;
  bool may_fall_back = false;
};

Case random_case(Random& random, const Scope& scope);

}  // namespace eltjit::soak

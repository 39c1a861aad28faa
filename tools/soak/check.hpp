// The differential test: one random problem on one backend, against the scalar backend.
#pragma once

#include "tools/soak/random_case.hpp"

#include <functional>
#include <string>

namespace eltjit::soak {

struct Outcome {
  std::string fault = {};        // Empty if all is well.
  std::string explanation = {};  // Of the problem and its code, beside a fault.
  bool was_refused = false;  // As it may be for blocks that do not divide each other, or a slice inside one.
  bool had_passes = false;
};

// Given the explanation before anything runs, in case that crashes.
using Preview = std::function<void(const std::string&)>;

// The seed and the scope settle everything. For one thread at a time.
Outcome check(std::uint64_t seed, Backend backend, const Scope& scope = {}, const Preview& preview = {});

}  // namespace eltjit::soak

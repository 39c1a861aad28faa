// What `run` makes sure of before a kernel writes: a program's requirements, and that its indices are inside.
// They make a problem of their own, so the kernel itself never has to stop half way.
#pragma once

#include "core/graph.hpp"

#include <functional>
#include <string>
#include <vector>

namespace eltjit::core {

struct Checks {
  struct Check {
    std::int32_t holds;  // A node of `problem`.
    std::string message{};
    // For an index, in place of a message.
    std::int32_t index = -1;
    int tensor = 0;
    int axis = 0;
  };

  // Its arguments are the inputs, then one s64, then any run-time values. It writes the number of the first
  // check that fails anywhere, or else their count.
  Problem problem;
  std::vector<Check> checks;

  // The error's message. `find` runs a problem with the arguments of `problem`, and returns what that writes.
  std::string message_of(const Problem& checked, std::size_t failed, const std::int64_t* values,
                         const std::function<std::int64_t(const Problem&)>& find) const;
};

// Null if nothing can fail. The problem has its tensors' values and the nodes of the conditions.
std::shared_ptr<const Checks> checks_of(const Problem& problem, std::span<const Required> required);

}  // namespace eltjit::core

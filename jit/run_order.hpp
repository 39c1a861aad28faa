// How a kernel's job is run pass by pass, on threads or with a workspace that the caller provides.
#pragma once

#include "jit/size.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace eltjit::jit {

// A pass is cut at any of these many equal steps, whatever its size.
inline constexpr int pass_steps = 4096;

// Does steps [begin, end) of a pass. Ranges that do not overlap may run at once, in any order. The arguments
// are the kernel's, and then the workspace if its size is not 0.
using PassEntry = void (*)(void* const* arguments, std::int64_t begin, std::int64_t end);

// How many tasks a pass is worth. Here and below, `extents` is read only if the problem has run-time extents.
struct Tasks {
  Size points = 0;
  double per_point = 0;
  Size pieces = 1;  // Into which its loops can be cut.

  int count(const std::int64_t* extents) const {
    const double worthwhile = per_point * static_cast<double>(points.evaluate(extents));
    if (worthwhile < 2) return 1;
    const auto most = static_cast<std::int64_t>(std::min<double>(worthwhile, pass_steps));
    return static_cast<int>(std::clamp<std::int64_t>(pieces.evaluate(extents), 1, most));
  }
};

struct Guard {
  Size size;
  std::int64_t most;
};

inline bool all_hold(const std::vector<Guard>& guards, const std::int64_t* extents) {
  return std::ranges::all_of(guards, [&](const Guard& it) { return it.size.evaluate(extents) <= it.most; });
}

struct RunOrder {
  struct Pass {
    std::size_t entry = 0;  // A PassEntry.
    Tasks tasks;
  };

  struct Variant {
    std::vector<Guard> guards;
    std::vector<Pass> passes;  // To be run in order.
    Size workspace_bytes = 0;  // Memory that the passes share. It needs no alignment and no contents.
  };

  // Empty where the whole-job entries do as well. The last has no guards.
  std::vector<Variant> variants;
  bool outgrows_stack = false;  // A workspace may be too large for the stack.
  std::shared_ptr<const Unknowns> unknowns;

  const Variant& choose(const std::int64_t* extents) const {
    return *std::ranges::find_if(variants, [&](const Variant& it) { return all_hold(it.guards, extents); });
  }
};

}  // namespace eltjit::jit

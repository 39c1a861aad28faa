// Stages: what each pass computes. A pass walks its `outer` axes in blocks, and does all its phases on one
// block while that is in the cache. So a reduction that keeps those axes is local: later phases can use it.
// One that reduces them is carried from block to block, and only a later pass can use it.
#pragma once

#include "jit/plan/context.hpp"

#include <vector>

namespace eltjit::jit {

struct Stage {
  AxisSet outer = 0;
  AxisSet domain = 0;                 // All the axes that it walks.
  std::vector<std::int32_t> local{};  // Reductions; or else one scan.
  std::vector<std::int32_t> carried{};
  std::vector<std::int32_t> combined{};  // The stage before carried these, and this one merges their chunks.
  std::vector<int> outputs{};            // Tensors.
  std::vector<std::int32_t> saved{};     // Barriers that it leaves in the workspace for later stages,
  std::vector<std::int32_t> freed{};     // and those of earlier stages that no later one reads.
  std::vector<int> depths{};             // For each node: how many local reductions it waits for in turn.
  bool has_later_sweep = false;          // It reads each block more than once.
  std::int64_t block_points = 1;         // Of the outer axes, if the stack has room.
  std::int64_t chunks = 1;               // Into which threads may cut the carried reductions, at most.

  int depth_of(std::int32_t node) const { return depths.empty() ? 0 : depths[node]; }
};

// In the order in which they run.
std::vector<Stage> choose_stages(const Context& context);

}  // namespace eltjit::jit

// Stages: what each pass computes. A pass walks its `outer` axes in blocks, and does all its phases on one
// block while that is in the cache. So a reduction that keeps those axes is local: later phases can use it.
// One that reduces them is carried from block to block, and only a later pass can use it.
#pragma once

#include "jit/plan/dataflow.hpp"

#include <optional>
#include <vector>

namespace eltjit::jit {

struct Stage {
  AxisSet outer = 0;
  AxisSet domain = 0;  // All the axes that it walks.
  std::vector<std::int32_t> local{};
  std::vector<std::int32_t> carried{};
  std::vector<int> outputs{};         // Tensors.
  std::vector<std::int32_t> saved{};  // Reductions that it leaves in the workspace for later stages.
  int sweeps = 1;                     // Over each block.
  std::int64_t chunks = 1;            // Into which threads may cut the carried reductions, at most.
};

// Gives the stages in order. One that has carried reductions is followed by one that combines their chunks.
class Stages {
 public:
  explicit Stages(Context& context);

  std::optional<Stage> next();

 private:
  std::int32_t choose_seed() const;
  Stage around(std::int32_t seed);
  Stage admit(std::int32_t seed, AxisSet outer);
  void admit_outputs(Stage& stage, const std::vector<bool>& is_blocked, bool may_grow) const;
  std::int64_t count_chunks(const Stage& stage);
  Stage combining_stage() const;
  std::optional<Stage> plain_stage() const;
  std::vector<bool> blocked_nodes() const;
  void finish(Stage& stage, std::span<const std::int32_t> completed);

  Context& context_;
  const std::vector<core::Node>& nodes_;
  std::vector<bool> is_pending_;  // Of reductions.
  TensorSet unwritten_ = 0;
  std::vector<std::int32_t> in_chunks_;
};

}  // namespace eltjit::jit

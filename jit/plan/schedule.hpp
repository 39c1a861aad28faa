// A schedule: all that is decided about a kernel's passes, before any of their nests is built.
#pragma once

#include "jit/plan/blocks.hpp"
#include "jit/plan/layout.hpp"
#include "jit/plan/phases.hpp"
#include "jit/plan/plan.hpp"

#include <vector>

namespace eltjit::jit {

// How one scratch buffer lies.
struct Placement {
  Layout layout;
  Accumulator accumulator;
};

// Blocks of one shape. Their boxes have the strides of the scratch buffers too.
struct BlockSchedule : Blocks {
  std::vector<Placement> placements;  // For each buffer.
};

struct ChunkSchedule {
  Loop loop;  // From chunk to chunk.
  std::vector<BlockSchedule> blocks;
};

struct PassSchedule {
  Stage stage;
  Phases phases;
  int lead = 0;                         // The tensor whose order in memory the loops follow.
  std::vector<ChunkSchedule> chunks{};  // Just one, of one trip, unless it carries reductions.
  std::vector<Placement> placements{};  // Of the buffers that outlast a block.
  std::int64_t scratch_bytes = 0;
  double bytes = 0;                  // That it moves; a guess, where extents come at run time.
  TensorSet large = 0;               // The tensors that make it that large,
  Distance distance = Distance::l2;  // and where they lie.
  TensorSet read_before = 0;         // Arguments that an earlier pass has read.
  double tasks = 0;                  // How many it is worth.

  bool is_in_block(AxisSet axes) const { return is_within(stage.outer, axes); }
  bool is_in_block(const Buffer& buffer) const { return is_in_block(phases.tensors[buffer.tensor].axes); }
  bool has_buffers_in_blocks() const {
    return std::ranges::any_of(phases.buffers, [&](const Buffer& it) { return is_in_block(it); });
  }
};

struct Schedule {
  std::vector<PassSchedule> passes;
  Size workspace_bytes = 0;
};

// `distance` is that of the passes whose size comes at run time.
Schedule choose_schedule(const Context& context, Distance distance);

Pass build_pass(const Context& context, const PassSchedule& schedule);

// A phase's nests within one block, before their tiles are chosen. `tensors` lie as `placements` say.
std::vector<Nest> nests_of(const Context& context, const PassSchedule& pass, std::span<const Tensor> tensors,
                           const Phase& phase, const Box& block, std::span<const Placement> placements);

}  // namespace eltjit::jit

// Phases: the sweeps of a stage, and the scratch buffers through which they talk.
//
// A phase computes the values of one depth over one set of axes. What varies along fewer axes, such as a
// row's mean or a channel's sigmoid, comes from a phase of its own, and so does a costly value that an
// earlier sweep had at hand.
#pragma once

#include "jit/plan/body.hpp"
#include "jit/plan/workspace.hpp"

#include <memory>
#include <vector>

namespace eltjit::jit {

struct Phase {
  int depth = 0;
  AxisSet axes = 0;
  std::vector<Binding> wanted{};
  std::shared_ptr<const Body> body{};
  std::shared_ptr<const Body> narrow_body{};  // The same on more lanes, if that can be done.
};

// A scratch tensor. A value takes one layer; a reduction one for each part, and as many again for totals.
struct Buffer {
  enum class Use : std::uint8_t {
    staged,       // Values with fewer axes than their users.
    kept,         // Values of a whole sweep.
    accumulator,  // Partial results.
  };

  Use use = Use::staged;
  int tensor = 0;
  int depth = 0;
  AxisSet swept = 0;  // By the phase that adds to an accumulator.
  std::vector<Binding> values{};
  int flat = 0;  // For an accumulator: another tensor for the same bytes, which no sweep's loop moves.
};

struct Phases {
  std::vector<Tensor> tensors;
  TensorSet lasting = 0;  // Those in use that are not scratch.
  std::vector<Buffer> buffers;
  std::vector<Phase> in_order;
  std::vector<Phase> chunk_endings;  // Each stores one buffer of carried reductions.
};

// `chunks` is how many the stage before has left.
Phases choose_phases(const Context& context, const Stage& stage, const Workspace& workspace, int chunks);

// What the carried reductions leave of the stack for the kept values of a block.
std::int64_t room_for_kept(const Context& context, const Stage& stage);

}  // namespace eltjit::jit

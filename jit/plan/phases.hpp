// Phases: the sweeps of a stage, and the scratch buffers through which they talk.
//
// A value's depth counts the stage's own reductions that it waits for. A phase computes the values of one
// depth over one set of axes. What varies along fewer axes, such as a row's mean or a channel's sigmoid,
// comes from a phase of its own, and so does a costly value that an earlier sweep had at hand.
#pragma once

#include "jit/plan/body.hpp"
#include "jit/plan/stages.hpp"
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

// A scratch tensor, with a layer for each value or two for each reduction.
struct Buffer {
  enum class Use : std::uint8_t {
    staged,       // Values with fewer axes than their users.
    kept,         // Values of a whole sweep.
    accumulator,  // Partial results.
  };

  Use use = Use::staged;
  int tensor = 0;
  int depth = 0;
  AxisSet swept = 0;                  // By the phase that adds to an accumulator.
  std::vector<std::int32_t> nodes{};  // By layer.
  int whole = 0;  // For an accumulator: another tensor for the same bytes, which no sweep's loop moves.
};

struct Phases {
  std::vector<Tensor> tensors;
  TensorSet lasting = 0;  // Those in use that are not scratch.
  std::vector<Buffer> buffers;
  std::vector<Phase> in_order;
  std::vector<Phase> chunk_endings;  // Each stores one buffer of carried reductions.
};

// Records the stage's saved and carried reductions in the workspace. `kept_bytes` is the room for kept values
// at one point of the outer axes.
Phases make_phases(Context& context, const Stage& stage, Workspace& workspace, std::int64_t kept_bytes);

}  // namespace eltjit::jit

// Cuts a stage's outer axes: into chunks for threads, and into blocks whose buffers fit the stack.
#pragma once

#include "jit/plan/stages.hpp"

#include <vector>

namespace eltjit::jit {

// `box` is one block, and `loops` go from block to block.
struct Blocks {
  std::vector<Loop> loops;
  Box box;
};

// What decides a block's size.
struct Appetite {
  int lead = 0;
  std::vector<Loop> inner_loops{};  // Those of the other axes.
  std::int64_t inner_points = 1;
  std::int64_t wanted_points = Tuning::block_points;
  std::int64_t room = unbounded;  // The most outer points that the stack holds.
  bool has_later_sweep = false;
  std::int64_t streams = 1;  // Long rows that one sweep would like to take in turn.
};

Appetite appetite_of(const Context& context, const Stage& stage, std::span<const Tensor> tensors,
                     TensorSet among);

// Appends the blocks that cover `box`.
void cut_into_blocks(Box box, const Appetite& appetite, std::vector<Blocks>& all);

// About what most of a stage's blocks are like, before its phases are known.
Blocks foresee_blocks(const Context& context, const Stage& stage);

struct Chunks {
  Loop loop;               // From chunk to chunk. It has one trip for the rest.
  std::vector<Box> boxes;  // One chunk.
};

// Up to `count` equal chunks of the first box, and then perhaps one of all the rest.
std::vector<Chunks> cut_into_chunks(std::vector<Box> boxes, std::int64_t count, int lead);

}  // namespace eltjit::jit

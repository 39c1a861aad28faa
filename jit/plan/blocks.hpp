// Cuts a stage's outer axes: into chunks for threads, and into blocks whose buffers fit the stack.
#pragma once

#include "jit/plan/stages.hpp"

#include <vector>

namespace eltjit::jit {

// How many points of the outer axes a block should have.
std::int64_t choose_block_points(const Context& context, const Stage& stage);

// `box` is one block, and `loops` go from block to block.
struct Blocks {
  std::vector<Loop> loops;
  Box box;
};

struct BlockSize {
  std::int64_t wanted;
  std::int64_t most;   // That the stack has room for. If that is `unbounded`, the box is one block.
  bool has_long_rows;  // Each outer point is a run of its own in memory.
};

// Appends the blocks that cover `box`.
void cut_into_blocks(Box box, const BlockSize& size, std::vector<Blocks>& all);

struct Chunks {
  Loop loop;               // From chunk to chunk. It has one trip for the rest.
  std::vector<Box> boxes;  // One chunk.
};

// Up to `count` equal chunks of the first box, and then perhaps one of all the rest.
std::vector<Chunks> cut_into_chunks(std::vector<Box> boxes, std::int64_t count, int lead);

}  // namespace eltjit::jit

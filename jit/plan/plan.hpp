// The plan: which loops run which bodies. Plain data, made without generating any code.
#pragma once

#include "core/problem.hpp"
#include "jit/generate.hpp"
#include "jit/plan/body.hpp"
#include "jit/plan/loops.hpp"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace eltjit::jit {

// How the points of a tile make vectors. A row is the tile's part of the innermost loop.
enum class Tiling : std::uint8_t {
  rows,        // Each row is cut into vectors.
  folded,      // Vectors run on from one row into the next.
  transposed,  // As `rows`; tensors that are dense across rows go through 4x4 transposes.
};

// Each tile asks for the lines that lie so far past its own, or else only for the first of the next page.
struct Prefetch {
  Port port;
  std::optional<std::int64_t> bytes_ahead;
};

// Loops around a tile: the points of one step of every loop, unrolled.
struct Nest : Box {
  std::shared_ptr<const Body> body;
  Tiling tiling = Tiling::rows;
  int interleave = 1;           // Vectors whose instructions alternate.
  std::int64_t sum_period = 1;  // Consecutive points add to so many partial sums in turn.
  bool is_in_memory = false;    // Its tensors have outgrown the caches.
  bool starts_sums = false;     // Each partial sum is all in one tile, so none needs clearing.
  TensorSet zeroed = 0;         // Outputs whose padding the tile writes, by its vectors or after them.
  TensorSet unmasked = 0;       // Inputs whose tails are loaded in exact pieces on every ISA.
  TensorSet streamed = 0;       // Outputs that may bypass the caches,
  int stream_bytes = 0;         // in aligned pieces of up to this size.
  std::vector<Prefetch> prefetches{};

  // Tensors whose padding the tile's vectors run into: they may read it, and write it as zeros.
  TensorSet padded() const { return tiling != Tiling::folded ? loops.back().padded : 0; }
};

// Nests that run in turn inside common loops, and talk through the stack.
struct Region {
  std::vector<Loop> loops;
  std::vector<Nest> nests;
  std::optional<Nest> flush;  // Run by loops with a `flush_period`.
};

// One sweep over the space. Its regions are independent.
struct Pass {
  std::vector<Region> regions;
  std::int64_t staged_bytes = 0;
  std::int64_t sums_bytes = 0;
  int worthwhile_tasks = 1;  // As many as its work would pay for,
  int max_tasks = 1;         // and as many of those as its loops allow.
  TensorSet streamed = 0;
};

struct Plan {
  std::vector<Pass> passes;
  bool threaded = false;
  // If a sum is cut into chunks: the problem, with their workspace as a further tensor.
  std::optional<core::Problem> with_workspace;
  std::int64_t workspace_bytes = 0;
};

// Throws Error for blocks that do not divide each other.
Plan make_plan(const core::Problem& problem, const Target& target);

std::string describe(const Plan& plan, const Target& target);

}  // namespace eltjit::jit

// The plan: which loops run which bodies. Plain data, built from a schedule without generating any code.
#pragma once

#include "core/problem.hpp"
#include "jit/plan/body.hpp"
#include "jit/plan/loops.hpp"
#include "jit/run_order.hpp"
#include "jit/target.hpp"

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace eltjit::jit {

// How the points of a tile make vectors. A row is the tile's part of the innermost loop.
enum class Tiling : std::uint8_t {
  rows,        // Each row is cut into vectors.
  folded,      // Vectors run on from one row into the next.
  transposed,  // As either, at several indices of a loop along which other tensors are dense.
};

// Each tile asks for the lines that lie so far past its own, or else only for the first of the next page.
struct Prefetch {
  int tensor = 0;
  std::optional<Size> bytes_ahead;
};

// How the partial results of reductions lie in each layer of a scratch tensor.
struct Accumulator {
  int tensor = 0;
  std::int64_t spread = 1;   // Partial results for each element of a reduction,
  std::int64_t spacing = 1;  // and how far apart they are.
  bool has_totals = false;
  bool starts_in_nest = false;  // Its one nest stores each partial result just once, so none needs clearing.
};

// Loops around a tile: the points of one step of every loop, unrolled.
struct Nest : Box {
  std::shared_ptr<const Body> body;
  int lead = 0;               // The tensor whose order in memory the loops follow.
  bool is_in_memory = false;  // It has so many points that any CPU reads them from memory.
  Tiling tiling = Tiling::rows;
  int vector_loops = 1;      // Vectors run through the points of so many inner loops.
  TensorSet transposed = 0;  // Those that are dense along the next loop, and go through transposes.
  int interleave = 1;        // Vectors whose instructions alternate.
  std::vector<Accumulator> accumulators{};  // Those that its body reads or adds to.
  std::vector<Nest> flushes{};              // Run by loops with a `flush_period`.
  int shared_loops = 0;                     // Threads divide the points of so many outer loops.
  bool is_for_every_task = false;           // It only stages values, which each thread needs for itself.
  bool zeroes_padding = false;              // It does nothing else.

  Loop streams{};          // Each tile is done at all of this loop's indices in turn.
  TensorSet zeroed = 0;    // Outputs whose padding the tile writes, by its vectors or after them.
  TensorSet unmasked = 0;  // Inputs whose tails are loaded in exact pieces on every ISA.
  TensorSet streamed = 0;  // Outputs that may bypass the caches,
  int stream_bytes = 0;    // in aligned pieces of up to this size.
  std::vector<Prefetch> prefetches{};

  // Tensors whose padding the tile's vectors run into: they may read it, and write it as zeros.
  TensorSet padded() const { return vector_loops == 1 ? loops.back().padded : 0; }
  // The last loop that is not wholly unrolled.
  const Loop* innermost_loop() const;
  // The accumulators on which that loop stays, and which it therefore holds in registers; but none whose
  // vectors overlap.
  TensorSet carried() const;
  const Accumulator& accumulator(int tensor) const {
    return *std::ranges::find(accumulators, tensor, &Accumulator::tensor);
  }
};

struct Step;

// Steps that run in turn inside common loops, and talk through scratch tensors.
struct Region {
  std::vector<Loop> loops{};
  std::vector<Step> steps;
  std::vector<Nest> flushes{};  // Run by loops with a `flush_period`.
  bool reduces = false;         // Then one thread must do all that is inside its loops.
  int shared_loops = 0;         // Threads divide the points of so many outer loops,
  bool shares_steps = false;    // and perhaps go on to divide each step.
};

struct Step : std::variant<Nest, Region> {
  using variant::variant;

  Nest* nest() { return std::get_if<Nest>(this); }
  const Nest* nest() const { return std::get_if<Nest>(this); }
  Region* region() { return std::get_if<Region>(this); }
  const Region* region() const { return std::get_if<Region>(this); }
};

// The regions around a nest, from the innermost outward.
struct Surroundings {
  const Region& region;
  const Surroundings* outer = nullptr;

  template <class Holds>
  bool all_loops(Holds holds) const {
    return std::ranges::all_of(region.loops, holds) && (outer == nullptr || outer->all_loops(holds));
  }
};

// Calls `visit(nest, surroundings)`. The region may be const.
template <class AnyRegion, class Visit>
void for_each_nest(AnyRegion& region, const Visit& visit, const Surroundings* outer = nullptr) {
  const Surroundings around{region, outer};
  for (auto& step : region.steps) {
    if (step.nest() != nullptr) {
      visit(*step.nest(), around);
    } else {
      for_each_nest(*step.region(), visit, &around);
    }
  }
}

// What threads can do at once, between two waits for all of them.
struct Pass {
  std::vector<Tensor> tensors;  // The kernel's arguments come first.
  Region root{};
  std::int64_t scratch_bytes = 0;
  TensorSet streamed = 0;
  bool is_shared = false;
  bool is_reversed = false;  // Its tasks are numbered from the end, so each thread gets what it read before.
  Tasks tasks{};
};

struct Parts;
struct Schedule;

// The plan for some run-time extents, or for the only ones.
struct Variant {
  std::vector<Guard> guards;
  std::shared_ptr<const Schedule> schedule;  // From which the passes were built.
  std::vector<Pass> passes;
  Size workspace_bytes = 0;
};

struct Plan {
  std::shared_ptr<Unknowns> unknowns;    // Null if no value comes at run time.
  std::shared_ptr<const Parts> parts{};  // Null if it has no tables.
  std::vector<std::shared_ptr<const core::Problem>>
      rewritten{};                  // Of each part. Null where it served as it was.
  std::vector<Variant> variants{};  // The first whose guards hold is taken. The last has none.
};

// Throws Error, with the code `unsupported`, where `generate` does, and DoesNotFit.
Plan make_plan(const core::Problem& problem, const Target& target, const Room& room, Budget& budget);

std::string describe(const Plan& plan, const Target& target);

}  // namespace eltjit::jit

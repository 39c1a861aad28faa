#include "jit/plan/traffic.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

constexpr double instructions_per_cycle = 3;
constexpr double bytes_per_cycle = 32;
// A task is worth waking a thread for at about this many cycles for each byte of L1: some 5 microseconds.
constexpr double task_cycles_per_l1_byte = 0.4;
// A loop of this many trips divides evenly enough among threads.
constexpr std::int64_t many_trips = 32;
// A streaming store needs this alignment, and pays only in runs of whole cache lines.
constexpr std::int64_t stream_alignment = 16;
constexpr std::int64_t min_streamed_run = 1024;

double cycles_of(const Region& region, const Target& target) {
  double cycles = 0;
  for (const Nest& nest : region.nests) {
    const double vectors =
        static_cast<double>(nest.points()) * nest.body->lane_bytes / vector_bytes(target.isa);
    cycles += vectors * nest.body->cost / instructions_per_cycle;
  }
  for (const Loop& loop : region.loops) cycles *= static_cast<double>(loop.extent);
  return cycles;
}

// The outermost loop with many trips, or else the one with the most.
Loop* widest_loop(std::vector<Loop>& loops) {
  const auto widest = std::max_element(loops.begin(), loops.end(), [](const Loop& a, const Loop& b) {
    return std::min(a.trips(), many_trips) < std::min(b.trips(), many_trips);
  });
  return widest != loops.end() ? &*widest : nullptr;
}

// The loops that threads would divide. They never divide a sum or its chunk, so its bits do not depend on
// them.
std::vector<Loop*> loops_to_share(Pass& pass) {
  std::vector<Loop*> loops;
  const bool has_sums = pass.sums_bytes > 0;
  for (Region& region : pass.regions) {
    Loop* outer = widest_loop(region.loops);
    if (outer != nullptr && (has_sums || outer->trips() >= many_trips)) {
      loops.push_back(outer);
      continue;
    }
    for (Nest& nest : region.nests) {
      // Every thread stages for itself.
      if (!has_sums && !contains(nest.body->written, staged_tensor)) loops.push_back(widest_loop(nest.loops));
    }
  }
  return loops;
}

bool can_stream(const Region& region, const Nest& nest, const Port& port, std::int64_t padding) {
  const std::int64_t size = core::size_of(port.type);
  const auto is_aligned = [&](std::int64_t elements) { return elements * size % stream_alignment == 0; };
  const auto keeps_alignment = [&](const Loop& loop) {
    return loop.trips() == 1 || is_aligned(loop.step * loop.strides[port.tensor]);
  };
  if (!is_aligned(nest.start[port.tensor]) ||
      !std::all_of(region.loops.begin(), region.loops.end(), keeps_alignment) ||
      !std::all_of(nest.loops.begin(), nest.loops.end(), keeps_alignment)) {
    return false;
  }
  // The tile must write the output in order, in pieces that are all aligned.
  std::int64_t run = 1;
  bool in_tile = true;
  for (auto loop = nest.loops.rbegin(); loop != nest.loops.rend(); ++loop) {
    const bool is_row = loop == nest.loops.rbegin();
    if (!is_row && (loop->strides[port.tensor] != run || (!in_tile && loop->step > 1))) {
      if (loop->step > 1 || !is_aligned(loop->strides[port.tensor])) return false;
      break;
    }
    if (is_row && loop->strides[port.tensor] != 1) return false;
    if (!is_row && nest.tiling != Tiling::folded && !is_aligned(run)) return false;
    run *= loop->extent + (is_row && contains(nest.padded(), port.tensor) ? padding : 0);
    in_tile = in_tile && loop->step == loop->extent;
  }
  return run * size >= min_streamed_run;
}

}  // namespace

void plan_traffic(Pass& pass, const core::Problem& problem, const Target& target) {
  TensorSet touched = 0;
  double cycles = 0;
  for (const Region& region : pass.regions) {
    cycles += cycles_of(region, target);
    for (const Nest& nest : region.nests) touched |= nest.body->read | nest.body->written;
  }
  double bytes = 0;
  for_each_member(touched & (only(core::max_tensors) - 1), [&](int index) {
    const core::Tensor& tensor = problem.tensors[index];
    double dense = core::size_of(tensor.type);
    for (int axis = 0; axis < problem.rank; ++axis) dense *= static_cast<double>(tensor.dims[axis]);
    bytes += std::min(dense, static_cast<double>(tensor.bytes));
  });

  const double tasks = std::max(cycles, bytes / bytes_per_cycle) /
                       (task_cycles_per_l1_byte * static_cast<double>(target.l1_bytes));
  if (tasks >= 2) {
    const std::vector<Loop*> loops = loops_to_share(pass);
    std::int64_t trips = 1;
    for (const Loop* loop : loops) trips = std::max(trips, loop->trips());
    for (Loop* loop : loops) loop->shared = trips > 1;
    pass.worthwhile_tasks = static_cast<int>(std::min(tasks, double{pass_steps}));
    pass.max_tasks = static_cast<int>(std::min<std::int64_t>(pass.worthwhile_tasks, trips));
  }

  // Within the last cache, the next reader of an output finds it there.
  if (bytes <= static_cast<double>(target.last_cache_bytes)) return;
  for (Region& region : pass.regions) {
    for (Nest& nest : region.nests) {
      for (const Result& result : nest.body->results) {
        const int tensor = result.port.tensor;
        if (tensor >= core::max_tensors || problem.tensors[tensor].role == core::Role::sum) continue;
        if (can_stream(region, nest, result.port, padding_after(problem.tensors[tensor])))
          nest.streamed |= only(tensor);
      }
      pass.streamed |= nest.streamed;
    }
  }
}

}  // namespace eltjit::jit

#include "jit/plan/traffic.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

constexpr double instructions_per_cycle = 3;
constexpr double bytes_per_cycle = 32;
// A task is worth waking a thread for at about this many cycles for each byte of L1: some 2 microseconds.
constexpr double task_cycles_per_l1_byte = 0.2;
// Two threads may share one core's arithmetic, and then only lose by the wake-up. So arithmetic counts less.
constexpr double arithmetic_weight = 0.3;
// A loop of this many trips divides evenly enough among threads.
constexpr std::int64_t many_trips = 32;
// From this length on, the hardware's prefetchers follow a run, and streaming stores pay.
constexpr std::int64_t long_run_bytes = 1024;
// In instructions for each vector's worth of bytes that a body moves. A long one needs prefetches, and a very
// long one is so far from the memory's speed that streaming would only make more code.
constexpr double long_body = 5;
constexpr double very_long_body = 12;
// A short body that loads more than this before it stores gets less from the memory.
constexpr int max_burst_bytes = 2 * cache_line_bytes;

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

bool can_stream(const Region& region, const Nest& nest, const Port& port, std::int64_t padding,
                int alignment) {
  const std::int64_t size = core::size_of(port.type);
  const auto is_aligned = [&](std::int64_t elements) { return elements * size % alignment == 0; };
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
  return run * size >= long_run_bytes;
}

void plan_streams(const Region& region, Nest& nest, const core::Problem& problem, const Target& target) {
  nest.stream_bytes = vector_bytes(target.isa);
  for (const Result& result : nest.body->results) {
    const int tensor = result.port.tensor;
    if (!contains(argument_tensors, tensor) || problem.tensors[tensor].role == core::Role::sum) continue;
    const std::int64_t padding = padding_after(problem.tensors[tensor]);
    if (!can_stream(region, nest, result.port, padding, quad_bytes)) continue;
    nest.streamed |= only(tensor);
    if (!can_stream(region, nest, result.port, padding, nest.stream_bytes)) nest.stream_bytes = quad_bytes;
  }
}

double bytes_of(const core::Tensor& tensor) {
  double dense = core::size_of(tensor.type);
  for (int axis = 0; axis < max_rank; ++axis)
    dense *= static_cast<double>(round_up(tensor.dims[axis], tensor.block_on(axis)));
  return std::min(dense, static_cast<double>(tensor.bytes));
}

double bytes_of(const core::Problem& problem, TensorSet tensors) {
  double bytes = 0;
  for_each_member(tensors & argument_tensors,
                  [&](int tensor) { bytes += bytes_of(problem.tensors[tensor]); });
  return bytes;
}

TensorSet past_l2(const core::Problem& problem, TensorSet tensors, const Target& target) {
  TensorSet large = 0;
  for_each_member(tensors & argument_tensors, [&](int tensor) {
    if (bytes_of(problem.tensors[tensor]) > static_cast<double>(target.l2_bytes)) large |= only(tensor);
  });
  return large;
}

// Bytes of a tensor that a nest visits without a jump, with any gaps shorter than a line.
std::int64_t run_bytes(const Nest& nest, const Port& port) {
  const std::int64_t size = core::size_of(port.type);
  std::int64_t run = size;
  bool has_jumped = false;
  for (auto loop = nest.loops.rbegin(); loop != nest.loops.rend(); ++loop) {
    const std::int64_t stride = loop->strides[port.tensor] * size;
    if (stride <= round_up(run, cache_line_bytes)) {
      run += stride * ((has_jumped ? loop->step : loop->extent) - 1);
    } else {
      has_jumped = has_jumped || loop->trips() > 1;
    }
  }
  return run;
}

// A transposed tile walks several rows at once. If they are short and lie side by side, this is their size.
std::int64_t band_bytes(const Nest& nest, const Port& port) {
  if (nest.tiling != Tiling::transposed) return 0;
  const Loop& row = nest.loops.back();
  const Loop& across = nest.loops.end()[-2];
  const std::int64_t row_bytes = across.strides[port.tensor] * core::size_of(port.type);
  const bool is_band =
      row.strides[port.tensor] == 1 && row.trips() > 1 && across.strides[port.tensor] == row.extent;
  return is_band && row_bytes <= 4 * long_run_bytes ? row_bytes * across.step : 0;
}

// Only the plan knows what follows a short run or a band.
void plan_prefetches(Nest& nest, const Port& port, bool in_long_runs) {
  const std::int64_t run = round_up(run_bytes(nest, port), cache_line_bytes);
  if (contains(nest.streamed, port.tensor)) {
    if (in_long_runs) nest.prefetches.push_back({port, std::nullopt});
  } else if (const std::int64_t band = band_bytes(nest, port); band > 0) {
    nest.prefetches.push_back({port, band});
  } else if (run < long_run_bytes || in_long_runs) {
    nest.prefetches.push_back({port, std::min(run, 2 * long_run_bytes)});
  }
}

void plan_memory(const Region& region, Nest& nest, TensorSet large, const core::Problem& problem,
                 const Target& target) {
  const Body& body = *nest.body;
  std::vector<Port> ports = body.inputs;
  for (const Result& result : body.results) ports.push_back(result.port);
  std::erase_if(ports, [&](const Port& port) { return !contains(large, port.tensor); });
  double vectors = 0;
  for (const Port& port : ports) vectors += static_cast<double>(core::size_of(port.type)) / body.lane_bytes;
  if (body.cost <= very_long_body * vectors) plan_streams(region, nest, problem, target);
  const bool is_long_body = body.cost > long_body * vectors;
  if (!is_long_body) nest.interleave = std::min(nest.interleave, max_burst_bytes / vector_bytes(target.isa));
  // With AVX2 the hardware follows one long run by itself, and prefetches only slow it down, unless a long
  // body looks so few lines ahead that it stalls at each new page. Where a vector is a whole line, they pay.
  const bool in_long_runs = is_long_body || vector_bytes(target.isa) == cache_line_bytes;
  for (const Port& port : ports) plan_prefetches(nest, port, in_long_runs);
}

void plan_threads(Pass& pass, double bytes, const Target& target) {
  double cycles = 0;
  for (const Region& region : pass.regions) cycles += cycles_of(region, target);
  const double tasks = std::max(arithmetic_weight * cycles, bytes / bytes_per_cycle) /
                       (task_cycles_per_l1_byte * static_cast<double>(target.l1_bytes));
  if (tasks < 2) return;
  const std::vector<Loop*> loops = loops_to_share(pass);
  std::int64_t trips = 1;
  for (const Loop* loop : loops) trips = std::max(trips, loop->trips());
  for (Loop* loop : loops) loop->shared = trips > 1;
  pass.worthwhile_tasks = static_cast<int>(std::min(tasks, double{pass_steps}));
  pass.max_tasks = static_cast<int>(std::min<std::int64_t>(pass.worthwhile_tasks, trips));
}

}  // namespace

// Other cores and the kernel's neighbours use the last cache too, so two thirds of it are what can be counted
// on.
bool outgrows_caches(const core::Problem& problem, TensorSet tensors, const Target& target) {
  return 1.5 * bytes_of(problem, tensors) > static_cast<double>(target.last_cache_bytes);
}

void plan_traffic(Pass& pass, const core::Problem& problem, const Target& target) {
  TensorSet touched = 0;
  for (const Region& region : pass.regions) {
    for (const Nest& nest : region.nests) touched |= nest.body->read | nest.body->written;
  }
  const TensorSet large = past_l2(problem, touched, target);
  // Masked loads that miss L2 take up to three times as long as plain ones.
  for (Region& region : pass.regions) {
    for (Nest& nest : region.nests) nest.unmasked = large & nest.body->read;
  }
  plan_threads(pass, bytes_of(problem, touched), target);
  // Within the caches, the next reader of an output finds it there.
  if (!outgrows_caches(problem, touched, target)) return;
  for (Region& region : pass.regions) {
    for (Nest& nest : region.nests) {
      plan_memory(region, nest, large, problem, target);
      pass.streamed |= nest.streamed;
    }
  }
}

}  // namespace eltjit::jit

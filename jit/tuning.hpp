// Every threshold of the planner. tuning.cpp has a row for each kind of CPU, with the reasons for its
// figures.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace eltjit::jit {

enum class CpuKind : std::uint8_t { intel_server, intel_client, amd_zen, unknown };

// How a kernel walks tensors that lie past L2.
struct Walk {
  int streams = 1;      // Distant parts of each tensor that it takes in turn.
  int load_ahead = 0;   // Bytes by which a prefetch leads a load; 0 for none.
  int store_ahead = 0;  // The same for an ordinary store.
};

struct Tuning {
  std::string_view name;

  Walk in_last_cache;
  Walk in_memory;
  // Whether a short body prefetches long runs with vectors of half a line too. If not, it takes so many
  // streams from memory instead.
  bool prefetches_half_lines = true;
  int unprefetched_streams = 1;
  // Whether a prefetch opens each page before streaming stores reach it.
  bool opens_streamed_pages = true;
  // A short body loads no more than this from memory before it stores.
  int max_burst_bytes = 128;
  // Masked loads that miss L2 are slow, so tails are loaded in exact pieces there.
  bool avoids_distant_masks = false;
  // From L2, a longer folded tile is slower than unaligned rows.
  std::int64_t max_folded_bytes_in_l2 = 4096;

  // A thread counts on this part of the last cache, on the parts of so many of its sharers, and on so many
  // bytes, whichever is least. Past that, stores stream.
  double last_cache_part = 2.0 / 3;
  int last_cache_sharers = 16;
  std::int64_t max_last_cache_bytes = std::int64_t{1} << 30;

  // What one thread does in a cycle, and the cycles for which a task is worth waking one.
  double instructions_per_cycle = 3;
  double bytes_per_cycle = 32;
  double task_cycles = 8000;

  // ---- The same in every row ----

  // Two threads may share one core's arithmetic, and then only lose by the wake-up. So arithmetic counts
  // less.
  static constexpr double arithmetic_weight = 0.3;
  // With this many pieces for each task, the slowest is at most an eighth behind.
  static constexpr std::int64_t pieces_per_task = 8;
  // No machine is planned for with more threads.
  static constexpr std::int64_t many_threads = 64;
  // From this length on, the hardware's prefetchers follow a run, and streaming stores pay.
  static constexpr std::int64_t long_run_bytes = 1024;
  // Streams that lie closer than a page are one stream to the hardware.
  static constexpr std::int64_t min_stream_bytes = 2048;
  // In instructions for each vector's worth of bytes that a body moves. A long one needs prefetches, and a
  // very long one is so far from the memory's speed that streams and streaming stores would only make more
  // code.
  static constexpr double long_body = 5;
  static constexpr double very_long_body = 12;

  // ---- The same in every row, and on every machine, because they fix the order in which a sum adds ----

  // In instructions: the most that a tile grows to for speed's sake.
  static constexpr int tile_budget = 400;
  // Up to this cost, a body's latency matters less than the loop's own instructions.
  static constexpr int short_body = 12;
  // Vectors of partial results in a tile, where each is a tuple.
  static constexpr std::int64_t tuples_in_tile = 4;
  // From this cost on, the CPU cannot look past four vectors of a body that has few values live.
  static constexpr int long_chain = 48;
  // A transpose keeps four vectors of every value live, which the stack bound allows up to this cost.
  static constexpr int max_transposed_cost = 1000;
  static constexpr std::int64_t max_folded_vectors = 64;
  // A sum of more points comes from memory, where reading in order matters more than adding in registers.
  static constexpr std::int64_t points_in_memory = 4 << 20;

  // A block of this many points stays in L1 with its results, and hides the wait between its phases.
  static constexpr std::int64_t block_points = 2048;
  // Of a block's tensors, if it is swept again: it, its outputs and the next block's inputs should stay in
  // L1.
  static constexpr std::int64_t block_bytes = 9 << 10;
  // A block that is swept once need not stay, and with this many hides the wait for its other phases.
  static constexpr std::int64_t lone_sweep_points = 8192;
  // A block of several sweeps is narrowed to runs of so many points, if it then has no more than fit L2.
  static constexpr std::int64_t narrow_run_points = 64;
  static constexpr std::int64_t page_points = 1024;
  static constexpr std::int64_t points_in_l2 = 128 << 10;
  // A block has so many long rows, if one sweep is all that it gets.
  static constexpr std::int64_t most_streams = 4;
  // Additions to a partial sum between flushes. With those inside a tile, across lanes and across chunks, and
  // all of it again for a late axis, an element passes through fewer than 160 roundings of 2^-24. That is
  // within the contract's 1e-5.
  static constexpr std::int64_t max_sum_depth = 64;
  // With so many points for each lane, a norm takes both moments in one sweep.
  static constexpr std::int64_t min_moments_points = 32;
  // A chain of reductions is stored after so many links if the space has up to so many points, and else
  // after the larger number.
  static constexpr int short_chain_links = 8;
  static constexpr std::int64_t small_stored_points = 4096;
  static constexpr int long_chain_links = 128;
  // A chunk of a reduction has at least this many points, so that it is worth a task.
  static constexpr std::int64_t chunk_points = 32 << 10;
  // In instructions. A value that costs more is stored and loaded again, and not computed again.
  static constexpr int min_stored_cost = 5;
  // A value is staged only where it is used so many times.
  static constexpr std::int64_t min_reuse = 4;
  // A window of up to so many places is unrolled.
  static constexpr std::int64_t max_taps = 64;
  // Vectors of a tile that reads windows, which share their loads.
  static constexpr std::int64_t window_vectors = 8;
  // Instructions that overlapping windows may repeat for each of their points, before a pass stores the
  // value.
  static constexpr double max_repeated_cost = 64;
  // Instructions of all the copies of a tile that spare it the tests of its borders.
  static constexpr std::int64_t border_budget = 60'000;
  // A scatter adds floats in f64 if that takes so few bytes, or if one element may get so many shares.
  static constexpr std::int64_t small_scatter_bytes = 64 << 10;
  static constexpr std::int64_t many_shares = 1 << 20;

  // With run-time extents, rows up to these lengths get variants of their own.
  static constexpr std::int64_t short_row_points = 2048;
  static constexpr std::int64_t long_row_points = 32 << 10;
  // So few rows are not worth clearing and combining chunks.
  static constexpr std::int64_t few_rows = 32;
};

enum class Distance : std::uint8_t { l2, last_cache, memory };

// Steps from the schedule that the rules choose to one of its neighbours. Only `eltjit bench --search` and
// the soak take any.
struct Departures {
  int block_doublings = 0;
  int tile_doublings = 0;
  bool keeps_nothing = false;        // Later sweeps work each value out again.
  bool takes_other_moments = false;  // One sweep for two, or two for one.
  bool takes_other_passes = false;   // Chunks for blocks, or blocks for chunks.
  std::size_t first_room = 0;        // See jit/limits.hpp.
  std::optional<Distance> distance{};
};

constexpr std::int64_t scaled(std::int64_t count, int doublings) {
  return doublings >= 0 ? count << doublings : std::max<std::int64_t>(count >> -doublings, 1);
}

// In the order of CpuKind.
std::span<const Tuning> tunings();

inline const Tuning& tuning_of(CpuKind kind) { return tunings()[static_cast<std::size_t>(kind)]; }

}  // namespace eltjit::jit

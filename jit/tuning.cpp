#include "jit/tuning.hpp"

#include "jit/target.hpp"

#include <algorithm>
#include <array>

namespace eltjit::jit {
namespace {

// From the benchmark on an Ice Lake Xeon. One core gets little from the mesh unless it has several streams
// and prefetches under way, as soon as the data leaves L2. Prefetching a page that is to be streamed slows
// it. The L3 that it reports is the whole socket's, also in a virtual machine: streaming stores lost to a
// consumer with 8 MiB of tensors, and won with 16.
constexpr Tuning intel_server{
    .name = "intel-server",
    .in_last_cache = {.streams = 4, .load_ahead = 1024, .store_ahead = 1024},
    .in_memory = {.streams = 4, .load_ahead = 512, .store_ahead = 1024},
    .opens_streamed_pages = false,
    .max_last_cache_bytes = 12 << 20,
    .bytes_per_cycle = 16,
};

// Not measured. The ring's L3 is near and shared by few cores, so only the memory gets streams.
constexpr Tuning intel_client{
    .name = "intel-client",
    .in_last_cache = {.streams = 1, .load_ahead = 1024, .store_ahead = 1024},
    .in_memory = {.streams = 2, .load_ahead = 1024, .store_ahead = 1024},
};

// From the benchmark on Zen 5; the rules for half lines are from Zen 3. Within the last cache the hardware
// does best alone. From memory, loads are quickest when asked for well over a page ahead, and further streams
// then gain nothing. With AVX2, prefetches only slow a short body down, and a second stream gains a tenth. A
// masked load that misses L2 takes up to three times as long as a plain one.
constexpr Tuning amd_zen{
    .name = "amd-zen",
    .in_last_cache = {},
    .in_memory = {.streams = 1, .load_ahead = 6144, .store_ahead = 2048},
    .prefetches_half_lines = false,
    .unprefetched_streams = 2,
    .avoids_distant_masks = true,
    .max_folded_bytes_in_l2 = 2048,
};

// What costs little on any of the others.
constexpr Tuning unknown{
    .name = "unknown",
    .in_last_cache = {},
    .in_memory = {.streams = 2, .load_ahead = 1024, .store_ahead = 1024},
    .avoids_distant_masks = true,
    .max_folded_bytes_in_l2 = 2048,
};

constexpr std::array rows{intel_server, intel_client, amd_zen, unknown};

}  // namespace

std::span<const Tuning> tunings() { return rows; }

std::int64_t Target::last_cache_share() const {
  const double part =
      std::min(tuning.last_cache_part, static_cast<double>(tuning.last_cache_sharers) / last_cache_sharers);
  const auto share = static_cast<std::int64_t>(part * static_cast<double>(last_cache_bytes));
  return std::max(std::min(share, tuning.max_last_cache_bytes), l2_bytes);
}

}  // namespace eltjit::jit

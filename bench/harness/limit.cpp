#include "bench/harness/limit.hpp"

#include "bench/harness/geometry.hpp"
#include "bench/harness/stream_loops.hpp"
#include "dispatch/inspect.hpp"

#include <omp.h>

#include <algorithm>
#include <cstring>

namespace eltjit::bench {
namespace {

// Below the size from which glibc's memcpy and memset take to streaming stores.
constexpr std::size_t cached_piece = 512 << 10;

// Parts of tensors, of one length, that one loop goes through in step.
struct Streams {
  std::vector<std::byte*> reads;
  std::vector<std::byte*> writes;
  std::size_t length = 0;
};

// Slices of one buffer interleave, so together they are taken as its consecutive parts.
std::byte* start_of(const core::Problem& problem, const Arguments& arguments, std::size_t argument) {
  const core::Tensor& tensor = problem.tensors[argument];
  const auto first_of = [&](std::size_t index) {
    return static_cast<std::byte*>(arguments[index]) + problem.tensors[index].first_byte;
  };
  const std::int64_t moved = bytes_moved(tensor, problem.rank);
  for (std::size_t other = 0; other < argument && moved < tensor.bytes; ++other) {
    if (first_of(argument) <= first_of(other) || first_of(argument) >= first_of(other) + tensor.bytes)
      continue;
    const std::int64_t slice =
        (first_of(argument) - first_of(other)) / (tensor.dims[problem.rank - 1] * core::size_of(tensor.type));
    if ((slice + 1) * moved <= problem.tensors[other].bytes + (first_of(argument) - first_of(other)))
      return first_of(other) + slice * moved;
  }
  return first_of(argument);
}

// Tensors under a quarter of the largest are left out, which can only make the limit harder to reach.
// The others are cut to the length of the shortest, and what is left of each makes a loop of its own.
std::vector<Streams> streams_of(const core::Problem& problem, const Arguments& arguments) {
  std::vector<std::size_t> sizes;
  sizes.reserve(problem.tensors.size());
  for (const core::Tensor& tensor : problem.tensors) sizes.push_back(bytes_of_lines(tensor, problem.rank));
  const std::size_t largest = std::ranges::max(sizes);
  if (largest == 0) return {{}};
  std::size_t length = largest;
  for (const std::size_t size : sizes) {
    if (4 * size >= largest) length = std::min(length, size);
  }
  std::vector<Streams> loops{{{}, {}, length}};
  for (std::size_t argument = 0; argument < sizes.size(); ++argument) {
    if (sizes[argument] < length) continue;
    std::byte* start = start_of(problem, arguments, argument);
    for (std::size_t done = 0; done < sizes[argument]; done += length) {
      const std::size_t part = std::min(length, sizes[argument] - done);
      const std::size_t skip = std::min(-reinterpret_cast<std::uintptr_t>(start + done) % line_bytes, part);
      Streams& loop = part == length ? loops.front() : loops.emplace_back(Streams{{}, {}, part});
      loop.length = std::min(loop.length, part - skip);
      (problem.tensors[argument].is_written() ? loop.writes : loop.reads).push_back(start + done + skip);
    }
  }
  return loops;
}

// The bytes of a stream that one of several threads takes.
std::pair<std::size_t, std::size_t> share_of(std::size_t length, int thread, int threads) {
  if (threads == 1) return {0, length};
  const std::size_t share = (length / threads / line_bytes + 1) * line_bytes;
  return {std::min(thread * share, length), std::min((thread + 1) * share, length)};
}

// Adds `work(thread, threads)` on this thread, and on all where there are more.
template <class Work>
void add(std::vector<Contender>& contenders, const std::string& detail, const Work& work) {
  contenders.push_back({limit_name, detail, [=] { work(0, 1); }});
  if (omp_get_max_threads() == 1) return;
  contenders.push_back({limit_name, detail + " on all threads", [=] {
#pragma omp parallel
                          work(omp_get_thread_num(), omp_get_num_threads());
                        }});
}

void add_loop(std::vector<Contender>& contenders, const std::vector<Streams>& loops,
              decltype(avx2_stream_loop)* choose, Manner manner) {
  struct Pass {
    StreamLoop loop;
    std::size_t length;
    std::array<std::byte*, max_read_streams> reads;
    std::array<std::byte*, max_write_streams> writes;
  };
  const auto take = [](auto& from, auto& to) {
    const std::size_t count = std::min(from.size(), to.size());
    std::copy_n(from.begin(), count, to.begin());
    from = from.subspan(count);
    return static_cast<int>(count);
  };
  std::vector<Pass> passes;
  for (const Streams& streams : loops) {
    std::span reads = streams.reads;
    std::span writes = streams.writes;
    while (!reads.empty() || !writes.empty()) {
      Pass& pass = passes.emplace_back();
      pass.length = streams.length;
      pass.loop = choose(take(reads, pass.reads), take(writes, pass.writes), manner);
    }
  }
  std::string detail = manner.streaming ? "streaming stores" : "plain stores";
  if (loops.front().writes.empty()) detail = "reading";
  if (manner.in_quarters) detail += " in quarters";
  add(contenders, detail, [passes](int thread, int threads) {
    for (const Pass& pass : passes) {
      const auto [begin, end] = share_of(pass.length, thread, threads);
      pass.loop(pass.reads.data(), pass.writes.data(), begin, end);
    }
  });
}

void add_library(std::vector<Contender>& contenders, const Streams& streams, Level level) {
  if (streams.writes.size() != 1 || streams.reads.size() > 1 || streams.reads == streams.writes) return;
  const std::byte* from = streams.reads.empty() ? nullptr : streams.reads[0];
  const std::size_t piece = level == Level::memory ? streams.length : cached_piece;
  add(contenders, from != nullptr ? "memcpy" : "memset",
      [from, piece, to = streams.writes[0], length = streams.length](int thread, int threads) {
        for (auto [at, end] = share_of(length, thread, threads); at < end; at += piece) {
          const std::size_t count = std::min(piece, end - at);
          from != nullptr ? std::memcpy(to + at, from + at, count) : std::memset(to + at, 1, count);
        }
      });
}

}  // namespace

Level level_of(const core::Problem& problem) {
  static const dispatch::SystemInfo system = dispatch::system_info();
  std::int64_t bytes = 0;
  for (const core::Tensor& tensor : problem.tensors) bytes += bytes_of_lines(tensor, problem.rank);
  if (bytes <= system.l1_bytes) return Level::l1;
  if (bytes <= system.l2_bytes) return Level::l2;
  return bytes <= system.last_cache_bytes ? Level::l3 : Level::memory;
}

std::vector<Contender> limit_contenders(const core::Problem& problem, const Arguments& arguments) {
  const std::vector<Streams> loops = streams_of(problem, arguments);
  const Streams& main = loops.front();
  const Level level = level_of(problem);
  std::vector<Contender> contenders;
  const auto add_loops = [&](decltype(avx2_stream_loop)* choose, bool in_quarters) {
    add_loop(contenders, loops, choose, {false, in_quarters});
    if (level == Level::memory && !main.writes.empty())
      add_loop(contenders, loops, choose, {true, in_quarters});
  };
  if (__builtin_cpu_supports("avx2")) {
    const auto widest = __builtin_cpu_supports("avx512f") ? avx512_stream_loop : avx2_stream_loop;
    add_loops(widest, false);
    if (widest != avx2_stream_loop) add_loops(avx2_stream_loop, false);
    if (level > Level::l2 && main.reads.size() + main.writes.size() <= max_streams_in_quarters)
      add_loops(widest, true);
  }
  if (loops.size() == 1) add_library(contenders, main, level);
  return contenders;
}

}  // namespace eltjit::bench

#include "bench/harness/limit.hpp"

#include "bench/harness/geometry.hpp"
#include "bench/harness/stream_loops.hpp"

#include <omp.h>

#include <algorithm>
#include <cstring>

namespace eltjit::bench {
namespace {

constexpr std::size_t line_bytes = 64;

// The tensors, cut into streams of one length.
struct Streams {
  std::vector<std::byte*> reads;
  std::vector<std::byte*> writes;
  std::size_t length = 0;
};

// Tensors under a quarter of the largest are left out, which can only make the limit harder to reach.
Streams streams_of(const core::Problem& problem, const Arguments& arguments) {
  std::vector<std::size_t> sizes;
  sizes.reserve(problem.tensors.size());
  for (const core::Tensor& tensor : problem.tensors) sizes.push_back(bytes_moved(tensor, problem.rank));
  const std::size_t largest = std::ranges::max(sizes);
  Streams streams{{}, {}, largest};
  if (largest == 0) return streams;
  for (const std::size_t size : sizes) {
    if (4 * size >= largest) streams.length = std::min(streams.length, size);
  }
  std::size_t misaligned = 0;
  for (std::size_t argument = 0; argument < sizes.size(); ++argument) {
    const core::Tensor& tensor = problem.tensors[argument];
    auto* start = static_cast<std::byte*>(arguments[argument]);
    // Slices of one buffer interleave, so together they are its consecutive parts.
    const auto earlier = std::span(arguments).first(argument);
    const auto owner = std::ranges::find_if(earlier, [&](void* other) {
      return other < start && start < static_cast<std::byte*>(other) + tensor.bytes;
    });
    if (owner != earlier.end() && static_cast<std::int64_t>(sizes[argument]) < tensor.bytes) {
      const auto row = tensor.dims[problem.rank - 1] * core::size_of(tensor.type);
      auto* base = static_cast<std::byte*>(*owner);
      start = base + (start - base) / row * sizes[argument];
    }
    for (std::size_t part = 0; part < sizes[argument] / streams.length; ++part) {
      std::byte* stream = start + part * streams.length;
      const std::size_t skip = -reinterpret_cast<std::uintptr_t>(stream) % line_bytes;
      misaligned = std::max(misaligned, skip);
      (tensor.is_written() ? streams.writes : streams.reads).push_back(stream + skip);
    }
  }
  streams.length -= std::min(misaligned, streams.length);
  return streams;
}

// Adds the job on this thread, and on all where there are more.
template <class Range>
void add(std::vector<Contender>& contenders, const std::string& detail, std::size_t length,
         const Range& range) {
  contenders.push_back({limit_name, detail, [=] { range(0, length); }});
  const std::size_t threads = omp_get_max_threads();
  if (threads == 1) return;
  const std::size_t share = (length / threads / line_bytes + 1) * line_bytes;
  contenders.push_back({limit_name, detail + " on all threads", [=] {
#pragma omp parallel for
                          for (std::size_t begin = 0; begin < length; begin += share) {
                            range(begin, std::min(begin + share, length));
                          }
                        }});
}

void add_loop(std::vector<Contender>& contenders, const std::string& detail, const Streams& streams,
              decltype(avx2_stream_loop)* choose, bool streaming) {
  struct Pass {
    StreamLoop loop;
    std::array<std::byte*, max_read_streams> reads;
    std::array<std::byte*, max_write_streams> writes;
  };
  std::vector<Pass> passes;
  std::span reads = streams.reads;
  std::span writes = streams.writes;
  const auto take = [](auto& from, auto& to) {
    const std::size_t count = std::min(from.size(), to.size());
    std::copy_n(from.begin(), count, to.begin());
    from = from.subspan(count);
    return static_cast<int>(count);
  };
  while (!reads.empty() || !writes.empty()) {
    Pass& pass = passes.emplace_back();
    pass.loop = choose(take(reads, pass.reads), take(writes, pass.writes), streaming);
  }
  add(contenders, detail, streams.length, [passes](std::size_t begin, std::size_t end) {
    for (const Pass& pass : passes) pass.loop(pass.reads.data(), pass.writes.data(), begin, end);
  });
}

}  // namespace

std::vector<Contender> limit_contenders(const core::Problem& problem, const Arguments& arguments) {
  const Streams streams = streams_of(problem, arguments);
  std::vector<Contender> contenders;
  const auto add_loops = [&](decltype(avx2_stream_loop)* choose) {
    add_loop(contenders, streams.writes.empty() ? "reading" : "plain stores", streams, choose, false);
    if (!streams.writes.empty()) add_loop(contenders, "streaming stores", streams, choose, true);
  };
  if (__builtin_cpu_supports("avx2")) add_loops(avx2_stream_loop);
  if (__builtin_cpu_supports("avx512f")) add_loops(avx512_stream_loop);

  if (streams.writes.size() != 1 || streams.reads.size() > 1) return contenders;
  std::byte* to = streams.writes[0];
  if (streams.reads.empty()) {
    add(contenders, "memset", streams.length,
        [to](std::size_t begin, std::size_t end) { std::memset(to + begin, 1, end - begin); });
  } else if (const std::byte* from = streams.reads[0]; from != to) {
    add(contenders, "memcpy", streams.length, [to, from](std::size_t begin, std::size_t end) {
      std::memcpy(to + begin, from + begin, end - begin);
    });
  }
  return contenders;
}

}  // namespace eltjit::bench

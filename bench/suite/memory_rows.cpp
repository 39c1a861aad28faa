// The main multiply against the memory system: every size, unaligned outputs, and a consumer.
#include "bench/harness/stream_loops.hpp"
#include "bench/suite/operator_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace eltjit::bench {
namespace {

constexpr std::int64_t kibibyte = 1024;
constexpr std::int64_t mebibyte = kibibyte * kibibyte;

// The plane grows to 16x16, then the channels to 256, then the batch.
Dims dims_of_size(std::int64_t bytes) {
  const std::int64_t elements = bytes / 4;
  const std::int64_t pixels = std::min<std::int64_t>(elements / 16, 256);
  const std::int64_t channels = std::min<std::int64_t>(elements / pixels, 256);
  return {elements / pixels / channels, channels, pixels / 16, 16};
}

Workload multiply(const std::string& prefix, std::int64_t bytes) {
  Workload workload = per_channel(prefix, Op::mul, dims_of_size(bytes), "nChw16c");
  workload.name = bytes < mebibyte ? fmt::format("{}/{}KiB", prefix, bytes / kibibyte)
                                   : fmt::format("{}/{}MiB", prefix, bytes / mebibyte);
  return workload;
}

// Streaming stores look best to a benchmark that never reads its results.
void read_after_each(Comparison& comparison, const Options& /*options*/) {
  auto* const output = static_cast<std::byte*>(comparison.arguments().back());
  const std::size_t bytes = comparison.problem().tensors.back().bytes;
  for (Contender& contender : comparison.contenders()) {
    contender.run = [=, produce = contender.run, consume = avx2_stream_loop(1, 0, false)] {
      produce();
      consume(&output, nullptr, 0, bytes);
    };
  }
}

}  // namespace

void add_memory_rows(Rows& rows) {
  for (std::int64_t bytes = kibibyte; bytes <= 512 * mebibyte; bytes *= 2)
    add(rows, multiply("curve", bytes));

  for (const int misalignment : {4, 16}) {
    Workload workload = multiply(fmt::format("stores/off-by-{}", misalignment), 64 * mebibyte);
    workload.placements = {{2, {.misalignment = misalignment}}};
    workload.targets = {of_limit("Unaligned outputs past the last cache, against the limit", 0.9)};
    workload.only_limit = true;
    add(rows, workload);
  }
  for (std::int64_t bytes = 2 * mebibyte; bytes <= 64 * mebibyte; bytes *= 2) {
    Workload workload = multiply("stores/then-read", bytes);
    workload.targets = {of_limit("With a consumer that reads the result next, against the limit", 0.9)};
    workload.only_limit = true;
    workload.customise = read_after_each;
    add(rows, workload);
  }
}

}  // namespace eltjit::bench

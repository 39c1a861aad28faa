// The main job against the memory system: every size, unaligned outputs, and a consumer.
#include "bench/harness/stream_loops.hpp"
#include "bench/suite/operator_rows.hpp"
#include "core/operators.hpp"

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

Workload of_size(const std::string& prefix, Op op, std::int64_t bytes) {
  Workload workload = per_channel(prefix, op, dims_of_size(bytes), "nChw16c");
  workload.name = bytes < mebibyte ? fmt::format("{}/{}KiB", prefix, bytes / kibibyte)
                                   : fmt::format("{}/{}MiB", prefix, bytes / mebibyte);
  return workload;
}

// Streaming stores look best to a benchmark that never reads its results.
void read_after_each(Comparison& comparison, const Options& /*options*/) {
  auto* const output = static_cast<std::byte*>(comparison.arguments().back());
  const std::size_t bytes = comparison.problem().tensors.back().bytes;
  for (Contender& contender : comparison.contenders()) {
    if (!contender.run) continue;
    contender.run = [=, produce = contender.run, consume = avx2_stream_loop(1, 0)] {
      produce();
      consume(&output, nullptr, 0, bytes);
    };
  }
}

void add_curve(Rows& rows, Op op, std::int64_t smallest, std::int64_t largest) {
  for (std::int64_t bytes = smallest; bytes <= largest; bytes *= 2) {
    Workload workload = of_size(fmt::format("curve/{}", core::operator_of(op).name), op, bytes);
    if (bytes >= 8 * kibibyte) workload.targets = {targets::main_mean, targets::main_worst};
    // Three curves against oneDNN would give small tensors too much of the mean.
    workload.only_limit = op != Op::mul;
    workload.one_thread = bytes > 128 * mebibyte;
    add(rows, workload);
  }
}

}  // namespace

void add_memory_rows(Rows& rows) {
  add_curve(rows, Op::mul, kibibyte, 512 * mebibyte);
  for (const Op op : {Op::add, Op::min}) add_curve(rows, op, 8 * kibibyte, 128 * mebibyte);

  for (const int misalignment : {4, 16}) {
    Workload workload = of_size(fmt::format("stores/off-by-{}", misalignment), Op::mul, 64 * mebibyte);
    workload.placements = {{2, {.misalignment = misalignment}}};
    workload.only_limit = true;
    add(rows, workload);
  }
  for (std::int64_t bytes = 8 * kibibyte; bytes <= 128 * mebibyte; bytes *= 2) {
    Workload workload = of_size("stores/then-read", Op::mul, bytes);
    // Here a streaming store would lose most.
    workload.only_limit = bytes < 4 * mebibyte || bytes > 8 * mebibyte;
    workload.one_thread = true;
    workload.customise = read_after_each;
    add(rows, workload);
  }
}

}  // namespace eltjit::bench

#include "bench/harness/buffers.hpp"

#include "bench/harness/geometry.hpp"
#include "core/names.hpp"
#include "core/single_ops.hpp"
#include "ref/backends.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <random>

namespace eltjit::bench {
namespace {

// A prime, so that the repetition never lines up with an axis.
constexpr std::int64_t pattern_length = 16381;

// Magnitudes lie in [1/16, 2), or 32 times that for integers: no zeros, subnormals or overflows. Half of the
// booleans are true.
std::vector<std::byte> make_pattern(DType type, bool positive) {
  std::mt19937 random(static_cast<unsigned>(type));
  std::uniform_real_distribution<float> magnitude(0.0625F, 2);
  std::vector<float> values(pattern_length);
  for (float& value : values) {
    const float sign = !positive && !core::name_of(type).starts_with('u') && random() % 2 == 0 ? -1 : 1;
    value = sign * (is_integer(type) ? 32 : 1) * magnitude(random);
    if (type == DType::boolean) value = value > 0 ? 1 : 0;
  }
  std::vector<std::byte> pattern(pattern_length * core::size_of(type));
  convert(DType::f32, values.data(), type, pattern.data(), pattern_length);
  return pattern;
}

void fill_with_values(std::span<std::byte> memory, DType type, bool positive, int argument) {
  static std::map<std::pair<DType, bool>, std::vector<std::byte>> patterns;
  std::vector<std::byte>& pattern = patterns[{type, positive}];
  if (pattern.empty()) pattern = make_pattern(type, positive);
  std::size_t start = static_cast<std::size_t>(argument) * 499 * core::size_of(type);
  while (!memory.empty()) {
    const std::size_t length = std::min(memory.size(), pattern.size() - start);
    std::memcpy(memory.data(), pattern.data() + start, length);
    memory = memory.subspan(length);
    start = 0;
  }
}

// Of the pointer, in its buffer.
std::int64_t start_of(const core::Tensor& tensor, int rank, const Placement& placement) {
  if (placement.slice == 0) return placement.misalignment + std::max<std::int64_t>(-tensor.first_byte, 0);
  // In a dense layout the slices follow each other whole.
  const bool has_gaps = bytes_moved(tensor, rank) < tensor.bytes;
  return placement.slice * (has_gaps ? tensor.dims[rank - 1] * core::size_of(tensor.type) : tensor.bytes);
}

}  // namespace

std::shared_ptr<std::byte> allocate(std::size_t bytes) {
  bytes = std::max<std::size_t>(bytes, 1);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, bytes, MADV_HUGEPAGE);
  // So that no contender pays for the page faults.
  std::memset(memory, 0, bytes);
  return {static_cast<std::byte*>(memory), [bytes](std::byte* start) { munmap(start, bytes); }};
}

void convert(DType from, const void* source, DType to, void* result, std::int64_t count) {
  const Arguments arguments{const_cast<void*>(source), result};
  ref::make_scalar(core::resolve(core::copy_program({from, {count}}, {to, {count}}), {}))
      ->run(arguments.data());
}

bool is_integer(DType type) { return type != DType::boolean && !core::is_floating(type); }

Buffers::Buffers(const core::Problem& problem, Placements placements) : placements_(std::move(placements)) {
  const int count = static_cast<int>(problem.tensors.size());
  std::vector<std::size_t> sizes(count);
  for (int argument = 0; argument < count; ++argument) {
    const Placement& placement = placements_[argument];
    const core::Tensor& tensor = problem.tensors[argument];
    std::size_t& size = sizes[placement.shares < 0 ? argument : placement.shares];
    size = std::max<std::size_t>(size, start_of(tensor, problem.rank, placement) + tensor.end_byte());
  }
  for (int argument = 0; argument < count; ++argument) {
    const Placement& placement = placements_[argument];
    const core::Tensor& tensor = problem.tensors[argument];
    memory_.push_back(placement.shares < 0 ? allocate(sizes[argument]) : memory_[placement.shares]);
    if (tensor.is_written()) continue;
    fill_with_values({memory_.back().get(), sizes[argument]}, tensor.type, placement.positive, argument);
  }
}

Arguments Buffers::arguments(const core::Problem& problem) const {
  Arguments arguments;
  for (const auto& [argument, placement] : placements_) {
    arguments.push_back(memory_[argument].get() +
                        start_of(problem.tensors[argument], problem.rank, placement));
  }
  return arguments;
}

}  // namespace eltjit::bench

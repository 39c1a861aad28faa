#include "dispatch/cpu.hpp"

#include <cpuid.h>

#include <algorithm>

namespace eltjit::dispatch {
namespace {

using Leaf = CpuidValues::Leaf;

constexpr bool has_bit(std::uint32_t word, int bit) { return (word >> bit & 1U) != 0; }
constexpr int osxsave_bit = 27;

struct Requirement {
  std::string_view name;
  jit::Isa isa;  // The first that needs it.
  bool is_met;
};

auto requirements(const CpuidValues& values) {
  const std::uint32_t basic = values.features.ecx;
  const std::uint32_t extended = values.extended_features.ebx;
  const auto saves = [&](std::uint64_t state) {
    return has_bit(basic, osxsave_bit) && (values.xcr0 & state) == state;
  };
  return std::to_array<Requirement>({
      {"AVX2", jit::Isa::avx2, has_bit(extended, 5)},
      {"AVX", jit::Isa::avx2, has_bit(basic, 28)},
      {"FMA", jit::Isa::avx2, has_bit(basic, 12)},
      {"F16C", jit::Isa::avx2, has_bit(basic, 29)},
      {"XCR0.YMM", jit::Isa::avx2, saves(0x06)},
      {"AVX512F", jit::Isa::avx512, has_bit(extended, 16)},
      {"AVX512BW", jit::Isa::avx512, has_bit(extended, 30)},
      {"AVX512VL", jit::Isa::avx512, has_bit(extended, 31)},
      {"AVX512DQ", jit::Isa::avx512, has_bit(extended, 17)},
      {"XCR0.ZMM", jit::Isa::avx512, saves(0xE0)},
  });
}

std::string_view first_lack(const CpuidValues& values, jit::Isa isa) {
  for (const Requirement& requirement : requirements(values)) {
    if (requirement.isa <= isa && !requirement.is_met) return requirement.name;
  }
  return {};
}

// The size of the data cache at a level, or 0. A double, because garbage can multiply to 2^64.
double cache_bytes(const CpuidValues& values, std::uint32_t level) {
  constexpr std::uint32_t data = 1;
  constexpr std::uint32_t unified = 3;
  for (const Leaf& cache : values.caches) {
    const std::uint32_t kind = cache.eax & 31U;
    if ((kind != data && kind != unified) || (cache.eax >> 5 & 7U) != level) continue;
    const double ways = (cache.ebx >> 22) + 1.0;
    const double partitions = (cache.ebx >> 12 & 0x3FFU) + 1.0;
    const double line = (cache.ebx & 0xFFFU) + 1.0;
    const double sets = cache.ecx + 1.0;
    return ways * partitions * line * sets;
  }
  return 0;
}

void take_hint(std::int64_t& size, double reported, double low, double high) {
  if (reported != 0) size = static_cast<std::int64_t>(std::clamp(reported, low, high));
}

Leaf read_leaf(std::uint32_t number, std::uint32_t subleaf = 0) {
  Leaf leaf;
  __get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

std::uint64_t read_xcr0() {
  std::uint32_t low = 0;
  std::uint32_t high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return std::uint64_t{high} << 32 | low;
}

}  // namespace

CpuidValues read_cpuid() {
  CpuidValues values{.features = read_leaf(1), .extended_features = read_leaf(7)};
  if (has_bit(values.features.ecx, osxsave_bit)) values.xcr0 = read_xcr0();
  const std::uint32_t cache_leaf = read_leaf(4).eax != 0 ? 4 : 0x8000001D;
  for (std::uint32_t i = 0; i < values.caches.size(); ++i) {
    values.caches[i] = read_leaf(cache_leaf, i);
    if (values.caches[i].eax == 0) break;
  }
  return values;
}

Cpu detect_cpu(const CpuidValues& values) {
  Cpu cpu{first_lack(values, jit::Isa::avx2), first_lack(values, jit::Isa::avx512), {}};
  take_hint(cpu.target.l1_bytes, cache_bytes(values, 1), 16 << 10, 128 << 10);
  take_hint(cpu.target.l2_bytes, cache_bytes(values, 2), 256 << 10, 4 << 20);
  take_hint(cpu.target.last_cache_bytes, cache_bytes(values, 3), 4 << 20, 128 << 20);
  return cpu;
}

std::string feature_names(const CpuidValues& values) {
  std::string names;
  for (const Requirement& requirement : requirements(values)) {
    if (requirement.is_met) names.append(names.empty() ? "" : " ").append(requirement.name);
  }
  return names;
}

const Cpu& host_cpu() {
  static const Cpu cpu = detect_cpu(read_cpuid());
  return cpu;
}

}  // namespace eltjit::dispatch

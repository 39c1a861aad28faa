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

struct Cache {
  double bytes = 0;  // A double, because garbage can multiply to 2^64.
  int sharers = 1;
};

// The data cache at a level, if there is one.
Cache cache_at(const CpuidValues& values, std::uint32_t level) {
  constexpr std::uint32_t data = 1;
  constexpr std::uint32_t unified = 3;
  for (const Leaf& cache : values.caches) {
    const std::uint32_t kind = cache.eax & 31U;
    if ((kind != data && kind != unified) || (cache.eax >> 5 & 7U) != level) continue;
    const double ways = (cache.ebx >> 22) + 1.0;
    const double partitions = (cache.ebx >> 12 & 0x3FFU) + 1.0;
    const double line = (cache.ebx & 0xFFFU) + 1.0;
    const double sets = cache.ecx + 1.0;
    return {ways * partitions * line * sets, static_cast<int>(cache.eax >> 14 & 0xFFFU) + 1};
  }
  return {};
}

jit::Vendor vendor_of(const Leaf& identity) {
  if (identity.ebx == signature_INTEL_ebx && identity.ecx == signature_INTEL_ecx) return jit::Vendor::intel;
  return identity.ebx == signature_AMD_ebx && identity.ecx == signature_AMD_ecx ? jit::Vendor::amd
                                                                                : jit::Vendor::other;
}

jit::CpuKind kind_of(const jit::Target& target, bool has_avx512) {
  constexpr int first_zen_family = 23;
  if (target.vendor == jit::Vendor::amd && target.family >= first_zen_family) return jit::CpuKind::amd_zen;
  if (target.vendor != jit::Vendor::intel) return jit::CpuKind::unknown;
  // Cannon Lake, Ice Lake, Tiger Lake and Rocket Lake: every other CPU with AVX-512 is a server's.
  constexpr std::array clients_with_avx512{0x66, 0x7D, 0x7E, 0x8C, 0x8D, 0xA7};
  // Haswell, Broadwell (twice), Sierra Forest and Clearwater Forest.
  constexpr std::array servers_without_avx512{0x3F, 0x4F, 0x56, 0xAF, 0xDD};
  const auto is_among = [&](const auto& models) {
    return target.family == 6 && std::ranges::count(models, target.model) > 0;
  };
  const bool is_server = has_avx512 ? !is_among(clients_with_avx512) : is_among(servers_without_avx512);
  return is_server ? jit::CpuKind::intel_server : jit::CpuKind::intel_client;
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
  CpuidValues values{read_leaf(0), read_leaf(1), read_leaf(7), {}};
  if (values.extended_features.eax >= 1) values.further_features = read_leaf(7, 1);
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
  jit::Target& target = cpu.target;
  target.has_bf16 = has_bit(values.further_features.eax, 5);
  target.has_vbmi = has_bit(values.extended_features.ecx, 1);
  target.vendor = vendor_of(values.identity);
  const std::uint32_t version = values.features.eax;
  target.family = static_cast<int>((version >> 8 & 15U) + (version >> 20 & 255U));
  target.model = static_cast<int>((version >> 4 & 15U) | (version >> 12 & 0xF0U));
  take_hint(target.l1_bytes, cache_at(values, 1).bytes, 16 << 10, 128 << 10);
  take_hint(target.l2_bytes, cache_at(values, 2).bytes, 256 << 10, 4 << 20);
  take_hint(target.last_cache_bytes, cache_at(values, 3).bytes, 4 << 20, 128 << 20);
  target.last_cache_sharers = cache_at(values, 3).sharers;
  target.tuning = jit::tuning_of(kind_of(target, has_bit(values.extended_features.ebx, 16)));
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

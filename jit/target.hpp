// The machine that code is made for.
#pragma once

#include "jit/tuning.hpp"

#include <cstdint>

namespace eltjit::jit {

enum class Isa : std::uint8_t { avx2, avx512 };

constexpr int vector_bytes(Isa isa) { return isa == Isa::avx512 ? 64 : 32; }
constexpr bool has_masks(Isa isa) { return isa == Isa::avx512; }
constexpr int vector_registers(Isa isa) { return isa == Isa::avx512 ? 32 : 16; }

inline constexpr int quad_bytes = 16;
inline constexpr int cache_line_bytes = 64;

enum class Vendor : std::uint8_t { other, intel, amd };

// All that shapes the code, beside the problem. Only the ISA, its features and departures can change a
// result's bits.
struct Target {
  Isa isa = Isa::avx2;
  bool has_bf16 = false;        // AVX512_BF16.
  bool has_vbmi = false;        // AVX512_VBMI.
  bool may_flush_bf16 = false;  // A store below the smallest normal number may give zero.
  Vendor vendor = Vendor::other;
  int family = 0;
  int model = 0;
  std::int64_t l1_bytes = 32 << 10;
  std::int64_t l2_bytes = 512 << 10;
  std::int64_t last_cache_bytes = 32 << 20;
  int last_cache_sharers = 1;  // The hardware threads that share it.
  Tuning tuning = tuning_of(CpuKind::unknown);
  Departures departures{};
  int threads = 1;  // What `run` may use. It changes only the words of `explain`.

  // The part of the last cache that one thread can count on.
  std::int64_t last_cache_share() const;
};

}  // namespace eltjit::jit

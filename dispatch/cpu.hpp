// What the CPU and the operating system let us run.
#pragma once

#include "jit/target.hpp"

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace eltjit::dispatch {

// The raw values that detection depends on. A leaf that the CPU lacks is zero.
struct CpuidValues {
  struct Leaf {
    std::uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
  };

  Leaf identity;                 // Leaf 0.
  Leaf features;                 // Leaf 1.
  Leaf extended_features;        // Leaf 7,
  Leaf further_features;         // and its subleaf 1.
  std::array<Leaf, 8> caches{};  // The subleaves of leaf 4, or of AMD's 0x8000001D.
  std::uint64_t xcr0 = 0;
};

struct Cpu {
  // The first thing that an instruction set needs and does not have; empty if it can run.
  std::string_view avx2_lacks;
  std::string_view avx512_lacks;
  // All but the ISA and the threads. The cache sizes are hints, within sane bounds.
  jit::Target target;

  std::string_view lacks(jit::Isa isa) const { return isa == jit::Isa::avx512 ? avx512_lacks : avx2_lacks; }
};

CpuidValues read_cpuid();
Cpu detect_cpu(const CpuidValues& values);
// Such as "AVX FMA F16C AVX2": those present, of the features that matter here.
std::string feature_names(const CpuidValues& values);

// This process's, detected once.
const Cpu& host_cpu();

}  // namespace eltjit::dispatch

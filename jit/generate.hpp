// The generator: a problem in, position-independent machine code out.
#pragma once

#include "core/problem.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace eltjit::jit {

enum class Isa : std::uint8_t { avx2, avx512 };

// All that shapes the code, beside the problem.
struct Target {
  Isa isa = Isa::avx2;
  std::int64_t l1_bytes = 32 << 10;
  std::int64_t l2_bytes = 512 << 10;
  std::int64_t last_cache_bytes = 32 << 20;
};

// A pass is cut at any of these many equal steps, whatever its size.
inline constexpr int pass_steps = 4096;

// The most stack that generated code uses.
inline constexpr std::size_t max_stack_bytes = 320 << 10;

using ArrayEntry = void (*)(void* const* arguments);
// Does steps [begin, end) of a pass. Ranges that do not overlap may run at once, in any order.
using PassEntry = void (*)(void* const* arguments, std::int64_t begin, std::int64_t end);

struct MachineCode {
  struct Pass {
    std::size_t entry = 0;  // A PassEntry.
    int max_tasks = 1;      // More threads than this would not pay.
  };

  std::vector<std::uint8_t> bytes;  // Code, then constants. To be placed at a multiple of 64.
  std::size_t code_size = 0;        // Where the constants begin.
  std::size_t direct_entry = 0;     // The whole job, with one pointer parameter a tensor.
  std::size_t array_entry = 0;      // The whole job, as an ArrayEntry.
  std::size_t workspace_bytes =
      0;                     // If not 0, passes take one more argument: so much memory that they share.
  std::vector<Pass> passes;  // The same job, to be run in order. Empty where threads cannot pay.
};

// Throws Error, with the code `unsupported`, for block sizes that do not divide each other.
MachineCode generate(const core::Problem& problem, const Target& target);

// In words, what `generate` makes: the loop nests, the unrolling and any spills.
std::string explain(const core::Problem& problem, const Target& target);

}  // namespace eltjit::jit

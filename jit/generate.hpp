// The generator: a problem in, position-independent machine code out.
#pragma once

#include "core/problem.hpp"
#include "jit/limits.hpp"
#include "jit/run_order.hpp"
#include "jit/target.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace eltjit::jit {

// The arguments are the tensors, then the run-time extents if the problem has any.
using ArrayEntry = void (*)(void* const* arguments);

struct MachineCode {
  std::vector<std::uint8_t> bytes;  // Code, then constants. To be placed at a multiple of 64.
  std::size_t code_size = 0;        // Where the constants begin.
  // The whole job, with one parameter an argument and as an ArrayEntry. Neither exists if the
  // workspace outgrows the stack.
  std::size_t direct_entry = 0;
  std::size_t array_entry = 0;
  RunOrder run_order;  // The same job, for threads.
};

// Throws Error, with the code `unsupported`, for block sizes that do not divide each other, for a slice that
// starts inside a block, and past the budget for generation.
MachineCode generate(const core::Problem& problem, const Target& target);

// Throws Error unless the plan of `generate` passes jit/plan/verify.hpp.
void verify_plan(const core::Problem& problem, const Target& target, const std::int64_t* extents);

// In words, what `generate` makes: the loop nests, the unrolling and any spills.
std::string explain(const core::Problem& problem, const Target& target);

}  // namespace eltjit::jit

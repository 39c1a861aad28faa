// Register allocation for vectors and opmasks, while emitting.
//
// Straight-line code evicts the value whose next use is farthest. An innermost loop keeps in registers as
// many of its invariants and variables as its own values leave room for; any other loop begins and ends with
// none. What is not in a register is a memory operand: a constant, a spill slot, or a load that has one use.
// A rare path puts back whatever it evicts, so the usual one pays nothing for it.
#pragma once

#include "jit/emit/machine.hpp"
#include "jit/lower/routine.hpp"

#include <span>

namespace eltjit::jit {

struct Spills {
  int values = 0;
  int slots = 0;
};

Spills allocate_and_emit(const Routine& routine, std::span<const std::int32_t> order, int registers,
                         Machine& machine);

}  // namespace eltjit::jit

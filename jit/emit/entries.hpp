// The ways into a kernel: small adapters from the calling conventions of MachineCode to a routine's own,
// which frame.hpp describes.
#pragma once

#include "jit/emit/assembler.hpp"
#include "jit/plan/loops.hpp"

namespace eltjit::jit {

// From an array of arguments and, in rsi and rdx, a range of steps. Falls into what follows.
void emit_pass_entry(Assembler& a, int tensors);

// From one pointer parameter a tensor, for all steps. Falls into what follows.
void emit_direct_entry(Assembler& a, int tensors, bool threaded);

// Sets the range of a pass entry to all steps.
void emit_all_steps(Assembler& a);

// These two come between an entry and its routine.
void jump_if_misaligned(Assembler& a, TensorSet tensors, int alignment, const Xbyak::Label& target);
void jump_if_in_place(Assembler& a, TensorSet outputs, TensorSet inputs, const Xbyak::Label& target);

// Both whole-job entries of a kernel with several passes. A workspace, the last of `tensors`, is put on the
// stack.
void emit_sequence(Assembler& a, int tensors, MachineCode& code);

}  // namespace eltjit::jit

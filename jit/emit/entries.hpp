// The ways into a kernel: small adapters from the calling conventions of MachineCode to a routine's own,
// which frame.hpp describes.
#pragma once

#include "jit/emit/assembler.hpp"
#include "jit/emit/frame.hpp"

namespace eltjit::jit {

// From an array of arguments and, in rsi and rdx, a range of steps. Falls into what follows.
// With `runs_once`, only the range that has the last step does.
void emit_pass_entry(Assembler& a, int arguments, bool runs_once);

// From one parameter an argument, for all steps. Falls into what follows.
void emit_direct_entry(Assembler& a, int arguments, bool is_shared);

// From an array of arguments, for all steps. Falls into a pass entry.
void emit_array_entry(Assembler& a);

// These two come between an entry and its routine.
void jump_if_misaligned(Assembler& a, TensorSet tensors, int alignment, const Xbyak::Label& target);
void jump_if_in_place(Assembler& a, TensorSet outputs, TensorSet inputs, const Xbyak::Label& target);

// Both whole-job entries of a kernel that has more to do than one pass: they choose a variant of the
// schedule, put its workspace on the stack, and call its passes.
void emit_sequence(Assembler& a, const Parameters& parameters, MachineCode& code);

}  // namespace eltjit::jit

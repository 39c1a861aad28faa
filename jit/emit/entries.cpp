#include "jit/emit/entries.hpp"

#include "jit/emit/frame.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

using Xbyak::Reg64;

constexpr int register_arguments = argument_registers.size();

// Code is moved once it is made, so a call is by distance.
void call_at(Assembler& a, std::size_t offset) {
  a.db(0xE8);
  a.dd(static_cast<std::uint32_t>(offset - (a.getSize() + 4)));
}

template <class Emit>
void with_argument(Assembler& a, int tensor, Emit emit) {
  tensor < register_arguments ? emit(Reg64(argument_registers[tensor])) : emit(a.qword[a.rax + 8 * tensor]);
}

}  // namespace

void emit_pass_entry(Assembler& a, int tensors) {
  a.mov(a.rax, a.rdi);
  a.mov(a.r10, a.rsi);
  a.mov(a.r11, a.rdx);
  for (int tensor = 0; tensor < std::min(tensors, register_arguments); ++tensor) {
    a.mov(Reg64(argument_registers[tensor]), a.qword[a.rax + 8 * tensor]);
  }
}

void emit_direct_entry(Assembler& a, int tensors, bool threaded) {
  // Those past the sixth follow the return address.
  if (tensors > register_arguments) a.lea(a.rax, a.ptr[a.rsp + 8 - 8 * register_arguments]);
  if (!threaded) return;
  a.xor_(a.r10d, a.r10d);
  a.mov(a.r11d, pass_steps);
}

void emit_all_steps(Assembler& a) {
  a.xor_(a.esi, a.esi);
  a.mov(a.edx, pass_steps);
}

void jump_if_misaligned(Assembler& a, TensorSet tensors, int alignment, const Xbyak::Label& target) {
  for_each_member(tensors, [&](int tensor) {
    with_argument(a, tensor, [&](const Xbyak::Operand& pointer) { a.test(pointer, alignment - 1); });
    a.jnz(target, Assembler::T_NEAR);
  });
}

void jump_if_in_place(Assembler& a, TensorSet outputs, TensorSet inputs, const Xbyak::Label& target) {
  for_each_member(outputs, [&](int output) {
    for_each_member(inputs, [&](int input) {
      // No general register is free here, and a pop leaves the flags alone.
      a.push(a.r11);
      with_argument(a, output, [&](const Xbyak::Operand& pointer) { a.mov(a.r11, pointer); });
      with_argument(a, input, [&](const Xbyak::Operand& pointer) { a.cmp(a.r11, pointer); });
      a.pop(a.r11);
      a.jz(target, Assembler::T_NEAR);
    });
  });
}

void emit_sequence(Assembler& a, int tensors, MachineCode& code) {
  const auto emit_entry = [&](auto push_argument) {
    a.push(a.rbp);
    a.mov(a.rbp, a.rsp);
    int tensor = tensors;
    if (code.workspace_bytes > 0) {
      a.grow_stack(round_up(static_cast<std::int64_t>(code.workspace_bytes), 8));
      a.push(a.rsp);
      --tensor;
    }
    while (tensor-- > 0) push_argument(tensor);
    for (const MachineCode::Pass& pass : code.passes) {
      a.mov(a.rdi, a.rsp);
      emit_all_steps(a);
      call_at(a, pass.entry);
    }
    a.leave();
    a.ret();
  };
  code.array_entry = a.getSize();
  emit_entry([&](int tensor) { a.push(a.qword[a.rdi + 8 * tensor]); });
  code.direct_entry = a.getSize();
  emit_entry([&](int tensor) {
    tensor < register_arguments ? a.push(Reg64(argument_registers[tensor]))
                                : a.push(a.qword[a.rbp + 8 * (tensor - register_arguments + 2)]);
  });
}

}  // namespace eltjit::jit

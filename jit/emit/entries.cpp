#include "jit/emit/entries.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

using Xbyak::Reg64;

constexpr int register_arguments = argument_registers.size();

// Code is moved once it is made, so these go by distance.
void call_at(Assembler& a, std::size_t offset) {
  a.db(0xE8);
  a.dd(static_cast<std::uint32_t>(offset - (a.getSize() + 4)));
}

void jump_to(Assembler& a, std::size_t offset) {
  a.db(0xE9);
  a.dd(static_cast<std::uint32_t>(offset - (a.getSize() + 4)));
}

void emit_all_steps(Assembler& a) {
  a.xor_(a.esi, a.esi);
  a.mov(a.edx, pass_steps);
}

// With the array of arguments in rdi.
void emit_variant(Assembler& a, int arguments, const RunOrder::Variant& variant) {
  const std::int64_t workspace = variant.workspace_bytes.constant();
  if (variant.passes.size() == 1 && workspace == 0) {
    emit_all_steps(a);
    return jump_to(a, variant.passes[0].entry);
  }
  a.push(a.rbp);
  a.mov(a.rbp, a.rsp);
  if (workspace > 0) {
    a.and_(a.rsp, -cache_line_bytes);
    a.grow_stack(round_up(workspace, cache_line_bytes));
    a.push(a.rsp);
  }
  while (arguments-- > 0) a.push(a.qword[a.rdi + 8 * arguments]);
  for (const RunOrder::Pass& pass : variant.passes) {
    a.mov(a.rdi, a.rsp);
    emit_all_steps(a);
    call_at(a, pass.entry);
  }
  a.leave();
  a.ret();
}

}  // namespace

void emit_pass_entry(Assembler& a, int arguments, bool runs_once) {
  a.endbr64();
  if (runs_once) {
    Xbyak::Label has_last_step;
    a.xor_(a.esi, a.edx);
    a.test(a.esi, pass_steps);
    a.jnz(has_last_step);
    a.ret();
    a.L(has_last_step);
  }
  a.mov(a.rax, a.rdi);
  a.mov(a.r10, a.rsi);
  a.mov(a.r11, a.rdx);
  for (int index = 0; index < std::min(arguments, register_arguments); ++index) {
    a.mov(Reg64(argument_registers[index]), a.qword[a.rax + 8 * index]);
  }
}

void emit_direct_entry(Assembler& a, int arguments, bool is_shared) {
  a.endbr64();
  // Those past the sixth follow the return address.
  if (arguments > register_arguments) a.lea(a.rax, a.ptr[a.rsp + 8 - 8 * register_arguments]);
  if (!is_shared) return;
  a.xor_(a.r10d, a.r10d);
  a.mov(a.r11d, pass_steps);
}

void emit_array_entry(Assembler& a) {
  a.endbr64();
  emit_all_steps(a);
}

void jump_if_misaligned(Assembler& a, TensorSet tensors, int alignment, const Xbyak::Label& target) {
  for_each_member(tensors, [&](int tensor) {
    with_argument(a, tensor, [&](const Xbyak::Operand& pointer) { a.test(pointer, alignment - 1); });
    a.jnz(target, Assembler::T_NEAR);
  });
}

void jump_if_in_place(Assembler& a, TensorSet outputs, TensorSet inputs, const Xbyak::Label& target) {
  // No general register is free here. The red zone is.
  const Xbyak::Address kept = a.qword[a.rsp - 8];
  a.mov(kept, a.r11);
  for_each_member(outputs, [&](int output) {
    for_each_member(inputs, [&](int input) {
      with_argument(a, output, [&](const Xbyak::Operand& pointer) { a.mov(a.r11, pointer); });
      with_argument(a, input, [&](const Xbyak::Operand& pointer) { a.cmp(a.r11, pointer); });
      a.mov(a.r11, kept);
      a.jz(target, Assembler::T_NEAR);
    });
  });
}

void emit_sequence(Assembler& a, const Parameters& parameters, MachineCode& code) {
  const int arguments = parameters.workspace();
  code.array_entry = a.getSize();
  a.endbr64();
  if (code.run_order.variants.size() > 1) a.mov(a.r10, a.qword[a.rdi + 8 * parameters.extents()]);
  for (const RunOrder::Variant& variant : code.run_order.variants) {
    Xbyak::Label next;
    for (const Guard& guard : variant.guards) {
      emit_size(a, guard.size);
      a.mov(a.rax, guard.most);
      a.cmp(a.r11, a.rax);
      a.jg(next, Assembler::T_NEAR);
    }
    emit_variant(a, arguments, variant);
    a.L(next);
  }

  code.direct_entry = a.getSize();
  a.endbr64();
  a.push(a.rbp);
  a.mov(a.rbp, a.rsp);
  for (int index = arguments; index-- > 0;) {
    index < register_arguments ? a.push(Reg64(argument_registers[index]))
                               : a.push(a.qword[a.rbp + 8 * (index - register_arguments + 2)]);
  }
  a.mov(a.rdi, a.rsp);
  call_at(a, code.array_entry);
  a.leave();
  a.ret();
}

}  // namespace eltjit::jit

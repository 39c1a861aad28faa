#include "jit/emit/frame.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

using Xbyak::Reg64;
using Name = Xbyak::Operand;

constexpr int stack_alignment = 64;
constexpr std::size_t loop_alignment = 32;

bool fits_32_bits(std::int64_t value) { return value == static_cast<std::int32_t>(value); }
bool is_callee_saved(int reg) { return reg == Name::RBX || reg >= Name::R12; }

}  // namespace

Frame::Frame(Assembler& assembler, const Routine& routine, const Pass& pass)
    : a_(assembler),
      routine_(routine),
      pass_(pass),
      unused_{Name::R15, Name::R14, Name::R13, Name::R12, Name::RBX, Name::R10},
      stack_bytes_(pass.staged_bytes + pass.sums_bytes) {
  for (int tensor = 0; tensor < std::ssize(argument_registers); ++tensor) {
    if (contains(routine.tensors, tensor)) {
      pointers_[tensor].reg = argument_registers[tensor];
    } else {
      unused_.push_back(argument_registers[tensor]);
    }
  }
  const std::vector<Instruction>& code = routine.code.instructions();
  if (std::any_of(code.begin(), code.end(), [](const Instruction& it) { return it.is_constant(); })) {
    constants_ = new_word().reg;
    constant_offsets_.assign(code.size(), -1);
  }
  // Registers go first to what is used most often.
  const auto height = static_cast<std::size_t>(routine.scopes[0].height);
  if (height > 0) counters_.push_back(new_word());
  for_each_member(routine.tensors & ~(only(argument_registers.size()) - 1),
                  [&](int tensor) { pointers_[tensor] = new_word(); });
  while (counters_.size() < height) counters_.push_back(new_word());
  is_shared_ = std::any_of(routine.scopes.begin(), routine.scopes.end(),
                           [](const Scope& it) { return it.kind == Scope::Kind::shared; });
  if (is_shared_) {
    begin_ = new_stack_word();
    end_ = new_stack_word();
  }
  stack_bytes_ = round_up(stack_bytes_, stack_alignment);
  open_.reserve(height);  // Xbyak keeps the addresses of labels.
}

Frame::Word Frame::new_word() {
  if (unused_.empty()) return new_stack_word();
  const int reg = unused_.back();
  unused_.pop_back();
  if (is_callee_saved(reg)) saved_.push_back(reg);
  return {reg};
}

Frame::Word Frame::new_stack_word() {
  stack_bytes_ += 8;
  return {-1, static_cast<std::int32_t>(stack_bytes_ - 8)};
}

template <class Emit>
void Frame::with(const Word& word, Emit emit) {
  if (word.reg >= 0) {
    emit(Reg64(word.reg));
  } else {
    emit(a_.qword[a_.rsp + word.offset]);
  }
}

Xbyak::Address Frame::address(const Operand& operand) {
  if (operand.kind == Operand::Kind::spill_slot) {
    return a_.ptr[a_.rsp + (stack_bytes_ + std::int64_t{operand.index} * a_.vector_bytes())];
  }
  if (operand.kind == Operand::Kind::constant) {
    std::int32_t& offset = constant_offsets_[operand.index];
    if (offset < 0)
      offset = a_.add_constant(routine_.code.lanes_of(routine_.code.instructions()[operand.index]));
    return a_.ptr[Reg64(constants_) + offset];
  }
  const Word& pointer = pointers_[operand.index];
  if (pointer.reg < 0) a_.mov(a_.rax, a_.qword[a_.rsp + pointer.offset]);
  const Reg64 base = pointer.reg < 0 ? a_.rax : Reg64(pointer.reg);
  const std::int64_t offset = operand.offset - drift_[operand.index];
  if (fits_32_bits(offset)) return a_.ptr[base + static_cast<std::size_t>(offset)];
  a_.mov(a_.r11, offset);
  return a_.ptr[base + a_.r11];
}

void Frame::advance(int tensor, std::int64_t bytes) {
  if (bytes == 0) return;
  if (!fits_32_bits(bytes)) a_.mov(a_.r11, bytes);
  with(pointers_[tensor], [&](const Xbyak::Operand& pointer) {
    fits_32_bits(bytes) ? a_.add(pointer, static_cast<std::uint32_t>(bytes)) : a_.add(pointer, a_.r11);
  });
}

// Into rax: the trip of a shared loop at which a step begins.
void Frame::compute_trip(const Scope& scope, const Word& step) {
  a_.mov(a_.rax, scope.count);
  a_.imul(a_.rax, a_.qword[a_.rsp + step.offset]);
  a_.shr(a_.rax, std::countr_zero(unsigned{pass_steps}));
}

// Moves the pointers by rax trips.
void Frame::advance_by_trips(const Scope& scope, std::int64_t sign) {
  for_each_member(routine_.tensors, [&](int tensor) {
    if (scope.strides[tensor] == 0) return;
    a_.mov(a_.r11, sign * scope.strides[tensor]);
    a_.imul(a_.r11, a_.rax);
    with(pointers_[tensor], [&](const Xbyak::Operand& pointer) { a_.add(pointer, a_.r11); });
  });
}

void Frame::enter(const Scope& scope) {
  OpenLoop& loop = open_.emplace_back();
  loop.drift = drift_;
  loop.counter = counters_[scope.height];
  if (scope.kind == Scope::Kind::periodic) {
    with(open_.end()[-2].counter, [&](const Xbyak::Operand& counter) { a_.mov(a_.rax, counter); });
    a_.dec(a_.eax);
    a_.test(a_.eax, static_cast<std::uint32_t>(scope.count - 1));
    a_.jnz(loop.end, Assembler::T_NEAR);
    return;
  }
  if (scope.kind == Scope::Kind::shared) {
    compute_trip(scope, end_);
    with(loop.counter, [&](const Xbyak::Operand& counter) { a_.mov(counter, a_.rax); });
    compute_trip(scope, begin_);
    advance_by_trips(scope, 1);
    with(loop.counter, [&](const Xbyak::Operand& counter) { a_.sub(counter, a_.rax); });
    a_.jz(loop.end, Assembler::T_NEAR);
  } else if (loop.counter.reg >= 0) {
    a_.mov(Reg64(loop.counter.reg), scope.count);
  } else {
    a_.mov(a_.rax, scope.count);
    a_.mov(a_.qword[a_.rsp + loop.counter.offset], a_.rax);
  }
  if (scope.height == 0 && scope.count > 1) a_.pad_to(loop_alignment);
  a_.L(loop.top);
}

void Frame::leave(const Scope& scope) {
  OpenLoop& loop = open_.back();
  for_each_member(routine_.tensors, [&](int tensor) {
    advance(tensor, scope.strides[tensor] - (drift_[tensor] - loop.drift[tensor]));
    drift_[tensor] =
        loop.drift[tensor] + (scope.kind == Scope::Kind::counted ? scope.count * scope.strides[tensor] : 0);
  });
  if (scope.kind != Scope::Kind::periodic) {
    with(loop.counter, [&](const Xbyak::Operand& counter) { a_.dec(counter); });
    a_.jnz(loop.top);
  }
  if (scope.kind != Scope::Kind::counted) a_.L(loop.end);
  if (scope.kind == Scope::Kind::shared && scope.strides != PerTensor{}) {
    compute_trip(scope, end_);
    advance_by_trips(scope, -1);
  }
  open_.pop_back();
}

void Frame::emit_epilogue(int spill_slots) {
  stack_bytes_ += std::int64_t{spill_slots} * a_.vector_bytes();
  if (stack_bytes_ > 0) a_.leave();
  for (auto reg = saved_.rbegin(); reg != saved_.rend(); ++reg) a_.pop(Reg64(*reg));
  a_.vzeroupper();
  a_.ret();
}

void Frame::emit_prologue() {
  for (const int reg : saved_) a_.push(Reg64(reg));
  if (stack_bytes_ > 0) {
    a_.push(a_.rbp);
    a_.mov(a_.rbp, a_.rsp);
    a_.and_(a_.rsp, -stack_alignment);
    a_.grow_stack(round_up(stack_bytes_, stack_alignment));
  }
  if (is_shared_) {
    a_.mov(a_.qword[a_.rsp + begin_.offset], a_.r10);
    a_.mov(a_.qword[a_.rsp + end_.offset], a_.r11);
  }
  for_each_member(routine_.tensors & ~(only(argument_registers.size()) - 1), [&](int tensor) {
    if (tensor < core::max_tensors) {
      a_.mov(a_.r11, a_.qword[a_.rax + 8 * tensor]);
    } else {
      a_.lea(a_.r11, a_.ptr[a_.rsp + (tensor == staged_tensor ? 0 : pass_.staged_bytes)]);
    }
    with(pointers_[tensor], [&](const Xbyak::Operand& pointer) { a_.mov(pointer, a_.r11); });
  });
  if (constants_ >= 0) a_.lea(Reg64(constants_), a_.ptr[a_.rip + a_.constants_label()]);
}

}  // namespace eltjit::jit

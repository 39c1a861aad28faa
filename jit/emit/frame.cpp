#include "jit/emit/frame.hpp"

#include "jit/lower/geometry.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace eltjit::jit {
namespace {

using Xbyak::Reg64;
using Name = Xbyak::Operand;

constexpr std::size_t loop_alignment = 32;
constexpr int step_bits = std::countr_zero(unsigned{pass_steps});
// A sweep seldom walks more scratch tensors.
constexpr int scratch_registers = 3;

bool fits_32_bits(Size size) {
  return size.is_constant() && size.constant() == static_cast<std::int32_t>(size.constant());
}
bool is_callee_saved(int reg) { return reg == Name::RBX || reg >= Name::R12; }
bool is_shared(const Scope& scope) {
  return scope.kind == Scope::Kind::dividing || scope.kind == Scope::Kind::spanning;
}

}  // namespace

Frame::Frame(Assembler& assembler, const Routine& routine, const Pass& pass, const Parameters& parameters)
    : a_(assembler),
      routine_(routine),
      pass_(pass),
      parameters_(parameters),
      numbers_(assembler),
      aligned_bytes_(pass.scratch_bytes) {
  unused_.reserve(12);
  unused_ = {Name::R15, Name::R14, Name::R13, Name::R12, Name::RBX, Name::R10};
  TensorSet arguments = 0;  // Those that the routine reads, or has a view of.
  for_each_member(routine.tensors, [&](int tensor) {
    if (pass.tensors[tensor].is_argument()) arguments |= only(pass.tensors[tensor].argument);
  });
  for (int index = 0; index < std::ssize(argument_registers); ++index) {
    if (contains(arguments, index)) {
      pointers_[index].reg = argument_registers[index];
    } else {
      unused_.push_back(argument_registers[index]);
    }
  }
  const std::vector<Instruction>& code = routine.code.instructions();
  if (std::any_of(code.begin(), code.end(), [](const Instruction& it) { return it.is_constant(); })) {
    constants_ = take_word(0).reg;
    constant_offsets_.assign(code.size(), -1);
  }
  for_each_member(routine.tensors, [&](int tensor) {
    if (pass.tensors[tensor].kind == Tensor::Kind::scratch) scratch_ |= only(tensor);
    if (pass.tensors[tensor].kind == Tensor::Kind::counter) counters_ |= only(tensor);
  });
  reserved_ += std::min(std::popcount(scratch_), scratch_registers);
  for_each_member(routine.tensors & ~scratch_, [&](int index) {
    const Tensor& tensor = pass.tensors[index];
    if (pointers_[index].reg < 0)
      pointers_[index] = take_word(contains(counters_, index) ? SIZE_MAX : reserved_);
    const Size origin = tensor.place + tensor.origin * unit_of(tensor);
    if (!origin.is_constant()) numbers_.word_of(origin);
  });
  if (pass.is_shared) range_ = {numbers_.new_word(), numbers_.new_word()};
  if (parameters.has_extents || parameters.has_workspace) spare_word_ = numbers_.new_word();
  open_.reserve(routine.scopes[0].height);  // Xbyak keeps the addresses of labels.
}

Frame::Word Frame::take_word(std::size_t to_leave) {
  if (unused_.size() > to_leave) {
    const int reg = unused_.back();
    unused_.pop_back();
    if (is_callee_saved(reg) && std::ranges::count(saved_, reg) == 0) saved_.push_back(reg);
    return {reg};
  }
  if (unused_words_.empty()) return {-1, numbers_.new_word()};
  const std::int32_t offset = unused_words_.back();
  unused_words_.pop_back();
  return {-1, offset};
}

void Frame::give_back(const Word& word) {
  word.reg >= 0 ? unused_.push_back(word.reg) : unused_words_.push_back(word.offset);
}

template <class Emit>
void Frame::with(const Word& word, Emit emit) {
  if (word.reg >= 0) {
    emit(Reg64(word.reg));
  } else {
    emit(stack_word(word.offset));
  }
}

void Frame::load(const Reg64& reg, Size size) {
  size.is_constant() ? a_.mov(reg, size.constant()) : a_.mov(reg, stack_word(numbers_.word_of(size)));
}

Xbyak::Address Frame::address(const Operand& operand) {
  if (operand.kind == Operand::Kind::spill_slot) {
    return a_.ptr[a_.rsp + (aligned_bytes_ + std::int64_t{operand.index} * a_.vector_bytes())];
  }
  if (operand.kind == Operand::Kind::constant) {
    std::int32_t& offset = constant_offsets_[operand.index];
    if (offset < 0)
      offset = a_.add_constant(routine_.code.lanes_of(routine_.code.instructions()[operand.index]));
    return a_.ptr[Reg64(constants_) + offset];
  }
  const Pointer named = routine_.pointer(operand.index);
  if (operand.parked >= 0)
    return steered(address({operand.kind, operand.index, operand.offset}), named, operand.parked);
  const int tensor = named.tensor;
  const Size displacement = named.displacement;
  if (tensor == Pointer::to_number) return a_.ptr[a_.rbp + numbers_.word_of(displacement)];
  const Word& pointer = pointers_[tensor];
  if (contains(counters_, tensor)) return a_.ptr[a_.rbp + pointer.offset];

  Size offset = displacement + operand.offset - drift_[tensor];
  Reg64 base = a_.rax;
  if (contains(scratch_ & ~pointed_to_, tensor)) {
    base = a_.rsp;
    offset += pass_.tensors[tensor].place;
  } else if (pointer.reg >= 0) {
    base = Reg64(pointer.reg);
  } else {
    a_.mov(a_.rax, stack_word(pointer.offset));
  }
  if (fits_32_bits(offset)) return a_.ptr[base + static_cast<std::size_t>(offset.constant())];
  // Neighbours share a word.
  const std::int64_t near = fits_32_bits(offset.constant_part()) ? offset.constant_part() : 0;
  load(a_.r11, offset - near);
  return a_.ptr[base + a_.r11 + static_cast<std::size_t>(near)];
}

// A skipped access goes to the red zone below the stack pointer, which holds nothing.
Xbyak::Address Frame::steered(const Xbyak::Address& unmoved, const Pointer& pointer, int slot) {
  Xbyak::RegExp place = unmoved.getRegExp();
  if (place.getIndex().getBit() != 0) {
    a_.lea(a_.rax, unmoved);
    place = a_.rax;
  }
  const int within = pointer.lane * pointer.offset_bytes % a_.vector_bytes();
  const Xbyak::RegExp offset = address({Operand::Kind::spill_slot, slot}).getRegExp() + within;
  const bool is_wide = pointer.offset_bytes == 8;
  is_wide ? a_.mov(a_.r11, a_.qword[offset]) : a_.movsxd(a_.r11, a_.dword[offset]);
  place = place + a_.r11 * unit_of(pass_.tensors[pointer.tensor]);
  if (!pointer.may_skip) return a_.ptr[place];

  is_wide ? a_.cmp(a_.r11, 1) : a_.cmp(a_.r11d, 1);  // Only the lowest integer overflows.
  a_.lea(a_.r11, a_.ptr[place]);
  a_.lea(a_.rax, a_.ptr[a_.rsp - 128]);
  a_.cmovo(a_.r11, a_.rax);
  return a_.ptr[a_.r11];
}

void Frame::advance(int tensor, Size bytes) {
  if (bytes == 0) return;
  if (!fits_32_bits(bytes)) load(a_.r11, bytes);
  with(pointers_[tensor], [&](const Xbyak::Operand& pointer) {
    fits_32_bits(bytes) ? a_.add(pointer, static_cast<std::uint32_t>(bytes.constant()))
                        : a_.add(pointer, a_.r11);
  });
}

// Into rax: the trip of a shared loop in which a step falls, or else the next.
void Frame::compute_trip(const Scope& scope, std::int32_t step, bool rounds_up) {
  load(a_.rax, scope.count);
  a_.imul(a_.rax, stack_word(step));
  if (rounds_up) a_.add(a_.rax, pass_steps - 1);
  a_.shr(a_.rax, step_bits);
}

// Moves pointers by rax trips. Those with one stride share the multiplication.
void Frame::advance_by_trips(const Scope& scope, TensorSet tensors, std::int64_t sign) {
  std::optional<Size> held;
  for_each_member(tensors, [&](int tensor) {
    const Size stride = scope.strides[tensor];
    if (std::exchange(held, stride) != stride) {
      load(a_.r11, stride);
      a_.imul(a_.r11, a_.rax);
    }
    with(pointers_[tensor], [&](const Xbyak::Operand& pointer) {
      sign > 0 ? a_.add(pointer, a_.r11) : a_.sub(pointer, a_.r11);
    });
  });
}

void Frame::enter_shared(const Scope& scope, OpenLoop& loop) {
  const bool spans = scope.kind == Scope::Kind::spanning;
  loop.outer_range = range_;
  compute_trip(scope, range_.end, spans);
  with(loop.counter, [&](const Xbyak::Operand& counter) { a_.mov(counter, a_.rax); });
  compute_trip(scope, range_.begin, false);
  advance_by_trips(scope, scope.strides.non_zero(), 1);
  with(loop.counter, [&](const Xbyak::Operand& counter) { a_.sub(counter, a_.rax); });
  a_.jz(loop.end, Assembler::T_NEAR);
  if (!spans) return;
  // Each trip has all the steps of a pass, and these count from the first trip's start.
  range_ = {take_word(SIZE_MAX).offset, take_word(SIZE_MAX).offset};
  loop.steps_left = take_word(SIZE_MAX).offset;
  a_.shl(a_.rax, step_bits);
  for (const auto& [from, to] :
       {std::pair(loop.outer_range.begin, range_.begin), std::pair(loop.outer_range.end, loop.steps_left)}) {
    load(a_.r11, scope.count);
    a_.imul(a_.r11, stack_word(from));
    a_.sub(a_.r11, a_.rax);
    a_.mov(stack_word(to), a_.r11);
  }
}

void Frame::narrow_range(const OpenLoop& loop) {
  a_.mov(a_.eax, pass_steps);
  a_.cmp(a_.rax, stack_word(loop.steps_left));
  a_.cmovg(a_.rax, stack_word(loop.steps_left));
  a_.mov(stack_word(range_.end), a_.rax);
}

void Frame::enter(const Scope& scope) {
  OpenLoop& loop = open_.emplace_back();
  loop.drift = drift_;
  // Outer loops leave registers for the innermost.
  loop.counter = take_word(
      scope.height == 0 ? 0 : reserved_ - std::min<std::size_t>(std::popcount(pointed_to_), reserved_ - 1));
  loop.taken_up = scope.strides.non_zero() & scratch_ & ~pointed_to_;
  pointed_to_ |= loop.taken_up;
  for_each_member(loop.taken_up, [&](int tensor) {
    const Word& pointer = pointers_[tensor] = take_word(scope.height == 0 ? 0 : 1);
    a_.lea(pointer.reg >= 0 ? Reg64(pointer.reg) : a_.rax,
           a_.ptr[a_.rsp + pass_.tensors[tensor].place.constant()]);
    if (pointer.reg < 0) a_.mov(stack_word(pointer.offset), a_.rax);
  });
  if (is_shared(scope)) {
    enter_shared(scope, loop);
  } else {
    const Reg64 count = loop.counter.reg >= 0 ? Reg64(loop.counter.reg) : a_.rax;
    load(count, scope.count);
    if (scope.kind == Scope::Kind::run) {
      with(open_.end()[-2].counter, [&](const Xbyak::Operand& left) {
        a_.cmp(count, left);
        a_.cmovg(count, left);
        a_.sub(left, count);
      });
    }
    if (loop.counter.reg < 0) a_.mov(stack_word(loop.counter.offset), a_.rax);
    if (!scope.count.is_constant()) {
      a_.test(count, count);
      a_.jz(loop.end, Assembler::T_NEAR);
    }
  }
  if (scope.is_innermost_loop()) a_.pad_to(loop_alignment);
  a_.L(loop.top);
  if (scope.kind == Scope::Kind::spanning) narrow_range(loop);
}

void Frame::leave(const Scope& scope) {
  OpenLoop& loop = open_.back();
  const bool spans = scope.kind == Scope::Kind::spanning;
  // A run moves the pointers and the counter of the runs around it, and those account for the drift.
  const bool are_runs = scope.kind == Scope::Kind::runs;
  for_each_member(scope.strides.non_zero() | drift_.non_zero() | loop.drift.non_zero(), [&](int tensor) {
    advance(tensor, (are_runs ? 0 : scope.strides[tensor]) - (drift_[tensor] - loop.drift[tensor]));
  });
  if (spans) {
    a_.mov(stack_word(range_.begin), 0);
    a_.sub(stack_word(loop.steps_left), pass_steps);
    for (const std::int32_t word : {range_.begin, range_.end, loop.steps_left}) give_back({-1, word});
    range_ = loop.outer_range;
  }
  if (scope.repeats) {
    with(loop.counter,
         [&](const Xbyak::Operand& counter) { are_runs ? a_.cmp(counter, 0) : a_.dec(counter); });
    a_.jnz(loop.top);
  }
  if (is_shared(scope) || !scope.count.is_constant()) a_.L(loop.end);

  drift_ = loop.drift;
  const TensorSet moved = scope.strides.non_zero() & ~loop.taken_up;
  if (is_shared(scope) && moved != 0) {
    compute_trip(scope, range_.end, spans);
    advance_by_trips(scope, moved, -1);
  }
  for_each_member(is_shared(scope) || scope.kind == Scope::Kind::run ? 0 : moved, [&](int tensor) {
    // A counter is read as it is, so it must not drift.
    const Size distance = scope.strides[tensor] * scope.count;
    contains(counters_, tensor) ? advance(tensor, distance * -1)
                                : drift_.set(tensor, drift_[tensor] + distance);
  });
  for_each_member(loop.taken_up, [&](int tensor) { give_back(pointers_[tensor]); });
  pointed_to_ &= ~loop.taken_up;
  give_back(loop.counter);
  open_.pop_back();
}

void Frame::emit_epilogue(int spill_slots) {
  aligned_bytes_ += std::int64_t{spill_slots} * a_.vector_bytes();
  if (stack_bytes() > 0) a_.lea(a_.rsp, a_.ptr[a_.rbp - 8 * saved_.size()]);
  for (auto reg = saved_.rbegin(); reg != saved_.rend(); ++reg) a_.pop(Reg64(*reg));
  a_.pop(a_.rbp);
  a_.vzeroupper();
  a_.ret();
}

void Frame::emit_prologue() {
  a_.push(a_.rbp);
  a_.mov(a_.rbp, a_.rsp);
  for (const int reg : saved_) a_.push(Reg64(reg));
  if (numbers_.words() > 0) a_.grow_stack(Numbers::saved_bytes + 8 * (numbers_.words() - std::ssize(saved_)));
  if (aligned_bytes_ > 0) {
    a_.and_(a_.rsp, -cache_line_bytes);
    a_.grow_stack(round_up(aligned_bytes_, cache_line_bytes));
  }
  if (pass_.is_shared) {
    for (const auto& [step, word, mirrored] :
         {std::tuple(a_.r10, range_.begin, range_.end), std::tuple(a_.r11, range_.end, range_.begin)}) {
      if (pass_.is_reversed) {
        a_.neg(step);
        a_.add(step, pass_steps);
      }
      a_.mov(stack_word(pass_.is_reversed ? mirrored : word), step);
    }
  }
  if (numbers_.needs_extents()) {
    with_argument(a_, parameters_.extents(), [&](const Xbyak::Operand& extents) { a_.mov(a_.r10, extents); });
    a_.mov(stack_word(spare_word_), a_.rax);
    numbers_.emit();
    a_.mov(a_.rax, stack_word(spare_word_));
  }
  emit_pointers();
  if (constants_ >= 0) a_.lea(Reg64(constants_), a_.ptr[a_.rip + a_.constants_label()]);
}

void Frame::emit_pointers() {
  // Its register may be about to go to another.
  if (parameters_.has_workspace) {
    with_argument(a_, parameters_.workspace(),
                  [&](const Xbyak::Operand& workspace) { a_.mov(a_.r11, workspace); });
    a_.mov(stack_word(spare_word_), a_.r11);
  }
  for_each_member(routine_.tensors & ~scratch_, [&](int index) {
    const Tensor& tensor = pass_.tensors[index];
    if (tensor.argument == index && index < std::ssize(argument_registers)) return;
    if (tensor.is_argument()) {
      with_argument(a_, tensor.argument, [&](const Xbyak::Operand& pointer) { a_.mov(a_.r11, pointer); });
    } else {
      tensor.kind == Tensor::Kind::counter ? a_.xor_(a_.r11d, a_.r11d)
                                           : a_.mov(a_.r11, stack_word(spare_word_));
    }
    with(pointers_[index], [&](const Xbyak::Operand& pointer) { a_.mov(pointer, a_.r11); });
  });
  // Only now, since a view starts from its argument as that was given.
  for_each_member(routine_.tensors & ~scratch_, [&](int index) {
    const Tensor& tensor = pass_.tensors[index];
    advance(index, tensor.place + tensor.origin * unit_of(tensor));
  });
}

}  // namespace eltjit::jit

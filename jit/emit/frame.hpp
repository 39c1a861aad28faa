// A routine's general registers and stack: its pointers, its loops, its prologue and its epilogue.
//
// A routine is entered with its first six arguments in the argument registers, the address at which the
// first would lie in an array of all of them in rax, and its range of steps in r10 and r11.
// After the prologue, rax and r11 are scratch. Words lie below the frame pointer; scratch tensors and then
// spilled vectors lie above the stack pointer.
#pragma once

#include "jit/emit/assembler.hpp"
#include "jit/emit/machine.hpp"
#include "jit/emit/numbers.hpp"
#include "jit/plan/plan.hpp"

#include <vector>

namespace eltjit::jit {

inline constexpr std::array<int, 6> argument_registers{Xbyak::Operand::RDI, Xbyak::Operand::RSI,
                                                       Xbyak::Operand::RDX, Xbyak::Operand::RCX,
                                                       Xbyak::Operand::R8,  Xbyak::Operand::R9};

// A pass's arguments are the tensors, then the extents and the workspace where there are any.
struct Parameters {
  int tensors = 0;
  bool has_extents = false;
  bool has_workspace = false;

  int extents() const { return tensors; }
  int workspace() const { return tensors + (has_extents ? 1 : 0); }
  int count() const { return workspace() + (has_workspace ? 1 : 0); }
};

// Calls `emit` with an argument, as a routine finds it on entry.
template <class Emit>
void with_argument(Assembler& a, int index, Emit emit) {
  index < std::ssize(argument_registers) ? emit(Xbyak::Reg64(argument_registers[index]))
                                         : emit(a.qword[a.rax + 8 * index]);
}

class Frame {
 public:
  Frame(Assembler& assembler, const Routine& routine, const Pass& pass, const Parameters& parameters);

  // May use the scratch registers.
  Xbyak::Address address(const Operand& operand);

  void enter(const Scope& scope);
  void leave(const Scope& scope);

  // Both follow the routine's own code, as only that tells the frame's size.
  void emit_epilogue(int spill_slots);
  void emit_prologue();

  std::int64_t stack_bytes() const { return aligned_bytes_ + 8 * numbers_.words(); }

 private:
  // A general register, or else an offset from the frame pointer.
  struct Word {
    int reg = -1;
    std::int32_t offset = 0;
  };

  struct Range {
    std::int32_t begin = 0;
    std::int32_t end = 0;
  };

  struct OpenLoop {
    Xbyak::Label top;
    Xbyak::Label end;
    PerTensor drift{};
    Word counter;
    TensorSet taken_up = 0;  // Scratch tensors that have a pointer only inside it.
    Range outer_range;
    std::int32_t steps_left = 0;
  };

  // A register, if that leaves so many.
  Word take_word(std::size_t to_leave);
  void give_back(const Word& word);
  template <class Emit>
  void with(const Word& word, Emit emit);
  Xbyak::Address stack_word(std::int32_t offset) const { return a_.qword[a_.rbp + offset]; }
  void load(const Xbyak::Reg64& reg, Size size);
  Xbyak::Address steered(const Xbyak::Address& unmoved, const Pointer& pointer, int slot);
  void advance(int tensor, Size bytes);
  void advance_by_trips(const Scope& scope, TensorSet tensors, std::int64_t sign);
  void compute_trip(const Scope& scope, std::int32_t step, bool rounds_up);
  void enter_shared(const Scope& scope, OpenLoop& loop);
  void narrow_range(const OpenLoop& loop);
  void emit_pointers();

  Assembler& a_;
  const Routine& routine_;
  const Pass& pass_;
  Parameters parameters_;
  Numbers numbers_;
  std::vector<int> unused_;  // Registers, the cheapest last.
  std::vector<std::int32_t> unused_words_;
  std::vector<int> saved_;
  std::array<Word, max_pass_tensors> pointers_{};
  TensorSet scratch_ = 0;
  TensorSet counters_ = 0;
  TensorSet pointed_to_ = 0;  // The scratch tensors that have a pointer now.
  std::size_t reserved_ = 1;  // Registers, for the innermost loops.
  std::int32_t spare_word_ = 0;
  Range range_;
  int constants_ = -1;
  std::vector<std::int32_t> constant_offsets_;
  // How far each pointer has run ahead of its loops' indices: a loop that ends does not move it back.
  PerTensor drift_{};
  std::vector<OpenLoop> open_;
  std::int64_t aligned_bytes_;
};

}  // namespace eltjit::jit

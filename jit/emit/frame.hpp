// A routine's general registers and stack: its pointers, its loops, its prologue and its epilogue.
//
// A routine is entered with its first six tensors in the argument registers, the address at which the
// first would lie in an array of all of them in rax, and its range of steps in r10 and r11.
// After the prologue, rax and r11 are scratch.
#pragma once

#include "jit/emit/assembler.hpp"
#include "jit/emit/machine.hpp"
#include "jit/plan/plan.hpp"

#include <vector>

namespace eltjit::jit {

inline constexpr std::array<int, 6> argument_registers{Xbyak::Operand::RDI, Xbyak::Operand::RSI,
                                                       Xbyak::Operand::RDX, Xbyak::Operand::RCX,
                                                       Xbyak::Operand::R8,  Xbyak::Operand::R9};

class Frame {
 public:
  Frame(Assembler& assembler, const Routine& routine, const Pass& pass);

  // May use the scratch registers.
  Xbyak::Address address(const Operand& operand);

  void enter(const Scope& scope);
  void leave(const Scope& scope);

  // Both follow the routine's own code, as only that tells the frame's size.
  void emit_epilogue(int spill_slots);
  void emit_prologue();

  std::int64_t stack_bytes() const { return stack_bytes_; }

 private:
  // A general register, or else eight bytes of the stack.
  struct Word {
    int reg = -1;
    std::int32_t offset = 0;
  };

  struct OpenLoop {
    Xbyak::Label top;
    Xbyak::Label end;
    PerTensor drift{};
    Word counter;
  };

  Word new_word();
  Word new_stack_word();
  template <class Emit>
  void with(const Word& word, Emit emit);
  void advance(int tensor, std::int64_t bytes);
  void compute_trip(const Scope& scope, const Word& step);
  void advance_by_trips(const Scope& scope, std::int64_t sign);

  Assembler& a_;
  const Routine& routine_;
  const Pass& pass_;
  std::vector<int> unused_;  // Registers, the cheapest last.
  std::vector<int> saved_;
  std::array<Word, tensor_slots> pointers_{};
  std::vector<Word> counters_;  // By the height of the loop.
  Word begin_, end_;
  int constants_ = -1;
  std::vector<std::int32_t> constant_offsets_;
  bool is_shared_ = false;
  // How far each pointer has run ahead of its loops' indices: a loop that ends does not move it back.
  PerTensor drift_{};
  std::vector<OpenLoop> open_;
  std::int64_t stack_bytes_;
};

}  // namespace eltjit::jit

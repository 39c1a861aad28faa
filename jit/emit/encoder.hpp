// Primitives into x86 instructions. This class has those that every vector width spells alike; an ISA
// adds the rest in a file of its own.
#pragma once

#include "jit/emit/assembler.hpp"
#include "jit/emit/frame.hpp"
#include "jit/emit/machine.hpp"
#include "jit/emit/realign.hpp"

#include <memory>
#include <optional>

namespace eltjit::jit {

// What becomes of `stream`.
enum class Streaming : std::uint8_t {
  off,        // An ordinary store.
  realigned,  // Its place must be aligned to four bytes. See jit/emit/realign.hpp.
  whole,      // Its place must be aligned to its size.
};

// An instruction's operands as Xbyak takes them. `flexible` is the one that may be in memory. An opmask is
// given as the vector register of its number.
struct Arguments {
  const Xbyak::Xmm& result;
  const Xbyak::Xmm& first;
  const Xbyak::Xmm& second;
  const Xbyak::Xmm& third;
  const Xbyak::Operand& flexible;
  std::uint8_t immediate;

  const Xbyak::Address& place() const { return static_cast<const Xbyak::Address&>(flexible); }
};

// The low `bytes` of a register, a quad at least.
const Xbyak::Xmm& view(int reg, int bytes);
inline const Xbyak::Xmm& view(const Xbyak::Xmm& reg, int bytes) { return view(reg.getIdx(), bytes); }
// Xbyak asks for this class where a register is wider than a quad.
inline Xbyak::Ymm ymm(const Xbyak::Xmm& reg) { return Xbyak::Ymm(reg.getIdx(), reg.getKind(), reg.getBit()); }

// The immediates that both ISAs use.
std::uint8_t rounding_immediate(const Instruction& instruction);
std::uint8_t float_comparison_immediate(const Instruction& instruction);

// Those that work on registers. In instructions.cpp.
void encode_shared(Assembler& a, const Instruction& instruction, const Arguments& arguments);

class Encoder : public Machine {
 public:
  Encoder(Assembler& assembler, Frame& frame, Streaming streaming)
      : a_(assembler), frame_(frame), streaming_(streaming) {}

  // How many vector registers, from the first, the allocator may use.
  int free_registers() const {
    return registers() -
           (streaming_ == Streaming::realigned ? Realigner::scratch_registers(a_.vector_bytes()) : 0);
  }

  int begin(const VectorCode& code, std::span<const std::int32_t> order) final;
  void end() final;
  void enter(const Scope& scope) final { frame_.enter(scope); }
  void leave(const Scope& scope) final { frame_.leave(scope); }
  void begin_skip(int mask, Type type) final;
  void end_skip() final { a_.L(*skipped_); }
  void encode(const Instruction& instruction, int result, const Operands& operands) final;
  void copy(int result, const Operand& source) final;
  void spill(const Operand& slot, int source) final;

 protected:
  virtual int registers() const = 0;
  // Returns false for a primitive that is not its own.
  virtual bool encode_own(const Instruction& instruction, const Arguments& arguments) = 0;
  // Sets the zero flag if the mask holds in no lane.
  virtual void test(const Xbyak::Xmm& mask, Type type) = 0;

  Assembler& a_;

 private:
  void encode_fused(const Instruction& instruction, int result, const Operands& operands);
  void encode_stream(const Instruction& instruction, const Operands& operands);
  void encode_memory(const Instruction& instruction, const Arguments& arguments);
  const Xbyak::Xmm& vector(int reg) const { return view(reg, a_.vector_bytes()); }
  int width_of(const Instruction& instruction) const { return widths_[&instruction - first_]; }

  Frame& frame_;
  const Instruction* first_ = nullptr;  // Of the code.
  std::vector<std::uint8_t> widths_;
  Streaming streaming_;
  std::optional<Realigner> realigner_;
  std::optional<Xbyak::Label> skipped_;
};

std::unique_ptr<Encoder> make_avx2_encoder(Assembler& assembler, Frame& frame, Streaming streaming);
std::unique_ptr<Encoder> make_avx512_encoder(Assembler& assembler, Frame& frame, Streaming streaming);

}  // namespace eltjit::jit

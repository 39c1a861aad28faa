// What the register allocator asks of the machine. It knows nothing of x86 beyond this.
#pragma once

#include "jit/lower/routine.hpp"

#include <array>
#include <cstdint>
#include <span>

namespace eltjit::jit {

// Registers are numbered in one row: the vectors, then the opmasks.
inline constexpr int first_opmask = 32;
inline constexpr int opmask_count = 8;

struct Operand {
  enum class Kind : std::uint8_t { none, in_register, tensor, spill_slot, constant };

  Kind kind = Kind::none;
  std::int32_t index = 0;    // Of the register, the pointer, the slot, or the constant's instruction.
  std::int64_t offset = 0;   // From a pointer, in bytes.
  std::int32_t parked = -1;  // The spill slot of the offsets that move the pointer, if any do.

  bool is_in_memory() const { return kind > Kind::in_register; }
};

using Operands = std::array<Operand, 3>;

class Machine {
 public:
  virtual ~Machine() = default;

  // Around the whole routine. The first returns how many spill slots the machine takes for itself.
  virtual int begin(const VectorCode& code, std::span<const std::int32_t> order) = 0;
  virtual void end() = 0;
  virtual void enter(const Scope& scope) = 0;
  virtual void leave(const Scope& scope) = 0;
  // What lies between the two runs only if the mask holds in some lane.
  virtual void begin_skip(int mask, Type type) = 0;
  virtual void end_skip() = 0;
  // The operands are as `form_of` allows. A memory instruction's third operand is its place in the tensor.
  virtual void encode(const Instruction& instruction, int result, const Operands& operands) = 0;
  virtual void copy(int result, const Operand& source) = 0;
  virtual void spill(const Operand& slot, int source) = 0;
};

struct Form {
  int memory_operand = -1;  // Which operand may be in memory, unless it is an opmask.
  int memory_divisor = 1;   // It is read as this fraction of a vector,
  bool reads_quad = false;  // or as one quad.
  bool commutes = false;
  int overwritable = 0;  // The result takes the register of one of so many first operands.

  bool is_fused() const { return overwritable == 3; }  // Any one operand may then be in memory.
  int memory_bytes(int vector_bytes) const { return reads_quad ? quad_bytes : vector_bytes / memory_divisor; }
};

constexpr Form form_of(const Instruction& instruction) {
  using enum Primitive;
  const bool merges = instruction.primitive >= add && instruction.primitive <= scale &&
                      static_cast<Unmasked>(instruction.immediate) == Unmasked::first_operand;
  if (merges) return {.memory_operand = 1, .overwritable = 1};
  switch (instruction.primitive) {
    case add:
    case mul:
    case mul_low_halves:
    case bit_and:
    case bit_or:
    case share_bits:
    case bit_xor: return {.memory_operand = 1, .commutes = true};
    case min:
    case max: return {.memory_operand = 1, .commutes = !is_float(instruction.type)};
    case sub:
    case div:
    case scale:
    case min_magnitude:
    case bit_and_not:
    case shift_left:
    case shift_right:
    case shift_right_signed:
    case compare:
    case select:
    case rare_select:
    case pack:
    case convert_two:
    case interleave_low:
    case interleave_high:
    case shuffle:
    case shuffle_bytes:
    case permute:
    case even_quads:
    case odd_quads: return {.memory_operand = 1};
    case fma:
    case fms:
    case fnma: return {.overwritable = 3};
    case bit_logic:
    case permute_two: return {.memory_operand = 2, .overwritable = 2};
    case sqrt:
    case round:
    case exponent:
    case mantissa:
    case rsqrt_estimate:
    case fraction: return {.memory_operand = 0};
    case convert:
      if (size_of(instruction.type) < size_of(instruction.source)) return {};
      return {.memory_operand = 0, .memory_divisor = size_of(instruction.type) / size_of(instruction.source)};
    case insert_quad: return {.memory_operand = 1, .reads_quad = true};
    default: return {};
  }
}

}  // namespace eltjit::jit

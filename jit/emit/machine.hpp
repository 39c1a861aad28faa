// What the register allocator asks of the machine. It knows nothing of x86 beyond this.
#pragma once

#include "jit/lower/routine.hpp"

#include <array>
#include <cstdint>

namespace eltjit::jit {

struct Operand {
  enum class Kind : std::uint8_t { none, vector_register, tensor, spill_slot, constant };

  Kind kind = Kind::none;
  std::int32_t index = 0;   // Of the register, the tensor, the slot, or the constant's instruction.
  std::int64_t offset = 0;  // Into a tensor, in bytes.
};

using Operands = std::array<Operand, 3>;

class Machine {
 public:
  virtual ~Machine() = default;

  virtual void enter(const Scope& scope) = 0;
  virtual void leave(const Scope& scope) = 0;
  // At most the operand that `form_of` names is in memory. A fused multiply-add's `result` is one of its
  // operands. A memory instruction's third operand is its place in the tensor.
  virtual void encode(const Instruction& instruction, int result, const Operands& operands) = 0;
  virtual void copy(int result, const Operand& source) = 0;
  virtual void spill(const Operand& slot, int source) = 0;
};

struct Form {
  int memory_operand = -1;  // Which operand may be in memory.
  int memory_divisor = 1;   // It is read as this fraction of a vector,
  bool reads_quad = false;  // or as one quad.
  bool commutes = false;
  bool is_fused = false;  // Overwrites one operand, and takes any one from memory.
};

constexpr Form form_of(Primitive primitive) {
  switch (primitive) {
    case Primitive::add:
    case Primitive::mul:
    case Primitive::bit_and:
    case Primitive::bit_or:
    case Primitive::bit_xor:
    case Primitive::int_add:
    case Primitive::int_min:
    case Primitive::int_max:
    case Primitive::byte_add:
    case Primitive::byte_min:
    case Primitive::byte_max: return {.memory_operand = 1, .commutes = true};
    case Primitive::sub:
    case Primitive::div:
    case Primitive::raw_min:
    case Primitive::raw_max:
    case Primitive::bit_and_not:
    case Primitive::int_sub:
    case Primitive::byte_sub:
    case Primitive::compare:
    case Primitive::select:
    case Primitive::keep_where:
    case Primitive::set_where:
    case Primitive::pack_s16:
    case Primitive::pack_u16:
    case Primitive::pack_s8:
    case Primitive::pack_u8:
    case Primitive::interleave_low:
    case Primitive::interleave_high:
    case Primitive::shuffle:
    case Primitive::permute: return {.memory_operand = 1};
    case Primitive::fma:
    case Primitive::fms:
    case Primitive::fnma: return {.is_fused = true};
    case Primitive::sqrt:
    case Primitive::round:
    case Primitive::to_int:
    case Primitive::to_float: return {.memory_operand = 0};
    case Primitive::widen_bf16:
    case Primitive::widen_f16: return {.memory_operand = 0, .memory_divisor = 2};
    case Primitive::widen_s8:
    case Primitive::widen_u8: return {.memory_operand = 0, .memory_divisor = 4};
    case Primitive::insert_quad: return {.memory_operand = 1, .reads_quad = true};
    default: return {};
  }
}

}  // namespace eltjit::jit

#include "jit/emit/widths.hpp"

#include <algorithm>
#include <bit>

namespace eltjit::jit {
namespace {

bool keeps_lanes(const Instruction& instruction) {
  if (instruction.primitive == Primitive::convert)
    return size_of(instruction.type) == size_of(instruction.source);
  return instruction.primitive >= Primitive::add && instruction.primitive < Primitive::rare_use;
}

}  // namespace

std::vector<std::uint8_t> find_widths(const VectorCode& code, std::span<const std::int32_t> order) {
  const std::vector<Instruction>& instructions = code.instructions();
  const auto whole = static_cast<unsigned>(code.unit().bytes);
  std::vector<std::uint8_t> widths(instructions.size(), quad_bytes);
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Instruction& instruction = instructions[*id];
    if (!keeps_lanes(instruction)) widths[*id] = whole;
    for (int slot = 0; slot < 3; ++slot) {
      const std::int32_t operand = instruction.operands[slot];
      if (operand < 0) continue;
      const bool is_stored = slot == 0 && is_write(instruction.primitive);
      const unsigned used =
          is_stored ? std::bit_ceil<unsigned>(instruction.immediate + instruction.bytes) : widths[*id];
      // An opmask may serve lanes of another width.
      widths[operand] = std::max<unsigned>(widths[operand],
                                           code.unit().is_opmask(instructions[operand].type) ? whole : used);
    }
  }
  return widths;
}

}  // namespace eltjit::jit

#include "jit/lower/masks.hpp"

#include <utility>

namespace eltjit::jit {

void fuse_comparisons(VectorCode& code) {
  // In an immediate of vcmpps.
  constexpr std::uint32_t negation = 4;
  const std::vector<Instruction>& all = code.instructions();
  for (std::int32_t id = 0; id < std::ssize(all); ++id) {
    const Primitive bitwise = all[id].primitive;
    const bool negates = bitwise == Primitive::bit_and_not;
    if (bitwise != Primitive::bit_and && bitwise != Primitive::bit_or && !negates) continue;
    std::int32_t mask = all[id].operands[0];
    std::int32_t value = all[id].operands[1];
    if (!negates && all[mask].primitive != Primitive::compare) std::swap(mask, value);
    const Instruction& comparison = all[mask];
    if (comparison.primitive != Primitive::compare) continue;
    code.replace(id, {bitwise == Primitive::bit_or ? Primitive::set_where : Primitive::keep_where,
                      {comparison.operands[0], comparison.operands[1], value},
                      comparison.immediate ^ (negates ? negation : 0)});
  }
}

}  // namespace eltjit::jit

// AVX-512 has an instruction for nearly every primitive, and for some pairs of them.
#include "jit/vector/legalise.hpp"

namespace eltjit::jit {
namespace {

// Repeating a quick instruction under the mask costs no more than a blend.
Vec fuse_with_select(Vec mask, Vec set, Vec clear) {
  const Instruction made = set.definition();
  const bool takes_mask = made.primitive >= Primitive::add && made.primitive <= Primitive::scale &&
                          made.operands[2] < 0 && made.type == set.type && is_float(made.type);
  const auto masked = [&](Unmasked rest) {
    return emit(made.primitive, made.type, set.operand(0), set.operand(1), mask,
                static_cast<std::uint64_t>(rest));
  };
  if (clear.known_bits() == 0U)
    return takes_mask ? masked(Unmasked::zero) : emit(Primitive::keep, set.type, mask, set);
  return takes_mask && made.operands[0] == clear.id ? masked(Unmasked::first_operand) : Vec{};
}

// (x & y) | other, or the same with ^.
Vec fuse_with_and(Primitive primitive, Vec conjunction, Vec other) {
  if (conjunction.definition().primitive != Primitive::bit_and || is_mask(other.type)) return {};
  constexpr std::uint64_t x = 0xF0;
  constexpr std::uint64_t z = 0xCC;
  constexpr std::uint64_t y = 0xAA;
  return emit(Primitive::bit_logic, other.type, conjunction.operand(0), other, conjunction.operand(1),
              primitive == Primitive::bit_or ? (x & y) | z : (x & y) ^ z);
}

// A comparison under a mask costs no more than the `and`.
Vec fuse_with_comparison(Vec mask, Vec compared) {
  const Instruction made = compared.definition();
  if (made.primitive != Primitive::compare || made.operands[2] >= 0 || mask.is_wide()) return {};
  const Vec as_source = compared.as(made.source);
  return emit(Primitive::compare, made.type, as_source.operand(0), as_source.operand(1), mask,
              made.immediate);
}

}  // namespace

Vec expand_for_avx512(const Operation& operation) {
  const auto& [primitive, type, a, b, c, immediate] = operation;
  switch (primitive) {
    case Primitive::select:
      if (!is_mask(a.type)) return select(emit(Primitive::is_negative, mask_type(size_of(type)), a), b, c);
      return a.is_wide() || b.is_wide() ? Vec{} : fuse_with_select(a, b, c);
    case Primitive::compare: {
      const bool tests_bits = !c && a.type == Type::s32 && static_cast<Compare>(immediate) == Compare::ne &&
                              a.definition().primitive == Primitive::bit_and && b.known_bits() == 0U;
      return tests_bits ? emit(Primitive::share_bits, type, a.operand(0), a.operand(1)) : Vec{};
    }
    case Primitive::bit_and: return is_mask(type) ? fuse_with_comparison(a, b) : Vec{};
    case Primitive::bit_or:
    case Primitive::bit_xor: {
      const Vec fused = fuse_with_and(primitive, a, b);
      return fused ? fused : fuse_with_and(primitive, b, a);
    }
    default: return {};
  }
}

}  // namespace eltjit::jit

#include "jit/vector/legalise.hpp"

#include "jit/vector/lanes.hpp"

namespace eltjit::jit {
namespace {

Vec append(const Operation& operation) {
  const auto& [primitive, type, a, b, c, immediate] = operation;
  return a.code->append({primitive, {a.id, b.id, c.id}, immediate, type, a.type});
}

// An instruction that changes the width of lanes reads or writes the low half of a register. Opmasks have
// no width, and need none.
Vec convert_register(Vec a, Type type) {
  return is_mask(type) ? a.as(type) : append({Primitive::convert, type, a, {}, {}, 0});
}

Vec widen_lanes(Vec a, Type type) {
  const Vec low = convert_register(a, type);
  if (!a.code->is_wide(type)) return low;
  return pair(low, convert_register(emit(Primitive::extract_half, a.type, a), type));
}

Vec narrow_lanes(Vec a, Type type) {
  if (a.type == Type::s64 && type == Type::s32) {
    constexpr int even_lanes = 0x88;
    return in_order(emit(Primitive::shuffle, type, a.half(0).as(type), a.half(1).as(type), {}, even_lanes),
                    2);
  }
  const Vec low = convert_register(a.half(0), type);
  if (!a.code->is_wide(a.type)) return low;
  return emit(Primitive::insert_half, type, low, convert_register(a.half(1), type));
}

Vec split(const Operation& operation) {
  const auto& [primitive, type, a, b, c, immediate] = operation;
  if (primitive == Primitive::convert && size_of(type) != size_of(a.type)) {
    return size_of(type) == 8 ? widen_lanes(a, type) : narrow_lanes(a, type);
  }
  if (!a.is_wide() && !b.is_wide() && !c.is_wide()) return append(operation);
  const Vec low = emit(primitive, type, a.half(0), b.half(0), c.half(0), immediate);
  return pair(low, emit(primitive, type, a.half(1), b.half(1), c.half(1), immediate));
}

}  // namespace

Vec emit(Primitive primitive, Type type, Vec a, Vec b, Vec c, std::uint64_t immediate) {
  const Operation operation{primitive, type, a, b, c, immediate};
  if (const Vec expanded = (a.code->unit().is_avx512 ? expand_for_avx512 : expand_for_avx2)(operation)) {
    return expanded.as(type);
  }
  return size_of(type) == 8 || size_of(a.type) == 8 ? split(operation) : append(operation);
}

}  // namespace eltjit::jit

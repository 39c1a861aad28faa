#include "jit/lower/conversions.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// In the low half of each lane. A NaN becomes all ones, which is a NaN too.
Vec to_bf16(Vec x) {
  const Vec unless_even_tie = int_min(x & x.bits(0x17FFF), x.bits(1));
  const Vec rounded = int_add(int_add(x, x.bits(0x7FFF)), unless_even_tie);
  return shift_right(rounded | compare(x, Compare::unordered, x), 16);
}

// Packing saturates whatever converts; too low a value converts to the lowest integer, as does a NaN.
Vec to_u8_range(Vec x) { return to_int(raw_min(x.constant(255), x)); }
Vec to_s8_range(Vec x) { return to_int(raw_min(x, x.constant(127)) & compare(x, Compare::eq, x)); }

// Packs work within quads, so each quad holds a piece of every one of `sources` vectors.
Vec put_in_order(Vec packed, int sources, int vector_bytes) {
  const int quads = vector_bytes / 16;
  const int piece = 4 / sources;
  VectorCode::Lanes from{};
  for (int lane = 0; lane < 4 * quads; ++lane) {
    const int source = lane / piece / quads;
    const int quad = lane / piece % quads;
    from[lane] = 4 * quad + source * piece + lane % piece;
  }
  return emit(Primitive::permute, packed.code->table(from), packed);
}

}  // namespace

Vec widen(DType type, Vec stored) {
  switch (type) {
    case DType::bf16: return emit(Primitive::widen_bf16, stored);
    case DType::f16: return emit(Primitive::widen_f16, stored);
    case DType::s8: return to_float(emit(Primitive::widen_s8, stored));
    case DType::u8: return to_float(emit(Primitive::widen_u8, stored));
    case DType::f32: break;
  }
  return stored;
}

Vec narrow(DType type, std::span<const Vec> values, int vector_bytes) {
  const auto at = [&](std::size_t index) { return values[std::min(index, values.size() - 1)]; };
  const auto pair = [&](Primitive pack, Vec (*convert)(Vec), std::size_t first) {
    const Vec low = convert(at(first));
    return emit(pack, low, convert(at(first + 1)));
  };
  const auto bytes = [&](Primitive pack, Vec (*convert)(Vec)) {
    const Vec low = pair(Primitive::pack_s16, convert, 0);
    const Vec high = values.size() > 2 ? pair(Primitive::pack_s16, convert, 2) : low;
    return put_in_order(emit(pack, low, high), 4, vector_bytes);
  };
  switch (type) {
    case DType::bf16: return put_in_order(pair(Primitive::pack_u16, to_bf16, 0), 2, vector_bytes);
    case DType::f16:
      if (values.size() == 1) return emit(Primitive::narrow_f16, values[0]);
      return pair(
          Primitive::insert_half, [](Vec x) { return emit(Primitive::narrow_f16, x); }, 0);
    case DType::s8: return bytes(Primitive::pack_s8, to_s8_range);
    case DType::u8: return bytes(Primitive::pack_u8, to_u8_range);
    case DType::f32: break;
  }
  return values[0];
}

}  // namespace eltjit::jit

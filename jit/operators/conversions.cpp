#include "jit/operators/conversions.hpp"

#include "core/types.hpp"
#include "jit/vector/lanes.hpp"

#include <algorithm>
#include <cmath>

namespace eltjit::jit {
namespace {

Vec unchanged(Vec x) { return x; }
Vec zero_for_nan(Vec x) { return x & compare(x, Compare::eq, x); }

Vec load_float(Vec stored) { return convert(stored, Type::f32); }
Vec load_integer(Vec stored) { return convert(stored, Type::s32); }
Vec load_byte(Vec stored) { return to_float(load_integer(stored)); }

// Both kinds of fp8 fit into an f16, whose conversion has no trouble with subnormals.
Vec load_e5m2(Vec stored) { return load_float(shift_left(convert(stored, Type::u16), 8).as(Type::f16)); }

// The sign also fills the exponent's top bit. Adding one in the last place flips that only for a NaN.
Vec load_e4m3(Vec stored) {
  const Vec words = shift_left(convert(stored.as(Type::s8), Type::s16), 7).as(Type::s32);
  const Vec halves = words ^ ((words + words.bits(0x00800080)) & words.bits(0x40004000));
  const Vec small = load_float(halves.as(Type::f16));
  return small * small.constant(256);
}

using Lanes = std::span<const Vec>;

Vec store_unchanged(Lanes lanes) { return lanes[0]; }

Vec store_f16(Lanes lanes) {
  const Vec low = convert(lanes[0], Type::f16);
  return lanes.size() == 1 ? low : emit(Primitive::insert_half, Type::f16, low, convert(lanes[1], Type::f16));
}

// In the high half of each lane. A NaN becomes all ones, which is a NaN too.
Vec to_bf16(Vec x) {
  const Vec bits = x.as_integer();
  const Vec half_a_place = x.code->unit().is_avx512
                               ? select(compare(bits & bits.bits(0x10000), Compare::ne, bits.bits(0)),
                                        bits.bits(0x8000), bits.bits(0x7FFF))
                               : (shift_right(bits, 16) & bits.bits(1)) + bits.bits(0x7FFF);
  return (bits + half_a_place) | compare(x, Compare::unordered, x);
}

Vec round_to_bf16(Lanes lanes) {
  const VectorUnit& unit = lanes[0].code->unit();
  const Vec low = to_bf16(lanes.front());
  const Vec high = to_bf16(lanes.back());
  if (!unit.can_permute(2)) {
    const Vec first = shift_right(low, 16);
    return in_order(emit(Primitive::pack, Type::u16, first, shift_right(high, 16)), 2);
  }
  Sources odd(unit.bytes / 2);
  for (int lane = 0; lane < odd.count(); ++lane) odd[lane] = 2 * lane + 1;
  return lanes.size() == 1 ? permute_lanes(low.as(Type::s16), odd)
                           : permute_lanes(low.as(Type::s16), high.as(Type::s16), odd);
}

// The CPU's own conversion flushes subnormals, and has NaNs of its own.
Vec store_bf16(Lanes lanes) {
  const VectorUnit& unit = lanes[0].code->unit();
  if (!unit.has_bf16) return round_to_bf16(lanes);
  const Vec converted = emit(Primitive::convert_two, Type::bf16, lanes.back(), lanes.front());
  if (unit.may_flush_bf16) return converted;
  const Vec low = emit(Primitive::is_nan_or_subnormal, Type::mask32, lanes.front());
  const Vec high = emit(Primitive::is_nan_or_subnormal, Type::mask32, lanes.back());
  const RarePath unusual(emit(Primitive::insert_half, Type::mask16, low, high));
  return unusual.select(round_to_bf16(lanes).as(Type::bf16), converted);
}

template <Type Word>
Vec store_words(Lanes lanes) {
  return in_order(emit(Primitive::pack, Word, lanes.front(), lanes.back()), 2);
}

// `encode` gives, in each lane, an integer that saturates to the byte. The quads still need `in_order`.
Vec pack_bytes(Lanes lanes, Type byte, Vec (*encode)(Vec)) {
  const auto words = [&](std::size_t first) {
    const Vec low = encode(lanes[first]);
    return emit(Primitive::pack, Type::s16, low, lanes.size() > first + 1 ? encode(lanes[first + 1]) : low);
  };
  const Vec low = words(0);
  return emit(Primitive::pack, byte, low, lanes.size() > 2 ? words(2) : low);
}

template <Type Byte, Vec (*Encode)(Vec)>
Vec store_bytes(Lanes lanes) {
  return in_order(pack_bytes(lanes, Byte, Encode), 4);
}

// Packing saturates whatever converts; too low a value converts to the lowest integer, as does a NaN.
Vec to_u8(Vec x) { return to_int(raw_min(x.constant(255), x)); }
Vec to_s8(Vec x) { return to_int(raw_min(x, x.constant(127)) & compare(x, Compare::eq, x)); }

// Without its sign. Adding a number whose last place is the result's rounds the magnitude, and counts its
// places. A NaN gives so many that it saturates to 0x7F, which is a NaN in both kinds.
template <DType Fp8>
Vec to_fp8(Vec x) {
  constexpr core::TypeTraits traits = core::traits_of(Fp8);
  constexpr unsigned dropped = 23 - traits.fraction_bits;
  constexpr std::uint32_t smallest_normal = (129U - (1U << (traits.exponent_bits - 1))) << 23U;
  constexpr std::uint32_t largest_code = traits.has_infinity ? 0x7F - (1U << traits.fraction_bits) : 0x7E;
  constexpr std::uint32_t largest = smallest_normal - (1U << 23U) + (largest_code << dropped);
  const Vec magnitude = raw_min(x.bits(largest), x & x.bits(0x7FFFFFFF));
  const Vec power = int_max(magnitude & x.bits(0x7F800000), x.bits(smallest_normal));
  // Starting so many places low takes away the difference between the two biases.
  const Vec shifter = x.constant(1.5 * (1U << dropped));
  const Vec sum = fma(power, x.bits(*shifter.known_bits() - (smallest_normal >> dropped)), magnitude);
  return int_add(int_sub(sum, power * shifter), shift_right(power, dropped));
}

// Saturating a float's bits keeps its sign.
template <DType Fp8>
Vec store_fp8(Lanes lanes) {
  const Vec codes = pack_bytes(lanes, Type::s8, to_fp8<Fp8>);
  const Vec signs = pack_bytes(lanes, Type::s8, unchanged);
  return in_order(codes | (signs & signs.bits(0x80)), 4);
}

struct Storage {
  DType type;
  Type stored;
  Vec (*load)(Vec stored);
  Vec (*store)(Lanes lanes);
};

// In the order of DType.
constexpr std::array<Storage, core::types.size()> storages{{
    {DType::f32, Type::f32, unchanged, store_unchanged},
    {DType::bf16, Type::bf16, load_float, store_bf16},
    {DType::f16, Type::f16, load_float, store_f16},
    {DType::s8, Type::s8, load_byte, store_bytes<Type::s8, to_s8>},
    {DType::u8, Type::u8, load_byte, store_bytes<Type::u8, to_u8>},
    {DType::f64, Type::f64, unchanged, store_unchanged},
    {DType::s32, Type::s32, unchanged, store_unchanged},
    {DType::s64, Type::s64, unchanged, store_unchanged},
    {DType::boolean, Type::u8, load_integer, store_bytes<Type::u8, unchanged>},
    {DType::f8_e4m3, Type::u8, load_e4m3, store_fp8<DType::f8_e4m3>},
    {DType::f8_e5m2, Type::u8, load_e5m2, store_fp8<DType::f8_e5m2>},
    {DType::s16, Type::s16, load_integer, store_words<Type::s16>},
    {DType::u16, Type::u16, load_integer, store_words<Type::u16>},
    {DType::u32, Type::s32, unchanged, store_unchanged},
}};
static_assert(storages.back().type == core::types.back().type, "every type needs a row");

const Storage& storage_of(DType type) { return storages[static_cast<std::size_t>(type)]; }

Vec to_integer(Vec x, Type type) {
  const Vec number = zero_for_nan(x);
  if (x.type == Type::f64 && type == Type::s32) return convert(raw_min(number, x.constant(INT32_MAX)), type);
  const double limit = std::ldexp(1.0, 8 * size_of(type) - 1);
  const Vec inside = convert(type == Type::s32 ? number : raw_max(number, x.constant(-limit)), type);
  const Vec largest = inside.bits(type == Type::s32 ? INT32_MAX : INT64_MAX);
  return select(compare(x, Compare::ge, x.constant(limit)), largest, inside);
}

}  // namespace

Type stored_type(DType type) { return storage_of(type).stored; }

Type value_type(DType type) {
  return type == DType::boolean ? Type::mask32 : stored_type(core::value_type_of(type));
}

Type loaded_type(DType type, int lane_bytes) {
  if (lane_bytes >= 4) return value_type(type);
  return type == DType::boolean ? mask_type(lane_bytes) : stored_type(type);
}

Vec widen(DType type, Vec stored) { return storage_of(type).load(stored.as(stored_type(type))); }

Vec narrow(DType type, std::span<const Vec> lanes) {
  return storage_of(type).store(lanes).as(stored_type(type));
}

Vec value_of_lanes(DType type, Vec lanes) {
  if (type == DType::boolean) return convert_value(lanes, mask_type(size_of(lanes.type)));
  if (type != DType::u32) return lanes;
  const Vec wide = convert(lanes, Type::s64);
  return wide & wide.bits(UINT32_MAX);
}

Vec lanes_of_value(DType type, Vec value) {
  if (type != DType::u32) return value;
  return convert(raw_max(raw_min(value, value.bits(UINT32_MAX)), value.bits(0)), Type::s32);
}

Vec convert_value(Vec value, Type type) {
  if (value.type == type || (is_mask(value.type) && is_mask(type))) return value;
  if (is_mask(type)) return compare(value, Compare::ne, value.bits(0));
  if (is_mask(value.type)) {
    const Vec zero = value.code->constant(type, 0);
    return select(value, zero.constant(1), zero);
  }
  if (is_float(value.type) && !is_float(type)) return to_integer(value, type);
  if (value.type == Type::s64 && type == Type::s32) {
    const Vec capped = raw_min(value, value.constant(INT32_MAX));
    value = raw_max(capped, value.constant(INT32_MIN));
  }
  return convert(value, type);
}

Vec storable(Vec value, DType type) {
  const bool would_round_twice =
      value_type(type) == Type::f32 && type != DType::f32 && value.type != Type::f32 && !is_mask(value.type);
  if (would_round_twice && core::is_floating(type)) {
    // Two bits more than f16 has, and few enough for an f32 to hold them wherever a bf16 is subnormal.
    constexpr unsigned kept_bits = 13;
    value = value.type == Type::s64 ? to_f64_for_narrowing(value) : convert(value, Type::f64);
    value = with_sticky_bit(value, 53 - kept_bits);
  } else if (would_round_twice && is_float(value.type)) {
    value = round(value, Rounding::nearest_even);
  }
  return convert_value(value, value_type(type));
}

Vec cast(Vec value, DType type) {
  value = storable(value, type);
  if (core::value_type_of(type) == type) return value;
  if (type == DType::bf16 && !value.code->unit().may_flush_bf16)
    return to_bf16(value).as_float() & value.bits(0xFFFF0000);
  const Vec lanes = lanes_of_value(type, value);
  return value_of_lanes(type, widen(type, narrow(type, {&lanes, 1})));
}

}  // namespace eltjit::jit

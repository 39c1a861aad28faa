#include "jit/lower/conversions.hpp"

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

Vec load_e4m3(Vec stored) {
  const Vec shifted = shift_left(convert(stored.as(Type::s8), Type::s16), 7);
  const Vec small = load_float((shifted & shifted.bits(0xBF80)).as(Type::f16));
  const Vec is_nan = compare(small & small.bits(0x7FFFFFFF), Compare::eq, small.constant(480.0 / 256));
  return small * small.constant(256) | is_nan;
}

// A NaN becomes all ones, which is a NaN too.
Vec store_bf16(Vec x) {
  const Vec unless_even_tie = int_min(x & x.bits(0x17FFF), x.bits(1));
  const Vec rounded = int_add(int_add(x, x.bits(0x7FFF)), unless_even_tie);
  return shift_right(rounded | compare(x, Compare::unordered, x), 16);
}

// Packing saturates whatever converts; too low a value converts to the lowest integer, as does a NaN.
Vec store_u8(Vec x) { return to_int(raw_min(x.constant(255), x)); }
Vec store_s8(Vec x) { return to_int(raw_min(x, x.constant(127)) & compare(x, Compare::eq, x)); }

// Adding a power of two whose last place is the result's rounds the magnitude, and counts its places.
template <DType Fp8>
Vec store_fp8(Vec x) {
  constexpr core::TypeTraits traits = core::traits_of(Fp8);
  constexpr unsigned dropped = 23 - traits.fraction_bits;
  constexpr std::uint32_t smallest_normal = (129U - (1U << (traits.exponent_bits - 1))) << 23U;
  constexpr std::uint32_t largest_code = traits.has_infinity ? 0x7E - (1U << traits.fraction_bits) + 1 : 0x7E;
  constexpr std::uint32_t largest = smallest_normal - (1U << 23U) + (largest_code << dropped);
  const Vec magnitude = int_min(x & x.bits(0x7FFFFFFF), x.bits(largest));
  const Vec exponent = int_max(magnitude & x.bits(0x7F800000), x.bits(smallest_normal));
  const Vec power = int_add(exponent, x.bits(dropped << 23U));
  const Vec places = int_sub(magnitude + power, power);
  const Vec code = int_add(places, shift_right(int_sub(exponent, x.bits(smallest_normal)), dropped));
  return select(compare(x, Compare::unordered, x), x.bits(0x7F), code) | (shift_right(x, 24) & x.bits(0x80));
}

struct Storage {
  DType type;
  Type stored;
  Vec (*load)(Vec stored);  // Gives lanes.
  Vec (*store)(Vec lanes);  // Gives, in each lane, an integer that saturates to the stored one.
};

// In the order of DType.
constexpr std::array<Storage, core::types.size()> storages{{
    {DType::f32, Type::f32, unchanged, unchanged},
    {DType::bf16, Type::bf16, load_float, store_bf16},
    {DType::f16, Type::f16, load_float, nullptr},  // The CPU converts it.
    {DType::s8, Type::s8, load_byte, store_s8},
    {DType::u8, Type::u8, load_byte, store_u8},
    {DType::f64, Type::f64, unchanged, unchanged},
    {DType::s32, Type::s32, unchanged, unchanged},
    {DType::s64, Type::s64, unchanged, unchanged},
    {DType::boolean, Type::u8, load_integer, unchanged},
    {DType::f8_e4m3, Type::u8, load_e4m3, store_fp8<DType::f8_e4m3>},
    {DType::f8_e5m2, Type::u8, load_e5m2, store_fp8<DType::f8_e5m2>},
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
  const Storage& storage = storage_of(type);
  const Type stored = storage.stored;
  const auto at = [&](std::size_t index) { return lanes[std::min(index, lanes.size() - 1)]; };
  if (size_of(stored) >= 4) return lanes[0];
  if (storage.store == nullptr) {
    const Vec low = convert(at(0), stored);
    return lanes.size() == 1 ? low : emit(Primitive::insert_half, stored, low, convert(at(1), stored));
  }
  const auto words = [&](Type word, std::size_t first) {
    const Vec low = storage.store(at(first)).as_integer();
    return emit(Primitive::pack, word, low, lanes.size() > first + 1 ? storage.store(at(first + 1)) : low);
  };
  if (size_of(stored) == 2) return in_order(words(Type::u16, 0), 2).as(stored);
  const Vec low = words(Type::s16, 0);
  return in_order(emit(Primitive::pack, stored, low, lanes.size() > 2 ? words(Type::s16, 2) : low), 4);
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
  return core::value_type_of(type) == type ? value : widen(type, narrow(type, {&value, 1}));
}

}  // namespace eltjit::jit

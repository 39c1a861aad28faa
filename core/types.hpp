// The table of types.
#pragma once

#include <eltjit/desc.hpp>

#include <array>
#include <cstdint>
#include <string_view>

namespace eltjit::core {

enum class Category : std::uint8_t { boolean, signed_integer, unsigned_integer, floating };

struct TypeTraits {
  DType type;
  std::string_view name;
  int size;  // In bytes.
  Category category;
  DType value_type;       // What a load gives.
  int exponent_bits = 0;  // This and the next three are of floating types.
  int fraction_bits = 0;
  bool has_infinity = false;  // Without one, only the pattern of all ones is NaN.
  bool saturates = false;     // A store of anything too large gives the largest finite value.
  std::array<std::string_view, 3> aliases{};
};

// In the order of DType.
// clang-format off
inline constexpr std::array<TypeTraits, 14> types{{
    {DType::f32, "f32", 4, Category::floating, DType::f32, 8, 23, true, false, {"float32", "fp32", "float"}},
    {DType::bf16, "bf16", 2, Category::floating, DType::f32, 8, 7, true, false, {"bfloat16"}},
    {DType::f16, "f16", 2, Category::floating, DType::f32, 5, 10, true, false, {"float16", "fp16", "half"}},
    {DType::s8, "s8", 1, Category::signed_integer, DType::f32, 0, 0, false, false, {"int8", "i8"}},
    {DType::u8, "u8", 1, Category::unsigned_integer, DType::f32, 0, 0, false, false, {"uint8"}},
    {DType::f64, "f64", 8, Category::floating, DType::f64, 11, 52, true, false, {"float64", "fp64", "double"}},
    {DType::s32, "s32", 4, Category::signed_integer, DType::s32, 0, 0, false, false, {"int32", "i32", "int"}},
    {DType::s64, "s64", 8, Category::signed_integer, DType::s64, 0, 0, false, false, {"int64", "i64", "long"}},
    {DType::boolean, "boolean", 1, Category::boolean, DType::boolean, 0, 0, false, false, {"bool"}},
    {DType::f8_e4m3, "f8_e4m3", 1, Category::floating, DType::f32, 4, 3, false, true,
     {"e4m3", "float8_e4m3fn", "fp8_e4m3"}},
    {DType::f8_e5m2, "f8_e5m2", 1, Category::floating, DType::f32, 5, 2, true, true,
     {"e5m2", "float8_e5m2", "fp8_e5m2"}},
    {DType::s16, "s16", 2, Category::signed_integer, DType::s32, 0, 0, false, false, {"int16", "i16", "short"}},
    {DType::u16, "u16", 2, Category::unsigned_integer, DType::s32, 0, 0, false, false, {"uint16"}},
    {DType::u32, "u32", 4, Category::unsigned_integer, DType::s64, 0, 0, false, false, {"uint32"}},
}};
// clang-format on

constexpr const TypeTraits& traits_of(DType type) { return types[static_cast<std::size_t>(type)]; }
constexpr int size_of(DType type) { return traits_of(type).size; }
constexpr DType value_type_of(DType type) { return traits_of(type).value_type; }
constexpr bool is_floating(DType type) { return traits_of(type).category == Category::floating; }
constexpr bool is_integer(DType type) { return !is_floating(type) && type != DType::boolean; }

// The types that a Value can have, in the order of promotion.
inline constexpr std::array value_types{DType::boolean, DType::s32, DType::s64, DType::f32, DType::f64};

// The later of two value types.
constexpr DType promoted(DType a, DType b) {
  for (const DType type : value_types) {
    if (type == a) return b;
    if (type == b) break;
  }
  return a;
}

}  // namespace eltjit::core

// The vector IR's vocabulary: the types of lanes, the primitives, and one instruction.
#pragma once

#include <array>
#include <cstdint>

namespace eltjit::jit {

enum class Type : std::uint8_t {
  // clang-format off
  f32, f64, s32, s64,
  bf16, f16, s16, u16, s8, u8,    // Stored forms, side by side in a register's low bytes.
  mask8, mask16, mask32, mask64,  // A truth for each lane of so many bits.
  // clang-format on
};

// The bytes of a lane.
constexpr int size_of(Type type) {
  constexpr std::array sizes{4, 8, 4, 8, 2, 2, 2, 2, 1, 1, 1, 2, 4, 8};
  return sizes[static_cast<std::size_t>(type)];
}
constexpr bool is_float(Type type) { return type <= Type::f64; }
constexpr bool is_mask(Type type) { return type >= Type::mask8; }

constexpr Type integer_type(int bytes) {
  return bytes == 8 ? Type::s64 : bytes == 4 ? Type::s32 : bytes == 2 ? Type::s16 : Type::s8;
}
constexpr Type float_type(int bytes) { return bytes == 8 ? Type::f64 : Type::f32; }
constexpr Type mask_type(int bytes) {
  return bytes == 8 ? Type::mask64 : bytes == 4 ? Type::mask32 : bytes == 2 ? Type::mask16 : Type::mask8;
}

// jit/vector/operations.hpp says what those that work lane by lane mean.
enum class Primitive : std::uint8_t {
  // clang-format off
  input,     // immediate: which of a body's inputs; offset: twice the part of its tuple, plus the half
  constant,  // immediate: 64 bits that repeat, or an opmask's bits
  table,     // immediate: an index into VectorCode::tables
  pair,      // A wide value: its low lanes and its high lanes. It only names them, and never runs.

  add, sub, mul, scale,                                        // a third operand is an opmask: see Unmasked
  div, sqrt, min, max, fma, fms, fnma, mul_low_halves, convert,
  min_magnitude, fraction, exponent, mantissa, rsqrt_estimate,
  round,                                                       // immediate: a Rounding
  bit_and, bit_or, bit_xor, bit_and_not,
  bit_logic,                                                   // immediate: its truth table, by 4a + 2b + c
  shift_left, shift_right, shift_right_signed, rotate_left,    // by the second operand, or else the immediate
  compare,                                                     // immediate: a Compare; perhaps an opmask third
  is_negative, is_nan_or_subnormal, select,
  share_bits,                                                  // whether a & b is not zero
  keep,                                                        // mask, value; zero elsewhere
  rare_use, rare_select,                                       // see RarePath

  // These move lanes, and take whole registers. A quad is 128 bits.
  pack,                              // to half the width, saturating, within each quad
  convert_two,                       // to half the width: the second operand, then the first
  interleave_low, interleave_high,   // within each quad
  shuffle,                           // two lanes of each operand's quad; immediate: two bits for each
  shuffle_bytes,                     // values, indices within each quad; a negative one gives zero
  permute, permute_two,              // indices, values, and more values
  even_quads, odd_quads,             // of the first operand, then of the second
  insert_quad, extract_quad,         // immediate: which
  insert_half, extract_half,         // the upper one

  variable, current,                 // see jit/lower/routine.hpp, as for `assign`

  park,                              // offsets, kept in memory for the instructions that they steer
  load, broadcast, load_into,        // immediate: the byte of the register
  load_where,                        // mask; other lanes are zero
  store, stream,                     // immediate: the byte of the register
  store_where,                       // value, mask
  prefetch, prefetch_to_write,       // that line
  prefetch_page,                     // the next page's first
  assign,                            // variable, value
  enter, leave, moment,              // see jit/lower/routine.hpp
  // clang-format on
};

constexpr bool is_marker(Primitive primitive) { return primitive >= Primitive::enter; }
constexpr bool is_write(Primitive primitive) {
  return primitive >= Primitive::store && !is_marker(primitive);
}

// Only `ne`, `unordered` and the `not_` forms hold with a NaN. Integers have the first six, and are signed.
enum class Compare : std::uint8_t { eq, ne, lt, le, gt, ge, not_lt, not_le, unordered };

enum class Rounding : std::uint8_t { nearest_even, down, up, toward_zero };

// The immediate of arithmetic under an opmask: what the other lanes hold.
enum class Unmasked : std::uint8_t { zero, first_operand };

struct Instruction {
  Primitive primitive = Primitive::constant;
  std::array<std::int32_t, 3> operands{-1, -1, -1};
  std::uint64_t immediate = 0;
  Type type = Type::f32;    // Of the result, or of what is stored.
  Type source = Type::f32;  // Of the first operand.
  // What a memory primitive touches.
  std::uint16_t pointer = 0;
  std::uint8_t bytes = 0;
  std::int64_t offset = 0;
  bool is_steady = false;  // Of a load: it would give the same wherever its value is used.

  bool is_constant() const { return primitive == Primitive::constant || primitive == Primitive::table; }
  bool operator==(const Instruction&) const = default;
};

}  // namespace eltjit::jit

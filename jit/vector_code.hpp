// Straight-line code over vectors of 32-bit lanes, in SSA form. Operators are written once, in these
// primitives, and each primitive gives the same bits on every ISA.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace eltjit::jit {

enum class Primitive : std::uint8_t {
  // clang-format off
  input,     // immediate: the tensor
  constant,  // immediate: the bits of every lane
  table,     // immediate: an index into VectorCode::tables
  add, sub, mul, div, sqrt, raw_min, raw_max, fma, fms, fnma, round, to_int, to_float,
  bit_and, bit_or, bit_xor, bit_and_not,
  int_add, int_sub, int_min, int_max, shift_left, shift_right, shift_right_signed,
  compare, select,

  // With opmasks only. Where the first two operands compare as the immediate says, the result is:
  keep_where,  // the third, and elsewhere zero
  set_where,   // all ones, and elsewhere the third

  // The rest serve loads, stores and loops. A quad is 128 bits.
  byte_add, byte_sub, byte_min, byte_max,                      // saturating; immediate: 1 if signed
  widen_s8, widen_u8, widen_bf16, widen_f16, narrow_f16,        // from and to the low bytes
  pack_s16, pack_u16, pack_s8, pack_u8,                        // saturating, within each quad
  interleave_low, interleave_high, shuffle,                    // within each quad
  permute,                                                     // indices, values
  insert_quad, extract_quad, insert_half,                      // immediate: which
  load, broadcast, load_into, store, stream,                   // immediate: the byte of the register
  prefetch, prefetch_page,                                     // that line; the next page's first
  enter, leave, moment,                                        // see jit/lower/routine.hpp
  // clang-format on
};

// The values are the immediates of vcmpps. Only `ne`, `unordered` and the `not_` forms hold with a NaN.
enum class Compare : std::uint8_t {
  // clang-format off
  eq = 0, unordered = 3, ne = 4, lt = 17, le = 18, not_lt = 21, not_le = 22, ge = 29, gt = 30,
  // clang-format on
};

// The values are the immediates of vroundps.
enum class Rounding : std::uint8_t { nearest_even = 8, down = 9 };

struct Instruction {
  Primitive primitive = Primitive::constant;
  std::array<std::int32_t, 3> operands{-1, -1, -1};
  std::uint32_t immediate = 0;
  // What a memory primitive touches.
  std::uint8_t tensor = 0;
  std::uint8_t bytes = 0;
  std::int64_t offset = 0;

  bool is_constant() const { return primitive == Primitive::constant || primitive == Primitive::table; }
  bool operator==(const Instruction&) const = default;
};

class VectorCode;

// A value of a VectorCode.
struct Vec {
  VectorCode* code = nullptr;
  std::int32_t id = -1;

  // Constants of the same code.
  Vec constant(float value) const { return bits(std::bit_cast<std::uint32_t>(value)); }
  Vec bits(std::uint32_t pattern) const;
};

class VectorCode {
 public:
  using Lanes = std::array<std::uint32_t, 16>;

  // Equal instructions merge.
  Vec append(const Instruction& instruction);
  // A constant whose lanes differ.
  Vec table(const Lanes& lanes);
  // `instruction` must give the same value, from earlier ones.
  void replace(std::int32_t id, const Instruction& instruction) { instructions_[id] = instruction; }
  void reserve(std::size_t instructions);

  const std::vector<Instruction>& instructions() const { return instructions_; }
  const std::vector<Lanes>& tables() const { return tables_; }

 private:
  std::vector<Instruction> instructions_;
  std::vector<Lanes> tables_;
  std::vector<std::int32_t> buckets_;
};

inline Vec Vec::bits(std::uint32_t pattern) const {
  return code->append({Primitive::constant, {-1, -1, -1}, pattern});
}

inline Vec emit(Primitive primitive, Vec a, Vec b = {}, Vec c = {}, std::uint32_t immediate = 0) {
  return a.code->append({primitive, {a.id, b.id, c.id}, immediate});
}

inline Vec operator+(Vec a, Vec b) { return emit(Primitive::add, a, b); }
inline Vec operator-(Vec a, Vec b) { return emit(Primitive::sub, a, b); }
inline Vec operator*(Vec a, Vec b) { return emit(Primitive::mul, a, b); }
inline Vec operator/(Vec a, Vec b) { return emit(Primitive::div, a, b); }
inline Vec sqrt(Vec a) { return emit(Primitive::sqrt, a); }
// x86's rule: b if either is NaN or both are zeros.
inline Vec raw_min(Vec a, Vec b) { return emit(Primitive::raw_min, a, b); }
inline Vec raw_max(Vec a, Vec b) { return emit(Primitive::raw_max, a, b); }
// a * b + c, a * b - c and c - a * b, each rounded once.
inline Vec fma(Vec a, Vec b, Vec c) { return emit(Primitive::fma, a, b, c); }
inline Vec fms(Vec a, Vec b, Vec c) { return emit(Primitive::fms, a, b, c); }
inline Vec fnma(Vec a, Vec b, Vec c) { return emit(Primitive::fnma, a, b, c); }
inline Vec round(Vec a, Rounding mode) {
  return emit(Primitive::round, a, {}, {}, static_cast<std::uint32_t>(mode));
}
// To nearest even; NaN and values out of range give INT32_MIN.
inline Vec to_int(Vec a) { return emit(Primitive::to_int, a); }
inline Vec to_float(Vec a) { return emit(Primitive::to_float, a); }

inline Vec operator&(Vec a, Vec b) { return emit(Primitive::bit_and, a, b); }
inline Vec operator|(Vec a, Vec b) { return emit(Primitive::bit_or, a, b); }
inline Vec operator^(Vec a, Vec b) { return emit(Primitive::bit_xor, a, b); }
// ~a & b.
inline Vec and_not(Vec a, Vec b) { return emit(Primitive::bit_and_not, a, b); }

inline Vec int_add(Vec a, Vec b) { return emit(Primitive::int_add, a, b); }
inline Vec int_sub(Vec a, Vec b) { return emit(Primitive::int_sub, a, b); }
inline Vec int_min(Vec a, Vec b) { return emit(Primitive::int_min, a, b); }
inline Vec int_max(Vec a, Vec b) { return emit(Primitive::int_max, a, b); }
inline Vec shift_left(Vec a, unsigned count) { return emit(Primitive::shift_left, a, {}, {}, count); }
inline Vec shift_right(Vec a, unsigned count) { return emit(Primitive::shift_right, a, {}, {}, count); }
inline Vec shift_right_signed(Vec a, unsigned count) {
  return emit(Primitive::shift_right_signed, a, {}, {}, count);
}

// All ones where the comparison holds, else zero.
inline Vec compare(Vec a, Compare how, Vec b) {
  return emit(Primitive::compare, a, b, {}, static_cast<std::uint32_t>(how));
}
// `set` where the sign bit of `mask` is set, else `clear`.
inline Vec select(Vec mask, Vec set, Vec clear) { return emit(Primitive::select, mask, set, clear); }

}  // namespace eltjit::jit

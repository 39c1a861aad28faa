// Operations on typed vectors. Operators are written once, in these, and each gives the same bits on every
// ISA. What a target lacks, and what is too wide for a register, is made legal as it is appended.
#pragma once

#include "jit/vector/code.hpp"

#include <bit>
#include <cstdint>
#include <span>

namespace eltjit::jit {

// Any primitive but those on memory, with a result of `type`. See jit/vector/legalise.hpp.
Vec emit(Primitive primitive, Type type, Vec a, Vec b = {}, Vec c = {}, std::uint64_t immediate = 0);

// On operands of one type. s32 and s64 wrap; s8 and u8 add and subtract with saturation.
Vec operator+(Vec a, Vec b);
Vec operator-(Vec a, Vec b);
Vec operator*(Vec a, Vec b);
// Exact for integers. For floats, x86's rule: b if either is NaN or both are zeros.
Vec raw_min(Vec a, Vec b);
Vec raw_max(Vec a, Vec b);

// On floats.
Vec operator/(Vec a, Vec b);
Vec sqrt(Vec a);
// a * b + c, a * b - c and c - a * b, each rounded once.
Vec fma(Vec a, Vec b, Vec c);
Vec fms(Vec a, Vec b, Vec c);
Vec fnma(Vec a, Vec b, Vec c);
Vec round(Vec a, Rounding mode);
// a * 2^n rounded once, for a whole n of a's type such that 2^(n/2) and a * 2^(n/2) are normal. With
// AVX-512 it is one instruction, and n may be anything: its floor counts.
Vec scale(Vec a, Vec n);

// Only with AVX-512, where each is one instruction.
Vec fraction(Vec a);              // a - floor(a), rounded down.
Vec min_magnitude(Vec a, Vec b);  // The smaller magnitude, with a's sign. A quiet NaN loses.
Vec exponent(Vec a);              // floor(log2(|a|)).
Vec mantissa(Vec a);              // a / 2^exponent(a), and NaN below zero.
Vec rsqrt_estimate(Vec a);        // To 14 bits.

// Between f32, f64, s32 and s64, to nearest even, and between masks. s64 to s32 keeps the low bits. NaN and
// floats out of range give INT32_MIN as s32, and anything as s64.
Vec convert(Vec a, Type type);
// An s64 as an f64 that rounds to any narrower float as the integer itself would.
Vec to_f64_for_narrowing(Vec a);
// Clears the low `count` bits, and sets the next one if any was set: rounding to odd.
Vec with_sticky_bit(Vec a, unsigned count);
// `convert` at the same width. `to_float` reads any bits as an integer.
inline Vec to_int(Vec a) { return convert(a.as_float(), a.as_integer().type); }
inline Vec to_float(Vec a) { return convert(a.as_integer(), a.as_float().type); }

// On the bits of any types of one width, giving the first one's type; or on masks. Beside a vector, a mask
// counts as all ones or zero.
Vec operator&(Vec a, Vec b);
Vec operator|(Vec a, Vec b);
Vec operator^(Vec a, Vec b);
Vec operator~(Vec a);
// ~a & b.
Vec and_not(Vec a, Vec b);

// These read any bits as signed integers, and give the first operand's type.
inline Vec int_add(Vec a, Vec b) { return (a.as_integer() + b.as_integer()).as(a.type); }
inline Vec int_sub(Vec a, Vec b) { return (a.as_integer() - b.as_integer()).as(a.type); }
inline Vec int_min(Vec a, Vec b) { return raw_min(a.as_integer(), b.as_integer()).as(a.type); }
inline Vec int_max(Vec a, Vec b) { return raw_max(a.as_integer(), b.as_integer()).as(a.type); }
Vec shift_left(Vec a, unsigned count);
Vec shift_right(Vec a, unsigned count);
Vec shift_right_signed(Vec a, unsigned count);
Vec rotate_left(Vec a, unsigned count);
// A count outside the width, or below zero, shifts every bit out.
Vec shift_left(Vec a, Vec count);
Vec shift_right(Vec a, Vec count);
Vec shift_right_signed(Vec a, Vec count);
// The s64 product of the unsigned low 32 bits of two 64-bit lanes.
Vec mul_low_halves(Vec a, Vec b);

// A mask.
Vec compare(Vec a, Compare how, Vec b);
// `set` where `condition` holds, else `clear`. It is a mask of any width, or else a vector of theirs, which
// holds where its sign bit is set.
Vec select(Vec condition, Vec set, Vec clear);

// table[index % size], for a size that is a power of two. The index is the bits of any type as wide as an
// entry. One instruction serves 32 bytes of table with AVX2 (f32 only), and 128 with AVX-512.
Vec lookup(std::span<const float> table, Vec index);
Vec lookup(std::span<const double> table, Vec index);

// A select whose `set` side is seldom needed, and is skipped for a vector in which no lane needs it:
//   const RarePath huge(compare(a, Compare::gt, limit));
//   return huge.select(slowly(huge.use(x)), quickly(x));
// What is skipped is all that only `slow` needs. `use` keeps that from merging with equal code elsewhere.
class RarePath {
 public:
  explicit RarePath(Vec mask) : mask_(mask), number_(mask.code->instructions().size()) {}

  Vec use(Vec value) const;
  // Once for each path.
  Vec select(Vec slow, Vec usual) const;

 private:
  Vec mask_;
  std::uint64_t number_;
};

}  // namespace eltjit::jit

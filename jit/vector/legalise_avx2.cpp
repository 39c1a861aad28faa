// What AVX2 lacks, from what it has. Its masks are vectors, and most of what is missing is on s64.
#include "jit/vector/legalise.hpp"

namespace eltjit::jit {
namespace {

bool is_all_ones(Vec a) { return a.known_bits() == ~std::uint64_t{0} >> (64 - 8 * size_of(a.type)); }

Vec expand_select(Vec condition, Vec set, Vec clear) {
  if (!is_mask(condition.type)) return {};
  if (condition.definition().primitive == Primitive::bit_xor && is_all_ones(condition.operand(1))) {
    return select(condition.operand(0), clear, set);
  }
  const Vec bits = condition.as(set.type);
  if (clear.known_bits() == 0U) return bits & set;
  if (set.known_bits() == 0U) return and_not(bits, clear);
  return is_all_ones(set) ? bits | clear : Vec{};
}

Vec expand_integer_comparison(Vec a, Compare how, Vec b) {
  switch (how) {
    case Compare::ne: return ~compare(a, Compare::eq, b);
    case Compare::lt: return compare(b, Compare::gt, a);
    case Compare::le: return ~compare(a, Compare::gt, b);
    case Compare::ge: return ~compare(b, Compare::gt, a);
    default: return {};
  }
}

Vec multiply_s64(Vec a, Vec b) {
  Vec crossed = mul_low_halves(shift_right(a, 32), b);
  if (b.known_bits().value_or(UINT64_MAX) > UINT32_MAX)
    crossed = crossed + mul_low_halves(a, shift_right(b, 32));
  return mul_low_halves(a, b) + shift_left(crossed, 32);
}

// A negative value is inverted around a shift that brings in zeros.
Vec shift_s64_right(Vec a, Vec count, unsigned fixed_count) {
  const Vec sign = compare(a.constant(0), Compare::gt, a).as(a.type);
  return (count ? shift_right(a ^ sign, count) : shift_right(a ^ sign, fixed_count)) ^ sign;
}

Vec rotate(Vec a, unsigned count) {
  const unsigned size = size_of(a.type);
  if (count % 8 != 0) return shift_left(a, count) | shift_right(a, 8 * size - count);
  std::array<std::uint8_t, sizeof(VectorCode::Lanes)> from{};
  for (unsigned byte = 0; byte < from.size(); ++byte) {
    from[byte] = byte % quad_bytes / size * size + (byte - count / 8) % size;
  }
  return emit(Primitive::shuffle_bytes, a.type, a, a.code->table(std::bit_cast<VectorCode::Lanes>(from)));
}

// Each half becomes the low bits of a double. Only the last addition rounds.
Vec s64_to_f64(Vec a) {
  const Vec real = a.as_float();
  const Vec high = shift_right(real, 32) ^ real.constant(0x1p84 + 0x1p63);
  const Vec low = (real & real.bits(UINT32_MAX)) | real.constant(0x1p52);
  return (high - real.constant(0x1p84 + 0x1p63 + 0x1p52)) + low;
}

// Adding 1.5 * 2^52 leaves a whole number in the low bits of the sum.
Vec f64_to_s64(Vec a) {
  const Vec high = fma(a, a.constant(0x1p-32), a.constant(0x1.8p52));
  const Vec low = fnma(high - a.constant(0x1.8p52), a.constant(0x1p32), a) + a.constant(0x1.8p52);
  return int_add(shift_left(high, 32), int_sub(low, a.constant(0x1.8p52)));
}

Vec expand_conversion(Vec a, Type type) {
  if (is_mask(type)) return convert(a.as_integer(), integer_type(size_of(type)));
  if (a.type == Type::s64 && type == Type::f64) return s64_to_f64(a);
  if (a.type == Type::s64 && type == Type::f32) return convert(to_f64_for_narrowing(a), type);
  return is_float(a.type) && type == Type::s64 ? f64_to_s64(convert(a, Type::f64)) : Vec{};
}

Vec scale_in_two_steps(Vec a, Vec n) {
  const bool is_f32 = a.type == Type::f32;
  const unsigned fraction_bits = is_f32 ? 23 : 52;
  const Vec shifter = a.constant(is_f32 ? 0x1.8p23 + 127 : 0x1.8p52 + 1023);
  const Vec first = fma(n, a.constant(0.5), shifter);
  const Vec second = (n - (first - shifter)) + shifter;
  const Vec partly = a * shift_left(first, fraction_bits);
  return partly * shift_left(second, fraction_bits);
}

// As pairs of 32-bit lanes.
Vec permute_64(Vec indices, Vec values) {
  constexpr int even_lanes_twice = 0xA0;
  const Vec doubled = shift_left(indices, 1).as(Type::s32);
  const Vec both = emit(Primitive::shuffle, Type::s32, doubled, doubled, {}, even_lanes_twice);
  return emit(Primitive::permute, Type::s32, both | indices.bits(1ULL << 32U).as(Type::s32),
              values.as(Type::s32));
}

}  // namespace

Vec expand_for_avx2(const Operation& operation) {
  const auto& [primitive, type, a, b, c, immediate] = operation;
  const bool is_s64 = type == Type::s64;
  switch (primitive) {
    case Primitive::select: return expand_select(a, b, c);
    case Primitive::compare:
      return is_float(a.type) ? Vec{} : expand_integer_comparison(a, static_cast<Compare>(immediate), b);
    case Primitive::convert: return expand_conversion(a, type);
    case Primitive::scale: return scale_in_two_steps(a, b);
    case Primitive::rotate_left: return rotate(a, immediate);
    case Primitive::mul: return !is_s64 ? Vec{} : a.known_bits() ? multiply_s64(b, a) : multiply_s64(a, b);
    case Primitive::min: return is_s64 ? select(compare(a, Compare::gt, b), b, a) : Vec{};
    case Primitive::max: return is_s64 ? select(compare(a, Compare::gt, b), a, b) : Vec{};
    case Primitive::shift_right_signed: return is_s64 ? shift_s64_right(a, b, immediate) : Vec{};
    case Primitive::permute: return size_of(type) == 8 && !a.is_wide() ? permute_64(a, b) : Vec{};
    default: return {};
  }
}

}  // namespace eltjit::jit

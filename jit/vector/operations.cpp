#include "jit/vector/operations.hpp"

#include <eltjit/error.hpp>

#include <algorithm>

namespace eltjit::jit {
namespace {

void require(bool operands_fit) {
  if (!operands_fit) throw Error(Error::Code::internal, "a primitive has operands of the wrong types");
}

Vec arithmetic(Primitive primitive, Vec a, Vec b = {}, Vec c = {}) {
  require((!b || b.type == a.type) && (!c || c.type == a.type) && !is_mask(a.type));
  return emit(primitive, a.type, a, b, c);
}

Vec on_floats(Primitive primitive, Vec a, Vec b = {}, Vec c = {}) {
  require(is_float(a.type));
  return arithmetic(primitive, a, b, c);
}

Vec bitwise(Primitive primitive, Vec a, Vec b) {
  if (is_mask(a.type) != is_mask(b.type)) {
    const Vec vector = is_mask(a.type) ? b : a;
    const auto spread = [&](Vec it) {
      return is_mask(it.type) ? select(it, vector.bits(~0ULL), vector.bits(0)) : it;
    };
    return bitwise(primitive, spread(a), spread(b));
  }
  if (is_mask(a.type) && a.type != b.type) {
    const Type common = a.known_bits() ? b.type : b.known_bits() ? a.type : mask_type(a.code->lane_bytes());
    a = convert(a, common);
    b = convert(b, common);
  }
  require(size_of(a.type) == size_of(b.type));
  return emit(primitive, a.type, a, b);
}

Vec shift(Primitive primitive, Vec a, Vec count, unsigned fixed_count) {
  require(!count || size_of(count.type) == size_of(a.type));
  const Vec bits = a.as_integer();
  return emit(primitive, bits.type, bits, count, {}, fixed_count).as(a.type);
}

Vec shift(Primitive primitive, Vec a, Vec count) {
  const std::optional<std::uint64_t> known = count.known_bits();
  return known ? shift(primitive, a, {}, std::min<std::uint64_t>(*known, 64)) : shift(primitive, a, count, 0);
}

template <class Entry>
Vec lookup_in(std::span<const Entry> table, Vec index) {
  VectorCode& code = *index.code;
  const Type type = float_type(sizeof(Entry));
  const std::size_t count = code.unit().bytes / sizeof(Entry);
  const auto entries_from = [&](std::size_t first) {
    std::array<Entry, sizeof(VectorCode::Lanes) / sizeof(Entry)> entries{};
    for (std::size_t lane = 0; lane < count; ++lane) entries[lane] = table[(first + lane) % table.size()];
    return code.table(std::bit_cast<VectorCode::Lanes>(entries), type);
  };
  require(std::has_single_bit(table.size()) && size_of(index.type) == sizeof(Entry));
  if (table.size() <= count) return emit(Primitive::permute, type, index, entries_from(0));
  if (table.size() == 2 * count && code.unit().is_avx512) {
    const Vec low = entries_from(0);
    return emit(Primitive::permute_two, type, index, low, entries_from(count));
  }
  const std::size_t half = table.size() / 2;
  const Vec low = lookup_in(table.first(half), index);
  const Vec high = lookup_in(table.last(half), index);
  return select(shift_left(index, 8 * sizeof(Entry) - std::bit_width(half)), high, low);
}

}  // namespace

Vec operator+(Vec a, Vec b) { return arithmetic(Primitive::add, a, b); }
Vec operator-(Vec a, Vec b) { return arithmetic(Primitive::sub, a, b); }
Vec operator*(Vec a, Vec b) { return arithmetic(Primitive::mul, a, b); }
Vec raw_min(Vec a, Vec b) { return arithmetic(Primitive::min, a, b); }
Vec raw_max(Vec a, Vec b) { return arithmetic(Primitive::max, a, b); }

Vec operator/(Vec a, Vec b) { return on_floats(Primitive::div, a, b); }
Vec sqrt(Vec a) { return on_floats(Primitive::sqrt, a); }
Vec fma(Vec a, Vec b, Vec c) { return on_floats(Primitive::fma, a, b, c); }
Vec fms(Vec a, Vec b, Vec c) { return on_floats(Primitive::fms, a, b, c); }
Vec fnma(Vec a, Vec b, Vec c) { return on_floats(Primitive::fnma, a, b, c); }
Vec scale(Vec a, Vec n) { return on_floats(Primitive::scale, a, n); }
Vec fraction(Vec a) { return on_floats(Primitive::fraction, a); }
Vec min_magnitude(Vec a, Vec b) { return on_floats(Primitive::min_magnitude, a, b); }
Vec exponent(Vec a) { return on_floats(Primitive::exponent, a); }
Vec mantissa(Vec a) { return on_floats(Primitive::mantissa, a); }
Vec rsqrt_estimate(Vec a) { return on_floats(Primitive::rsqrt_estimate, a); }

Vec round(Vec a, Rounding mode) {
  require(is_float(a.type));
  return emit(Primitive::round, a.type, a, {}, {}, static_cast<std::uint64_t>(mode));
}

Vec convert(Vec a, Type type) {
  if (a.type == type) return a;
  require(is_mask(a.type) == is_mask(type));
  if (is_mask(type) && a.known_bits()) return a.code->constant(type, a.definition().immediate);
  return emit(Primitive::convert, type, a);
}

Vec with_sticky_bit(Vec a, unsigned count) {
  const std::uint64_t low = (std::uint64_t{1} << count) - 1;
  return (a | int_add(a & a.bits(low), a.bits(low))) & a.bits(~low);
}

Vec to_f64_for_narrowing(Vec a) {
  const Vec is_exact = compare(shift_right(a + a.constant(0x1p53), 54), Compare::eq, a.constant(0));
  return convert(select(is_exact, a, with_sticky_bit(a, 11)), Type::f64);
}

Vec operator&(Vec a, Vec b) {
  if (is_mask(a.type) == is_mask(b.type)) return bitwise(Primitive::bit_and, a, b);
  return is_mask(a.type) ? select(a, b, b.bits(0)) : b & a;
}

Vec operator|(Vec a, Vec b) {
  if (is_mask(a.type) == is_mask(b.type)) return bitwise(Primitive::bit_or, a, b);
  return is_mask(a.type) ? select(a, b.bits(~0ULL), b) : b | a;
}

Vec operator^(Vec a, Vec b) { return bitwise(Primitive::bit_xor, a, b); }
Vec operator~(Vec a) { return a ^ a.bits(~0ULL); }

Vec and_not(Vec a, Vec b) {
  return is_mask(a.type) && !is_mask(b.type) ? select(a, b.bits(0), b)
                                             : bitwise(Primitive::bit_and_not, a, b);
}

Vec shift_left(Vec a, unsigned count) { return shift(Primitive::shift_left, a, {}, count); }
Vec shift_right(Vec a, unsigned count) { return shift(Primitive::shift_right, a, {}, count); }
Vec shift_right_signed(Vec a, unsigned count) { return shift(Primitive::shift_right_signed, a, {}, count); }
Vec rotate_left(Vec a, unsigned count) { return shift(Primitive::rotate_left, a, {}, count); }
Vec shift_left(Vec a, Vec count) { return shift(Primitive::shift_left, a, count); }
Vec shift_right(Vec a, Vec count) { return shift(Primitive::shift_right, a, count); }
Vec shift_right_signed(Vec a, Vec count) { return shift(Primitive::shift_right_signed, a, count); }

Vec mul_low_halves(Vec a, Vec b) {
  return arithmetic(Primitive::mul_low_halves, a.as_integer(), b.as_integer());
}

Vec compare(Vec a, Compare how, Vec b) {
  require(a.type == b.type && !is_mask(a.type));
  if (a.type == Type::u8) {
    const Vec sign = a.bits(how == Compare::eq || how == Compare::ne ? 0 : 0x80);
    const auto as_signed = [&](Vec it) { return (sign.known_bits() == 0U ? it : it ^ sign).as(Type::s8); };
    const Vec first = as_signed(a);
    return compare(first, how, as_signed(b));
  }
  return emit(Primitive::compare, mask_type(size_of(a.type)), a, b, {}, static_cast<std::uint64_t>(how));
}

Vec select(Vec condition, Vec set, Vec clear) {
  if (is_mask(set.type)) {
    const Vec where_set = condition & set;
    return where_set | and_not(condition, clear);
  }
  if (is_mask(condition.type)) condition = convert(condition, mask_type(size_of(set.type)));
  require(size_of(set.type) == size_of(clear.type) && size_of(set.type) == size_of(condition.type));
  return emit(Primitive::select, set.type, condition, set, clear.as(set.type));
}

Vec lookup(std::span<const float> table, Vec index) { return lookup_in(table, index); }
Vec lookup(std::span<const double> table, Vec index) { return lookup_in(table, index); }

Vec RarePath::use(Vec value) const {
  return is_mask(value.type) ? value : emit(Primitive::rare_use, value.type, value, {}, {}, number_);
}

Vec RarePath::select(Vec slow, Vec usual) const {
  require(slow.type == usual.type && is_mask(mask_.type) && !is_mask(slow.type));
  return emit(Primitive::rare_select, slow.type, convert(mask_, mask_type(size_of(slow.type))), slow, usual);
}

}  // namespace eltjit::jit

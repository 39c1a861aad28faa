#include "jit/vector/lanes.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// Of pieces of so many bytes.
Vec interleave(bool high, int bytes, Vec a, Vec b) {
  const Type piece = integer_type(bytes);
  return emit(high ? Primitive::interleave_high : Primitive::interleave_low, piece, a.as(piece), b.as(piece))
      .as(a.type);
}

// The table that moves lanes of `size` bytes by pieces of `piece`. Without a source, all its bits are set.
Vec indices(VectorCode& code, const Sources& from, int size, int piece) {
  std::array<std::uint8_t, sizeof(VectorCode::Lanes)> bytes{};
  bytes.fill(0xFF);
  const int pieces = size / piece;
  for (int index = 0; index < from.count() * pieces; ++index) {
    if (from[index / pieces] < 0) continue;
    std::fill_n(bytes.begin() + index * piece, piece, 0);
    bytes[index * piece] = from[index / pieces] * pieces + index % pieces;
  }
  return code.table(std::bit_cast<VectorCode::Lanes>(bytes));
}

// Each step makes one vector of two, in which every row has half as many lanes as before.
Tuple fold_registers(std::span<const Tuple> rows, const Merge& merge) {
  std::array<Tuple, 16> level;
  std::ranges::copy(rows, level.begin());
  std::size_t count = rows.size();
  const Type type = rows[0][0].type;
  for (int bytes = size_of(type); bytes < rows[0][0].code->unit().bytes;
       bytes *= 2, count = (count + 1) / 2) {
    for (std::size_t index = 0; index < count; index += 2) {
      Tuple first{};
      Tuple second{};
      for (int part = 0; part < max_parts && level[index][part]; ++part) {
        const Vec a = level[index][part];
        const Vec b = level[std::min(index + 1, count - 1)][part];
        const bool by_quads = bytes >= quad_bytes;
        first[part] = by_quads ? emit(Primitive::even_quads, type, a, b) : interleave(false, bytes, a, b);
        second[part] = by_quads ? emit(Primitive::odd_quads, type, a, b) : interleave(true, bytes, a, b);
      }
      level[index / 2] = merge(first, second);
    }
  }
  return level[0];
}

}  // namespace

Vec keep_lanes(Vec value, int count, Vec filler) {
  const std::uint64_t kept = count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
  const Vec mask = value.code->mask(mask_type(size_of(value.type)), kept);
  return select(mask, value, filler ? filler : value.bits(0));
}

// Each step doubles the groups of lanes that are done: a group's upper half gets the sum of its lower half.
Vec running_sums(Vec value) {
  VectorCode& code = *value.code;
  const int count = code.unit().bytes / size_of(value.type);
  for (int half = 1; half < count; half *= 2) {
    Sources from(count);
    std::uint64_t upper = 0;
    for (int lane = 0; lane < 2 * count; ++lane) {
      if ((lane & half) == 0) continue;
      upper |= std::uint64_t{1} << lane;
      if (lane < count) from[lane] = lane / half * half - 1;
    }
    const Vec low = permute_lanes(value.half(0), from);
    const Vec sums = value + (code.is_wide(value.type) ? pair(low, permute_lanes(value.half(1), from)) : low);
    value =
        select(code.mask(mask_type(size_of(value.type)), upper & ((1U << code.lanes()) - 1)), sums, value);
  }
  if (!code.is_wide(value.type)) return value;
  return pair(value.half(0), value.half(1) + last_lane(value.half(0)));
}

Vec last_lane(Vec value) {
  Sources from(value.code->unit().bytes / size_of(value.type));
  for (int lane = 0; lane < from.count(); ++lane) from[lane] = from.count() - 1;
  return permute_lanes(value.half(1), from);
}

Tuple fold_lanes(std::span<const Tuple> rows, const Merge& merge) {
  const VectorCode& code = *rows[0][0].code;
  if (!code.is_wide(rows[0][0].type)) return fold_registers(rows, merge);
  std::array<Tuple, 16> halved;
  std::ranges::transform(rows, halved.begin(), [&](const Tuple& row) {
    return merge(each_part(row, [](Vec it) { return it.half(0); }),
                 each_part(row, [](Vec it) { return it.half(1); }));
  });
  const std::span<const Tuple> all(halved.data(), rows.size());
  const std::size_t half = code.lanes() / 2;
  if (rows.size() <= half) return fold_registers(all, merge);
  Tuple folded = fold_registers(all.first(half), merge);
  const Tuple high = fold_registers(all.subspan(half), merge);
  for (int part = 0; part < max_parts && folded[part]; ++part) folded[part] = pair(folded[part], high[part]);
  return folded;
}

Vec shuffle_in_quads(Vec value, const Sources& from) {
  return emit(Primitive::shuffle_bytes, value.type, value,
              indices(*value.code, from, size_of(value.type), 1));
}

Vec permute_lanes(Vec value, const Sources& from) {
  const int size = size_of(value.type);
  const int lanes = quad_bytes / size;
  bool stays = true;
  for (int lane = 0; lane < from.count(); ++lane) stays = stays && (from[lane] < 0 || from[lane] == lane);
  if (stays) return value;
  if (value.code->unit().can_permute(size)) {
    const Type piece = integer_type(std::min(size, 4));
    return emit(Primitive::permute, piece, indices(*value.code, from, size, size_of(piece)), value.as(piece))
        .as(value.type);
  }
  // Each quad in turn is brought to those that want some of it.
  Vec result;
  for (int quad = 0; quad < value.code->unit().bytes / quad_bytes; ++quad) {
    Sources words(value.code->unit().bytes / 4);
    Sources within(from.count());
    bool is_wanted = false;
    for (int lane = 0; lane < from.count(); ++lane) {
      if (from[lane] < 0 || from[lane] / lanes != quad) continue;
      is_wanted = true;
      within[lane] = from[lane] % lanes;
      for (int word = 0; word < 4; ++word) words[lane / lanes * 4 + word] = quad * 4 + word;
    }
    if (!is_wanted) continue;
    const Vec picked = shuffle_in_quads(permute_lanes(value.as(Type::s32), words).as(value.type), within);
    result = result ? result | picked : picked;
  }
  return result;
}

Vec permute_lanes(Vec first, Vec second, const Sources& from) {
  VectorCode& code = *first.code;
  const int size = size_of(first.type);
  if (code.unit().is_avx512)
    return emit(Primitive::permute_two, first.type, indices(code, from, size, size).as(first.type), first,
                second);
  const int lanes = code.unit().bytes / size;
  std::array both{Sources(from.count()), Sources(from.count())};
  std::uint64_t from_second = 0;
  for (int lane = 0; lane < from.count(); ++lane) {
    if (from[lane] >= 0) both[from[lane] / lanes][lane] = from[lane] % lanes;
    if (from[lane] >= lanes) from_second |= std::uint64_t{1} << lane;
  }
  const Vec kept = permute_lanes(first, both[0]);
  const Vec added = permute_lanes(second, both[1]);
  return select(code.mask(mask_type(size), from_second).half(0), added, kept);
}

Vec in_order(Vec packed, int sources) {
  const int quads = packed.code->unit().bytes / quad_bytes;
  const int piece = 4 / sources;
  Sources from(4 * quads);
  for (int lane = 0; lane < 4 * quads; ++lane) {
    const int source = lane / piece / quads;
    const int quad = lane / piece % quads;
    from[lane] = 4 * quad + source * piece + lane % piece;
  }
  return permute_lanes(packed.as(Type::s32), from).as(packed.type);
}

// After each step, a vector has half as many rows of twice as many of the original ones.
void transpose_quads(std::span<Vec> vectors) {
  const int size = size_of(vectors[0].type);
  std::array<Vec, quad_bytes> before;
  for (std::size_t group = 1; group < vectors.size(); group *= 2) {
    std::ranges::copy(vectors, before.begin());
    for (std::size_t index = 0; index < vectors.size(); ++index) {
      const std::size_t first = index / (2 * group) * (2 * group) + index % (2 * group) / 2;
      vectors[index] =
          interleave(index % 2 != 0, size * static_cast<int>(group), before[first], before[first + group]);
    }
  }
}

}  // namespace eltjit::jit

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

// Each step makes one vector of two, in which every row has half as many lanes as before.
Vec fold_registers(std::span<const Vec> rows, const std::function<Vec(Vec, Vec)>& combine) {
  std::array<Vec, 64> level;
  std::ranges::copy(rows, level.begin());
  std::size_t count = rows.size();
  const Type type = rows[0].type;
  for (int bytes = size_of(type); bytes < rows[0].code->unit().bytes; bytes *= 2, count = (count + 1) / 2) {
    for (std::size_t index = 0; index < count; index += 2) {
      const Vec a = level[index];
      const Vec b = level[std::min(index + 1, count - 1)];
      const bool by_quads = bytes >= quad_bytes;
      const Vec first = by_quads ? emit(Primitive::even_quads, type, a, b) : interleave(false, bytes, a, b);
      const Vec second = by_quads ? emit(Primitive::odd_quads, type, a, b) : interleave(true, bytes, a, b);
      level[index / 2] = combine(first, second);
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

Vec fold_lanes(std::span<const Vec> rows, const std::function<Vec(Vec, Vec)>& combine) {
  const VectorCode& code = *rows[0].code;
  if (!code.is_wide(rows[0].type)) return fold_registers(rows, combine);
  std::array<Vec, 16> halved;
  std::ranges::transform(rows, halved.begin(), [&](Vec row) { return combine(row.half(0), row.half(1)); });
  const std::span<const Vec> all(halved.data(), rows.size());
  const std::size_t half = code.lanes() / 2;
  if (rows.size() <= half) return fold_registers(all, combine);
  const Vec low = fold_registers(all.first(half), combine);
  return pair(low, fold_registers(all.subspan(half), combine));
}

Vec permute_lanes(Vec value, std::span<const int> from) {
  const std::size_t words = size_of(value.type) / 4;
  VectorCode::Lanes indices{};
  for (std::size_t word = 0; word < from.size() * words; ++word) {
    indices[word] = from[word / words] * words + word % words;
  }
  return emit(Primitive::permute, Type::s32, value.code->table(indices), value.as(Type::s32)).as(value.type);
}

Vec in_order(Vec packed, int sources) {
  const int quads = packed.code->unit().bytes / quad_bytes;
  const int piece = 4 / sources;
  std::array<int, 16> from{};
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

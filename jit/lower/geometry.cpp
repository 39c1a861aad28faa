#include "jit/lower/geometry.hpp"

#include <algorithm>
#include <numeric>

namespace eltjit::jit {

Geometry::Geometry(RoutineBuilder& builder, const TileShape& shape)
    : TileShape(shape), builder_(builder), lanes_(builder.code().lanes()) {
  for (const std::int64_t extent : extents.first(extents.size() - 1)) rows_ *= extent;
  if (!live_columns) return;
  std::array<std::int64_t, cache_line_bytes> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  const Type type = integer_type(std::min(nest.body->lane_bytes, 4));
  mask_ = compare(builder.broadcast(*live_columns, type), Compare::gt,
                  builder.code().integers(type, std::span(numbers).first(lanes_)));
}

Place Geometry::place_of(const Port& port, std::int64_t row, std::int64_t column) const {
  const Tensor& tensor = tensors[port.tensor];
  Size offset = start[port.tensor] + nest.loops.back().strides[port.tensor] * column;
  if (port.access != nullptr) offset += port.access->shift;
  if (port.layer != 0) offset += tensor.pitch * port.layer;
  for (std::size_t loop = extents.size() - 1; row != 0; row /= extents[loop]) {
    --loop;
    offset += nest.loops[loop].strides[port.tensor] * (row % extents[loop]);
  }
  if (offset.is_constant()) return {port.tensor, offset.constant()};
  return {builder_.number_of({port.tensor, offset.unknown_part() * unit_of(tensor)}), offset.constant_part()};
}

Readable Geometry::bounds_of(const Port& port) const {
  Readable bounds{0, 0};
  for (std::size_t loop = 0; loop < extents.size(); ++loop) {
    const Size reach = nest.loops[loop].strides[port.tensor] * (extents[loop] - 1);
    if (!reach.is_constant()) return {};
    (reach.constant() < 0 ? bounds.first : bounds.last) += reach.constant();
  }
  const std::int64_t origin = place_of(port, 0, 0).offset;
  return {origin + bounds.first, origin + bounds.last};
}

std::int64_t Geometry::padding_of(const Port& port, const Slot& slot) const {
  const bool ends_row = contains(nest.padded(), port.tensor) && slot.column + slot.count == columns();
  return ends_row ? tensors[port.tensor].padding : 0;
}

void Geometry::locate(Places& places, const Port& port, const Slot& slot) const {
  const Size stride = nest.loops.back().strides[port.tensor];
  const std::int64_t count = std::min<std::int64_t>(lanes_, slot.count + padding_of(port, slot));
  std::int64_t row = slot.row;
  std::int64_t column = slot.column;
  Place place = place_of(port, row, column);
  for (int lane = 1; places.add(place), lane < count; ++lane) {
    if (++column == columns() && lane < slot.count) {
      place = place_of(port, ++row, column = 0);
    } else {
      place = stride.is_constant() ? place + stride.constant() : place_of(port, row, column);
    }
  }
}

// All but the counter's present value is the same on every trip.
Vec Geometry::count(const Port& port, const Slot& slot) const {
  VectorCode& code = builder_.code();
  const Type type = integer_type(core::size_of(port.type));
  Places places;
  locate(places, port, slot);
  std::array<std::int64_t, cache_line_bytes> offsets{};
  std::ranges::transform(places.all(), offsets.begin(), &Place::offset);
  const bool is_uniform = std::ranges::count(places.all(), places[0]) == places.count();
  Vec distance =
      is_uniform ? code.constant(type, offsets[0]) : code.integers(type, std::span(offsets).first(lanes_));
  for (std::uint64_t left = only(places.count()) - 1; left != 0;) {
    const int pointer = places[std::countr_zero(left)].pointer;
    std::uint64_t lanes = 0;
    for_each_member(left, [&](int lane) { lanes |= places[lane].pointer == pointer ? only(lane) : 0; });
    left &= ~lanes;
    if (pointer == port.tensor) continue;
    const Vec moved = distance + builder_.broadcast(builder_.pointer(pointer).displacement, type);
    distance = std::popcount(lanes) == places.count()
                   ? moved
                   : select(code.mask(mask_type(code.lane_bytes()), lanes), moved, distance);
  }
  const Vec half = builder_.read(Primitive::broadcast, type, port.tensor, 0, size_of(type));
  const Vec present = code.is_wide(type) ? pair(half, half) : half;
  return distance.known_bits() == 0 ? present : present + distance;
}

}  // namespace eltjit::jit

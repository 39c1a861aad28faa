#include "jit/lower/access.hpp"

#include "jit/operators/conversions.hpp"
#include "jit/vector/lanes.hpp"

#include <algorithm>

namespace eltjit::jit {

Access::Access(RoutineBuilder& builder, DType type, bool may_mask, int stream_bytes)
    : builder_(builder),
      code_(builder.code()),
      type_(type),
      stored_(stored_type(type)),
      size_(size_of(stored_)),
      lane_size_(code_.lane_bytes() < 4 ? size_ : std::max(size_, 4)),
      lanes_(code_.unit().bytes / lane_size_),
      mover_(builder, size_, may_mask && code_.unit().is_avx512, stream_bytes) {}

Vec Access::to_lanes(Vec stored) const {
  return size_ == lane_size_ ? stored.as(stored_) : widen(type_, stored);
}

Vec Access::to_stored(std::span<const Vec> lanes) const {
  return size_ == lane_size_ ? lanes[0] : narrow(type_, lanes);
}

// Only 64-bit lanes have a high half, and only where there are places for it.
Vec Access::value_of(Vec low, Vec high) const {
  if (high) return pair(low, high);
  return value_of_lanes(type_, low);
}

Vec Access::lanes_of(Vec value) const {
  if (lane_size_ >= 4) value = lanes_of_value(type_, storable(value, type_));
  return is_mask(value.type) ? convert_value(value, integer_type(lane_size_)) : value;
}

std::span<const Place> Access::half_of(std::span<const Place> places, int which) const {
  const std::size_t low = std::min<std::size_t>(places.size(), lanes_);
  return which == 0 ? places.first(low) : places.subspan(low);
}

Vec Access::load(std::span<const Place> places, Readable bounds) {
  const Vec low = to_lanes(mover_.load(half_of(places, 0), bounds));
  return value_of(low,
                  half_of(places, 1).empty() ? Vec{} : to_lanes(mover_.load(half_of(places, 1), bounds)));
}

void Access::store(std::span<const Place> places, std::span<const Vec> values) {
  std::array<Vec, 4> lanes;
  std::ranges::transform(values, lanes.begin(), [&](Vec value) { return lanes_of(value); });
  if (size_ < 8) return mover_.store(places, to_stored(std::span(lanes).first(values.size())));
  for (int half = 0; half < 2 && !half_of(places, half).empty(); ++half)
    mover_.store(half_of(places, half), lanes[0].half(half));
}

void Access::add_in_turn(std::span<const Place> places, Vec value) {
  for (int lane = 0; lane < std::ssize(places); ++lane) {
    const Vec so_far = mover_.load(places.subspan(lane, 1), {}).as(stored_);
    mover_.store_run(places[lane], 1, so_far + value.half(lane / lanes_), lane % lanes_);
  }
}

void Access::store_zeros(Place first, std::int64_t count) {
  const int most = code_.unit().bytes / size_;
  for (std::int64_t done = 0; done < count; done += most) {
    mover_.store_run(first + done, static_cast<int>(std::min<std::int64_t>(count - done, most)),
                     code_.constant(Type::u8, 0));
  }
}

// The lanes of one of the elements that each lane of `packed` has.
Vec Access::part_of_lanes(Vec packed, int part) const {
  if (size_ == lane_size_) return packed.as(stored_);
  if (stored_ == Type::bf16)
    return (part == 0 ? shift_left(packed, 16) : packed & packed.bits(0xFFFF0000)).as(Type::f32);
  // Each quad is put in the order of parts, which leaves whole words of each to gather.
  const int parts = lane_size_ / size_;
  Sources by_parts(lanes_ * parts);
  for (int element = 0; element < lanes_ * parts; ++element)
    by_parts[element] = element % 4 * parts + element / 4 % parts;
  Sources words(lanes_ / parts);
  for (int word = 0; word < lanes_ / parts; ++word)
    words[word] = word / size_ * 4 + part * size_ + word % size_;
  return to_lanes(permute_lanes(shuffle_in_quads(packed.as(stored_), by_parts).as(Type::s32), words));
}

Access::Rows Access::load_square(std::span<const Place> places, int rows) {
  const int height = quad_bytes / lane_size_;
  Rows square;
  for (int member = 0; member < height; ++member) {
    square[member] = member < std::ssize(places)
                         ? mover_.load_quads(places, member, height, rows).as(integer_type(lane_size_))
                         : square[0];
  }
  transpose_quads(std::span(square).first(height));
  const int parts = lane_size_ / size_;
  Rows lanes;
  for (int row = 0; row < rows; ++row) lanes[row] = part_of_lanes(square[row / parts], row % parts);
  return lanes;
}

Access::Rows Access::load_rows(std::span<const Place> places, int rows) {
  Rows values = load_square(half_of(places, 0), rows);
  const Rows high = half_of(places, 1).empty() ? Rows{} : load_square(half_of(places, 1), rows);
  for (int row = 0; row < rows; ++row) values[row] = value_of(values[row], high[row]);
  return values;
}

void Access::store_rows(std::span<const Place> places, std::span<const Vec> rows) {
  const int height = quad_bytes / lane_size_;
  for (int half = 0; half < 2 && !half_of(places, half).empty(); ++half) {
    for (int first_row = 0; first_row < std::ssize(rows); first_row += height) {
      const int count = std::min(height, static_cast<int>(rows.size()) - first_row);
      Rows lanes;
      for (int row = 0; row < count; ++row) lanes[row] = lanes_of(rows[first_row + row]).half(half);
      store_square(half_of(places, half), first_row, std::span(lanes).first(count));
    }
  }
}

void Access::store_square(std::span<const Place> places, int first_row, std::span<const Vec> rows) {
  const int height = quad_bytes / lane_size_;
  const auto count = static_cast<int>(rows.size());
  Rows square;
  for (int row = 0; row < height; ++row) square[row] = rows[std::min(row, count - 1)];
  transpose_quads(std::span(square).first(height));
  for (int member = 0; member < std::min<std::int64_t>(height, std::ssize(places)); ++member) {
    square[member] = to_stored({&square[member], 1});
  }
  for (int lane = 0; lane < std::ssize(places); ++lane) {
    // Three elements take two stores, but four take one, and the next lane overwrites the fourth.
    const bool runs_on =
        count == 3 && first_row == 0 && lane + 1 < std::ssize(places) && places[lane + 1] == places[lane] + 3;
    mover_.store_run(places[lane] + first_row, runs_on ? 4 : count, square[lane % height],
                     lane / height * height);
  }
}

bool Access::can_mask(const VectorUnit& unit, DType type) {
  return unit.is_avx512 || core::size_of(type) >= 4;
}

Vec Access::load_where(Place first, Vec mask) {
  mask = convert(mask, mask_type(lane_size_));
  const auto half = [&](int which) {
    const std::int64_t offset = (first.offset + which * lanes_) * size_;
    return to_lanes(builder_.read(Primitive::load_where, stored_, first.pointer, offset, lanes_ * size_,
                                  mask.half(which)));
  };
  const Vec low = half(0);
  return value_of(low, code_.is_wide(stored_) ? half(1) : Vec{});
}

void Access::store_where(Place first, Vec value, Vec mask) {
  mask = convert(mask, mask_type(lane_size_));
  const Vec lanes = lanes_of(value);
  for (int which = 0; which < (code_.is_wide(stored_) ? 2 : 1); ++which) {
    const Vec half = lanes.half(which);
    builder_.write(Primitive::store_where, first.pointer, (first.offset + which * lanes_) * size_,
                   lanes_ * size_, to_stored({&half, 1}).as(stored_), 0, mask.half(which));
  }
}

}  // namespace eltjit::jit

#include "jit/lower/access.hpp"

#include "jit/lower/conversions.hpp"
#include "jit/vector/lanes.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// How many lanes from `lane` on lie `step` elements apart.
int run_from(std::span<const Place> places, int lane, int step = 1) {
  int length = 1;
  while (lane + length < std::ssize(places) && places[lane + length] == places[lane] + step * length)
    ++length;
  return length;
}

bool is_one_run(std::span<const Place> places, int step = 1) {
  return run_from(places, 0, step) == std::ssize(places);
}

Places neighbours(Place first, std::int64_t count) {
  Places places;
  for (int lane = 0; lane < count; ++lane) places.add(first + lane);
  return places;
}

std::span<const Place> part_of(std::span<const Place> places, std::size_t part, std::size_t lanes) {
  return places.subspan(part * lanes, std::min(lanes, places.size() - part * lanes));
}

// The most that one move can take at this byte of a register: a power of two, aligned, and a quad at most.
int piece_at(int position, int remaining) {
  const auto fitting = static_cast<int>(std::bit_floor(static_cast<unsigned>(remaining)));
  return std::min(fitting, 1 << std::countr_zero(static_cast<unsigned>(position | quad_bytes)));
}

}  // namespace

Access::Access(RoutineBuilder& builder, DType type, bool has_masks, int stream_bytes)
    : builder_(builder),
      code_(builder.code()),
      type_(type),
      stored_(stored_type(type)),
      size_(size_of(stored_)),
      lane_size_(code_.lane_bytes() < 4 ? size_ : std::max(size_, 4)),
      lanes_(code_.unit().bytes / lane_size_),
      has_masks_(has_masks),
      stream_bytes_(stream_bytes) {}

Vec Access::to_lanes(Vec stored) const {
  return size_ == lane_size_ ? stored.as(stored_) : widen(type_, stored);
}

Vec Access::to_stored(std::span<const Vec> lanes) const {
  return size_ == lane_size_ ? lanes[0] : narrow(type_, lanes);
}

Vec Access::value_of(Vec lanes) const {
  return type_ == DType::boolean ? convert_value(lanes, mask_type(lane_size_)) : lanes;
}

Vec Access::lanes_of(Vec value) const {
  if (lane_size_ >= 4) value = storable(value, type_);
  return is_mask(value.type) ? convert_value(value, integer_type(lane_size_)) : value;
}

template <class Load>
Vec Access::load_halves(std::span<const Place> places, Load load_half) {
  const Vec low = load_half(part_of(places, 0, lanes_));
  return value_of(std::ssize(places) > lanes_ ? pair(low, load_half(part_of(places, 1, lanes_))) : low);
}

template <class Store>
void Access::store_halves(std::span<const Place> places, Store store_half) {
  for (int half = 0; half * lanes_ < std::ssize(places); ++half)
    store_half(part_of(places, half, lanes_), half);
}

Vec Access::load(std::span<const Place> places) {
  return load_halves(places, [&](std::span<const Place> half) { return load_register(half); });
}

Vec Access::load_register(std::span<const Place> places) {
  if (is_one_run(places, 0)) {
    return to_lanes(
        builder_.read(Primitive::broadcast, stored_, places[0].pointer, places[0].offset * size_, size_));
  }
  if (is_one_run(places)) return to_lanes(gather(places));
  int runs = 0;
  for (int lane = 0; lane < std::ssize(places); lane += run_from(places, lane)) ++runs;
  const auto [first, last] = std::ranges::minmax(places, {}, &Place::offset);
  const std::int64_t length = last.offset - first.offset + 1;
  // A window costs a load, a permute and a blend; a run, an insert or two.
  const bool by_windows =
      lane_size_ >= 4 && 2 * ceil_div(length, lanes_) < runs &&
      std::ranges::count(places, places[0].pointer, &Place::pointer) == std::ssize(places);
  return by_windows ? load_windows(places, first, length) : to_lanes(gather(places));
}

// Loads what lies between the places too, a vector's worth at a time, and picks the lanes from that.
Vec Access::load_windows(std::span<const Place> places, Place first, std::int64_t length) {
  const std::int64_t width = std::min<std::int64_t>(lanes_, length);
  Vec result;
  for (std::int64_t next = 0; next < length; next += lanes_) {
    const Place start = first + std::min(next, length - width);
    std::array<int, 16> from{};
    std::uint64_t taken = 0;
    for (int lane = 0; lane < std::ssize(places); ++lane) {
      const std::int64_t within = places[lane].offset - start.offset;
      if (within < 0 || within >= width) continue;
      from[lane] = static_cast<int>(within);
      taken |= only(lane);
    }
    if (taken == 0) continue;
    const Vec picked =
        permute_lanes(to_lanes(gather(neighbours(start, width))), std::span(from).first(lanes_));
    result = result ? select(code_.mask(mask_type(lane_size_), taken).half(0), picked, result) : picked;
  }
  return result;
}

Vec Access::leading_bytes(int count) const { return code_.mask(Type::mask8, only(count) - 1); }

// The stored elements, side by side in a register's low bytes.
Vec Access::gather(std::span<const Place> places) {
  const int total = static_cast<int>(places.size()) * size_;
  const auto read = [&](Primitive primitive, int lane, int bytes, Vec operand = {}, int position = 0) {
    return builder_.read(primitive, Type::u8, places[lane].pointer, places[lane].offset * size_, bytes,
                         operand, position);
  };
  if (is_one_run(places)) {
    if (std::has_single_bit(static_cast<unsigned>(total))) return read(Primitive::load, 0, total);
    if (has_masks_) return read(Primitive::load_where, 0, total, leading_bytes(total));
  }
  Vec result;
  Vec quad;
  for (int position = 0; position < total;) {
    const int lane = position / size_;
    const int bytes = piece_at(position, run_from(places, lane) * size_);
    const int within = position % quad_bytes;
    quad = within == 0 ? read(Primitive::load, lane, bytes)
                       : read(Primitive::load_into, lane, bytes, quad, within);
    const int index = position / quad_bytes;
    position += bytes;
    if (position % quad_bytes == 0 || position == total) {
      result = index == 0 ? quad : emit(Primitive::insert_quad, Type::u8, result, quad, {}, index);
    }
  }
  return result;
}

void Access::store(std::span<const Place> places, std::span<const Vec> values) {
  std::array<Vec, 4> lanes;
  std::ranges::transform(values, lanes.begin(), [&](Vec value) { return lanes_of(value); });
  const bool is_reversed = places.size() > 2 && lane_size_ >= 4 && is_one_run(places, -1);
  if (size_ < 8 && !is_reversed) return store_registers(places, std::span(lanes).first(values.size()));
  store_halves(places, [&](std::span<const Place> part, int index) {
    Vec one = size_ == 8 ? lanes[0].half(index) : lanes[index];
    if (!is_reversed) return store_registers(part, {&one, 1});
    std::array<int, 16> from{};
    for (std::size_t lane = 0; lane < part.size(); ++lane)
      from[lane] = static_cast<int>(part.size() - 1 - lane);
    one = permute_lanes(one, std::span(from).first(lanes_));
    store_registers(neighbours(part.back(), std::ssize(part)), {&one, 1});
  });
}

void Access::store_registers(std::span<const Place> places, std::span<const Vec> lanes) {
  const Vec stored = to_stored(lanes);
  for (int lane = 0; lane < std::ssize(places);) {
    const int run = run_from(places, lane);
    store_bytes(stored, lane * size_, places[lane], run * size_);
    lane += run;
  }
}

void Access::store_zeros(Place first, std::int64_t count) {
  const int most = code_.unit().bytes / size_;
  for (std::int64_t done = 0; done < count; done += most) {
    const auto elements = static_cast<int>(std::min<std::int64_t>(count - done, most));
    store_bytes(code_.constant(Type::u8, 0), 0, first + done, elements * size_);
  }
}

void Access::store_bytes(Vec stored, int position, Place place, int bytes) {
  std::int64_t offset = place.offset * size_;
  stored = stored.as(Type::u8);
  const bool streams = stream_bytes_ != 0 && (position | offset | bytes) % quad_bytes == 0;
  const Primitive primitive = streams ? Primitive::stream : Primitive::store;
  const bool is_whole = std::has_single_bit(static_cast<unsigned>(bytes));
  if (position == 0 && is_whole && (!streams || (bytes <= stream_bytes_ && offset % bytes == 0))) {
    return builder_.write(primitive, place.pointer, offset, bytes, stored);
  }
  if (position == 0 && !streams && has_masks_) {
    return builder_.write(Primitive::store_where, place.pointer, offset, bytes, stored, 0,
                          leading_bytes(bytes));
  }
  for (const int end = position + bytes; position < end;) {
    const int piece = piece_at(position, end - position);
    if (position < quad_bytes || (piece == quad_bytes && !streams)) {
      builder_.write(primitive, place.pointer, offset, piece, stored, position);
    } else {
      const Vec quad = emit(Primitive::extract_quad, Type::u8, stored, {}, {}, position / quad_bytes);
      builder_.write(primitive, place.pointer, offset, piece, quad, position % quad_bytes);
    }
    position += piece;
    offset += piece;
  }
}

// For each quad, the neighbours of its lane `member`. Missing rows repeat the last, unless one load can run
// on into the next lane's.
Places Access::quad_rows(std::span<const Place> places, int member, int first_row, int rows) const {
  const int height = quad_bytes / lane_size_;
  Places result;
  for (int lane = member; lane < std::ssize(places); lane += height) {
    const bool has_next = lane + 1 < std::ssize(places) && places[lane + 1].pointer == places[lane].pointer;
    const std::int64_t gap = has_next ? places[lane + 1].offset - places[lane].offset : 0;
    const int last = gap + rows >= height && gap > 0 && gap <= lanes_ ? height - 1 : rows - 1;
    for (int row = 0; row < height; ++row) result.add(places[lane] + (first_row + std::min(row, last)));
  }
  return result;
}

Vec Access::load_row(std::span<const Place> places, int rows, int row) {
  const int height = quad_bytes / lane_size_;
  const int first_row = row / height * height;
  return load_halves(places, [&](std::span<const Place> half) {
    std::array<Vec, quad_bytes> square;
    for (int member = 0; member < height; ++member) {
      square[member] =
          member < std::ssize(half)
              ? to_lanes(gather(quad_rows(half, member, first_row, std::min(height, rows - first_row))))
              : square[0];
    }
    transpose_quads(std::span(square).first(height));
    return square[row - first_row];
  });
}

void Access::store_rows(std::span<const Place> places, std::span<const Vec> rows) {
  const int height = quad_bytes / lane_size_;
  store_halves(places, [&](std::span<const Place> part, int half) {
    for (int first_row = 0; first_row < std::ssize(rows); first_row += height) {
      const int count = std::min(height, static_cast<int>(rows.size()) - first_row);
      std::array<Vec, quad_bytes> lanes;
      for (int row = 0; row < count; ++row) lanes[row] = lanes_of(rows[first_row + row]).half(half);
      store_quad_rows(part, first_row, std::span(lanes).first(count));
    }
  });
}

void Access::store_quad_rows(std::span<const Place> places, int first_row, std::span<const Vec> rows) {
  const int height = quad_bytes / lane_size_;
  const auto count = static_cast<int>(rows.size());
  std::array<Vec, quad_bytes> square;
  for (int row = 0; row < height; ++row) square[row] = rows[std::min(row, count - 1)];
  transpose_quads(std::span(square).first(height));
  for (int member = 0; member < std::min<std::int64_t>(height, std::ssize(places)); ++member) {
    square[member] = to_stored({&square[member], 1});
  }
  for (int lane = 0; lane < std::ssize(places); ++lane) {
    // Three elements take two stores, but four take one, and the next lane overwrites the fourth.
    const bool runs_on =
        count == 3 && first_row == 0 && lane + 1 < std::ssize(places) && places[lane + 1] == places[lane] + 3;
    store_bytes(square[lane % height], lane / height * height * size_, places[lane] + first_row,
                (runs_on ? 4 : count) * size_);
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
  return value_of(code_.is_wide(stored_) ? pair(low, half(1)) : low);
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

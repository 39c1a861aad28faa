#include "jit/lower/access.hpp"

#include "jit/lower/conversions.hpp"
#include "jit/plan/plan.hpp"

#include <algorithm>
#include <cstring>

namespace eltjit::jit {
namespace {

// The most that one move can take at this byte of a register: a power of two, aligned, and a quad at most.
int piece_at(int position, int remaining) {
  const auto fitting = static_cast<int>(std::bit_floor(static_cast<unsigned>(remaining)));
  return std::min(fitting, 1 << std::countr_zero(static_cast<unsigned>(position | quad_bytes)));
}

// Row `row` of the 4x4 transposes that the quads of four vectors make.
Vec transpose(const std::array<Vec, 4>& vectors, int row) {
  const Primitive half = row < 2 ? Primitive::interleave_low : Primitive::interleave_high;
  const Vec front = emit(half, vectors[0], vectors[1]);
  return emit(Primitive::shuffle, front, emit(half, vectors[2], vectors[3]), {}, row % 2 == 0 ? 0x44 : 0xEE);
}

}  // namespace

int Places::run_from(int lane) const {
  int length = 1;
  while (lane + length < count_ && offsets_[lane + length] == offsets_[lane] + length) ++length;
  return length;
}

Vec keep_lanes(Vec value, int count, int lane_bytes) {
  VectorCode::Lanes mask{};
  std::memset(mask.data(), 0xFF, static_cast<std::size_t>(count) * lane_bytes);
  return value & value.code->table(mask);
}

Access::Access(RoutineBuilder& builder, const Port& port, int lane_bytes, bool has_masks, int stream_bytes)
    : builder_(builder),
      port_(port),
      size_(core::size_of(port.type)),
      lane_bytes_(lane_bytes),
      lanes_(builder.vector_bytes() / lane_bytes),
      has_masks_(has_masks),
      stream_bytes_(stream_bytes) {}

Vec Access::convert(Vec stored) const { return size_ == lane_bytes_ ? stored : widen(port_.type, stored); }

Vec Access::load(const Places& places) {
  if (places.run_from(0) == places.count() && places.count() > 1) return convert(gather(places));
  const auto [first, last] = std::minmax_element(places.all().begin(), places.all().end());
  if (*first == *last)
    return convert(builder_.read(Primitive::broadcast, port_.tensor, *first * size_, size_));
  int runs = 0;
  for (int lane = 0; lane < places.count(); lane += places.run_from(lane)) ++runs;
  // A window costs a load, a permute and a blend; a run, an insert or two.
  const bool by_windows = lane_bytes_ == 4 && 2 * ceil_div(*last - *first + 1, lanes_) < runs;
  return by_windows ? load_windows(places, *first, *last) : convert(gather(places));
}

// Loads what lies between the places too, a vector's worth at a time, and picks the lanes from that.
Vec Access::load_windows(const Places& places, std::int64_t first, std::int64_t last) {
  const std::int64_t width = std::min<std::int64_t>(lanes_, last - first + 1);
  Vec result;
  for (std::int64_t next = first; next <= last; next += lanes_) {
    const std::int64_t start = std::min(next, last + 1 - width);
    VectorCode::Lanes from{};
    VectorCode::Lanes taken{};
    for (int lane = 0; lane < places.count(); ++lane) {
      if (places[lane] < start || places[lane] >= start + width) continue;
      from[lane] = static_cast<std::uint32_t>(places[lane] - start);
      taken[lane] = ~0U;
    }
    if (taken == VectorCode::Lanes{}) continue;
    Places window;
    for (int lane = 0; lane < width; ++lane) window.add(start + lane);
    const Vec picked = emit(Primitive::permute, builder_.code().table(from), convert(gather(window)));
    result = next == first ? picked : select(builder_.code().table(taken), picked, result);
  }
  return result;
}

// The stored elements, side by side in a register's low bytes.
Vec Access::gather(const Places& places) {
  const int total = places.count() * size_;
  if (places.run_from(0) == places.count() &&
      (has_masks_ || std::has_single_bit(static_cast<unsigned>(total)))) {
    return builder_.read(Primitive::load, port_.tensor, places[0] * size_, total);
  }
  Vec result;
  Vec quad;
  for (int position = 0; position < total;) {
    const int lane = position / size_;
    const int bytes = piece_at(position, places.run_from(lane) * size_);
    const int within = position % quad_bytes;
    const std::int64_t offset = places[lane] * size_;
    quad = within == 0 ? builder_.read(Primitive::load, port_.tensor, offset, bytes)
                       : builder_.read(Primitive::load_into, port_.tensor, offset, bytes, quad, within);
    const int index = position / quad_bytes;
    position += bytes;
    if (position % quad_bytes == 0 || position == total) {
      result = index == 0 ? quad : emit(Primitive::insert_quad, result, quad, {}, index);
    }
  }
  return result;
}

void Access::store(const Places& places, std::span<const Vec> values) {
  scatter(places, size_ == lane_bytes_ ? values[0] : narrow(port_.type, values, builder_.vector_bytes()));
}

void Access::store_zeros(std::int64_t offset, std::int64_t count) {
  const int most = builder_.vector_bytes() / size_;
  for (; count > 0; count -= most, offset += most) {
    store_bytes(builder_.constant(0), 0, offset * size_,
                static_cast<int>(std::min<std::int64_t>(count, most)) * size_);
  }
}

void Access::scatter(const Places& places, Vec stored) {
  for (int lane = 0; lane < places.count();) {
    const int run = places.run_from(lane);
    store_bytes(stored, lane * size_, places[lane] * size_, run * size_);
    lane += run;
  }
}

void Access::store_bytes(Vec stored, int position, std::int64_t offset, int bytes) {
  const bool streams = stream_bytes_ != 0 && (position | offset | bytes) % quad_bytes == 0;
  const bool is_whole = std::has_single_bit(static_cast<unsigned>(bytes));
  if (position == 0 &&
      (streams ? is_whole && bytes <= stream_bytes_ && offset % bytes == 0 : is_whole || has_masks_)) {
    return builder_.write(streams ? Primitive::stream : Primitive::store, port_.tensor, offset, bytes,
                          stored);
  }
  for (const int end = position + bytes; position < end;) {
    const int piece = piece_at(position, end - position);
    if (piece == quad_bytes && !streams) {
      builder_.write(Primitive::store, port_.tensor, offset, piece, stored, position);
    } else {
      const Vec quad = position < quad_bytes
                           ? stored
                           : emit(Primitive::extract_quad, stored, {}, {}, position / quad_bytes);
      builder_.write(streams ? Primitive::stream : Primitive::store, port_.tensor, offset, piece, quad,
                     position % quad_bytes);
    }
    position += piece;
    offset += piece;
  }
}

// For each quad, the neighbours of its lane `member`. Missing rows repeat the last, unless one load can run
// on into the next lane's.
Places Access::quad_rows(const Places& places, int member, int rows) const {
  Places neighbours;
  for (int lane = member; lane < places.count(); lane += 4) {
    const std::int64_t gap = lane + 1 < places.count() ? places[lane + 1] - places[lane] : 0;
    const int last = gap + rows > 3 && gap > 0 && gap <= lanes_ ? 3 : rows - 1;
    for (int row = 0; row < 4; ++row) neighbours.add(places[lane] + std::min(row, last));
  }
  return neighbours;
}

Vec Access::load_row(const Places& places, int rows, int row) {
  std::array<Vec, 4> columns;
  for (int member = 0; member < 4; ++member) {
    columns[member] = member < places.count() ? convert(gather(quad_rows(places, member, rows))) : columns[0];
  }
  return transpose(columns, row);
}

void Access::store_rows(const Places& places, std::span<const Vec> rows) {
  const auto count = static_cast<int>(rows.size());
  std::array<Vec, 4> all;
  for (int row = 0; row < 4; ++row) all[row] = rows[std::min(row, count - 1)];
  std::array<Vec, 4> stored;
  for (int member = 0; member < std::min(4, places.count()); ++member) {
    const Vec column = transpose(all, member);
    stored[member] = narrow(port_.type, {&column, 1}, builder_.vector_bytes());
  }
  for (int lane = 0; lane < places.count(); ++lane) {
    // Three elements take two stores, but four take one, and the next lane overwrites the fourth.
    const bool runs_on = count == 3 && lane + 1 < places.count() && places[lane + 1] == places[lane] + 3;
    store_bytes(stored[lane % 4], lane / 4 * 4 * size_, places[lane] * size_, (runs_on ? 4 : count) * size_);
  }
}

}  // namespace eltjit::jit

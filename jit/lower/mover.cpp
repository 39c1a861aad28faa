#include "jit/lower/mover.hpp"

#include "jit/vector/lanes.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

Vec with_quad(Vec vector, int index, Vec quad) {
  return index == 0 || !vector ? quad : emit(Primitive::insert_quad, Type::u8, vector, quad, {}, index);
}

}  // namespace

Vec Mover::read(Primitive primitive, Place place, std::int64_t count, Vec operand, int position) {
  return builder_.read(primitive, Type::u8, place.pointer, place.offset * size_,
                       static_cast<int>(count) * size_, operand, position);
}

Vec Mover::load(std::span<const Place> places, Readable bounds) {
  switch (load_route(code_.unit(), size_, places, bounds).kind) {
    case Route::Kind::broadcast: return read(Primitive::broadcast, places[0], 1);
    case Route::Kind::windows: return load_windows(places, bounds.with(places));
    case Route::Kind::quad_windows: return load_quad_windows(places, bounds.with(places));
    case Route::Kind::runs: break;
  }
  return load_runs(places);
}

Vec Mover::load_runs(std::span<const Place> places) {
  const auto count = static_cast<int>(places.size());
  if (is_one_run(places)) {
    if (std::has_single_bit(places.size())) return read(Primitive::load, places[0], count);
    if (has_masks_)
      return read(Primitive::load_where, places[0], count, code_.mask(Type::mask8, only(count * size_) - 1));
  }
  Vec result;
  Vec quad;
  for (int lane = 0; lane < count;) {
    const int position = lane * size_;
    const int piece = piece_at(position, run_from(places, lane) * size_) / size_;
    const int within = position % quad_bytes;
    quad = within == 0 ? read(Primitive::load, places[lane], piece)
                       : read(Primitive::load_into, places[lane], piece, quad, within);
    lane += piece;
    if (lane * size_ % quad_bytes == 0 || lane == count)
      result = with_quad(result, position / quad_bytes, quad);
  }
  return result;
}

// Each window's elements join those that are already in their lanes.
Vec Mover::load_windows(std::span<const Place> places, Readable bounds) {
  const int lanes = code_.unit().bytes / size_;
  const Windows windows(places, bounds, lanes);
  const auto load_window = [&](int window) {
    return read(Primitive::load, windows.start(window), windows.width()).as(integer_type(size_));
  };
  Vec result = load_window(0);
  Sources from(lanes);
  const auto aim_at = [&](int window, int first_source) {
    for (int lane = 0; lane < std::ssize(places); ++lane) {
      if (windows.of(places[lane]) == window)
        from[lane] = first_source + static_cast<int>(places[lane].offset - windows.start(window).offset);
    }
  };
  aim_at(0, 0);
  if (windows.count() == 1) return permute_lanes(result, from);
  for (int window = 1; window < windows.count(); ++window) {
    aim_at(window, lanes);
    result = permute_lanes(result, load_window(window), from);
    for (int lane = 0; lane < lanes; ++lane) from[lane] = from[lane] < 0 ? -1 : lane;
  }
  return result;
}

Vec Mover::load_quad_windows(std::span<const Place> places, Readable bounds) {
  const int lanes = quad_bytes / size_;
  const auto count = static_cast<int>(places.size());
  const Windows shared(places, bounds, lanes);
  std::vector<Windows> quads;
  int rounds = 0;
  for (int first = 0; first < count; first += lanes) {
    quads.push_back(shared.count() == 1
                        ? shared
                        : Windows(places.subspan(first, std::min(lanes, count - first)), bounds, lanes));
    rounds = std::max(rounds, quads.back().count());
  }
  Vec result;
  for (int round = 0; round < rounds; ++round) {
    Vec loaded;
    Sources from(count);
    for (int quad = 0; quad < std::ssize(quads); ++quad) {
      const Windows& windows = quads[quad];
      if (round >= windows.count()) continue;
      const Place start = windows.start(round);
      if (!loaded) {
        loaded = read(
            quad == 0 && (quads.size() == 1 || shared.count() > 1) ? Primitive::load : Primitive::broadcast,
            start, windows.width());
      } else if (shared.count() > 1) {
        loaded = with_quad(loaded, quad, read(Primitive::load, start, windows.width()));
      }
      for (int lane = quad * lanes; lane < std::min(count, (quad + 1) * lanes); ++lane) {
        if (windows.of(places[lane]) == round)
          from[lane] = static_cast<int>(places[lane].offset - start.offset);
      }
    }
    const Vec picked = shuffle_in_quads(loaded.as(integer_type(size_)), from);
    result = result ? result | picked : picked;
  }
  return result;
}

// A whole quad takes one instruction, and can be read wherever a later place lies close behind it.
Vec Mover::load_quads(std::span<const Place> places, int first, int step, int count) {
  const int whole = quad_bytes / size_;
  const Place last = places.back();
  Vec result;
  for (int lane = first, quad = 0; lane < std::ssize(places); lane += step, ++quad) {
    const Place place = places[lane];
    const bool is_close =
        lane + 1 < std::ssize(places) && (places[lane + 1].offset - place.offset) * size_ <= cache_line_bytes;
    const bool runs_on =
        is_close && place.pointer == last.pointer && place.offset + whole <= last.offset + count;
    result = with_quad(result, quad, load_runs(Places(place, runs_on ? whole : count)));
  }
  return result;
}

void Mover::store(std::span<const Place> places, Vec stored) {
  if (store_route(code_.unit(), size_, places).kind == Route::Kind::windows)
    return store_windows(places, stored);
  for (int lane = 0; lane < std::ssize(places);) {
    const int run = run_from(places, lane);
    store_run(places[lane], run, stored, lane);
    lane += run;
  }
}

void Mover::store_windows(std::span<const Place> places, Vec stored) {
  const int lanes = code_.unit().bytes / size_;
  std::uint64_t left = ~std::uint64_t{0} >> (64 - places.size());
  while (left != 0) {
    Place start = places[std::countr_zero(left)];
    for_each_member(left, [&](int lane) { start.offset = std::min(start.offset, places[lane].offset); });
    Sources from(lanes);
    std::uint64_t taken = 0;
    for_each_member(left, [&](int lane) {
      const std::int64_t within = places[lane].offset - start.offset;
      if (within >= lanes) return;
      from[static_cast<int>(within)] = lane;
      taken |= only(static_cast<int>(within));
      left &= ~only(lane);
    });
    const Vec moved = permute_lanes(stored.as(integer_type(size_)), from);
    const auto width = static_cast<int>(std::bit_width(taken));
    if (std::popcount(taken) == width) {
      store_run(start, width, moved);
    } else {
      builder_.write(Primitive::store_where, start.pointer, start.offset * size_, width * size_, moved, 0,
                     code_.mask(Type::mask8, taken));
    }
  }
}

void Mover::store_run(Place place, int count, Vec stored, int lane) {
  std::int64_t offset = place.offset * size_;
  int position = lane * size_;
  const int bytes = count * size_;
  stored = stored.as(Type::u8);
  const bool streams = stream_bytes_ != 0 && (position | offset | bytes) % quad_bytes == 0;
  const Primitive primitive = streams ? Primitive::stream : Primitive::store;
  const bool is_whole = std::has_single_bit(static_cast<unsigned>(bytes));
  if (position == 0 && is_whole && (!streams || (bytes <= stream_bytes_ && offset % bytes == 0))) {
    return builder_.write(primitive, place.pointer, offset, bytes, stored);
  }
  if (position == 0 && !streams && has_masks_) {
    return builder_.write(Primitive::store_where, place.pointer, offset, bytes, stored, 0,
                          code_.mask(Type::mask8, only(bytes) - 1));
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

}  // namespace eltjit::jit

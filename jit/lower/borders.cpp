#include "jit/lower/borders.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// So few trips on a border each get code of their own.
constexpr std::int64_t max_single_trips = 8;

// A span that each trip raises by `stride`.
struct Rising {
  Size first_trip_at_zero(Size index) const { return ceil_div(at_least_zero(index * -1), stride); }
  Size first_trip_past_end(Size index) const { return ceil_div(at_least_zero(extent - index), stride); }
  bool is_constant() const { return low.is_constant() && high.is_constant() && extent.is_constant(); }

  Size low, high, extent;
  std::int64_t stride;
};

// Where any span enters or leaves its axis.
std::vector<Size> all_crossings(std::span<const Rising> spans, std::int64_t trips) {
  std::vector<std::int64_t> cuts{0, trips};
  const auto add = [&](Size begin, Size end) {
    const std::int64_t first = std::min(begin.constant(), trips);
    const std::int64_t last = std::min(end.constant(), trips);
    cuts.push_back(last);
    for (std::int64_t trip = first; trip <= (last - first <= max_single_trips ? last : first); ++trip)
      cuts.push_back(trip);
  };
  for (const Rising& span : spans) {
    add(span.first_trip_at_zero(span.high), span.first_trip_at_zero(span.low));
    add(span.first_trip_past_end(span.high), span.first_trip_past_end(span.low));
  }
  std::ranges::sort(cuts);
  return {cuts.begin(), std::unique(cuts.begin(), cuts.end())};
}

}  // namespace

void Span::add(const Loop& loop, Size count) {
  const Size stride = loop.strides[counter];
  is_known = is_known && stride.is_constant();
  (stride.constant_part() < 0 ? low : high) += stride * (count - 1);
}

Moves Moves::inside(const Loop& loop, const Piece& piece, TensorSet counters) const {
  Moves moved = *this;
  moved.settled_ |= piece.settled;
  const Size trips = piece.trips.is_constant() || piece.most > max_single_trips ? piece.trips : piece.most;
  for_each_member(trips == 1 ? 0 : counters & loop.strides.non_zero(), [&](int counter) {
    const Size stride = loop.strides[counter];
    if (!stride.is_constant()) moved.lost_ |= only(counter);
    PerTensor& end = stride.constant_part() < 0 ? moved.low_ : moved.high_;
    end.set(counter, end[counter] + stride * piece.step * (trips - 1));
  });
  return moved;
}

std::pair<std::optional<bool>, std::optional<bool>> Moves::test(int counter, Size index, Size extent) const {
  if (contains(settled_, counter)) return {true, true};
  if (contains(lost_, counter)) return {};
  const auto is_natural = [](Size low, Size high) -> std::optional<bool> {
    if (is_surely_natural(low)) return true;
    return is_surely_natural(-1 - high) ? std::optional(false) : std::nullopt;
  };
  const Size low = low_[counter] + index;
  const Size high = high_[counter] + index;
  return {is_natural(low, high), is_natural(extent - 1 - high, extent - 1 - low)};
}

std::vector<Piece> Moves::cut(const Loop& loop, const Piece& piece, std::span<const Span> spans,
                              std::int64_t most) const {
  TensorSet counters = 0;
  TensorSet unknown = lost_ | settled_;
  for (const Span& span : spans) {
    counters |= loop.strides[span.counter] != 0 ? only(span.counter) : 0;
    unknown |= span.is_known ? 0 : only(span.counter);
  }
  counters &= ~unknown;
  if (counters == 0 || most < 3 || piece.most < 2) return {piece};

  std::vector<Rising> rising;
  for (const auto& [counter, low, high, extent, is_known] : spans) {
    if (!contains(counters, counter)) continue;
    const std::int64_t stride = loop.strides[counter].constant() * piece.step;
    const Size lowest = low + low_[counter];
    const Size highest = high + high_[counter];
    rising.push_back(stride > 0 ? Rising{lowest, highest, extent, stride}
                                : Rising{extent - 1 - highest, extent - 1 - lowest, extent, -stride});
  }
  const auto between = [&](Size begin, Size end, std::int64_t longest) {
    const Size trips = end - begin;
    return Piece{piece.first + begin * piece.step, trips, piece.step,
                 trips.is_constant() ? trips.constant() : longest};
  };

  std::vector<Piece> pieces;
  if (piece.trips.is_constant() && std::ranges::all_of(rising, &Rising::is_constant)) {
    const std::vector<Size> cuts = all_crossings(rising, piece.trips.constant());
    for (std::size_t at = 1; at < cuts.size(); ++at) pieces.push_back(between(cuts[at - 1], cuts[at], 0));
    if (std::ssize(pieces) <= most) return pieces;
  }

  // Else only the trips on which all is inside get a piece of their own. Spans that differ by a constant are
  // merged first, since each run-time bound is a number for the prologue.
  std::vector<Rising> widest;
  for (const Rising& span : rising) {
    const auto alike = std::ranges::find_if(widest, [&](const Rising& it) {
      return it.stride == span.stride && it.extent == span.extent && (it.low - span.low).is_constant() &&
             (it.high - span.high).is_constant();
    });
    alike == widest.end() ? widest.push_back(span)
                          : void(*alike = {least(alike->low, span.low), greatest(alike->high, span.high),
                                           span.extent, span.stride});
  }
  Size head = 0;
  Size end = piece.trips;
  for (const Rising& span : widest) {
    head = greatest(head, span.first_trip_at_zero(span.low));
    end = least(end, span.first_trip_past_end(span.high));
  }
  const Size begin = least(head, piece.trips);
  end = greatest(end, begin);
  pieces = {between(0, begin, head.is_constant() ? head.constant() : piece.most),
            between(begin, end, piece.most), between(end, piece.trips, piece.most)};
  pieces[1].settled = counters;
  return pieces;
}

}  // namespace eltjit::jit

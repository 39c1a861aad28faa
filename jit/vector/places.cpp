#include "jit/vector/places.hpp"

#include <algorithm>
#include <bit>

namespace eltjit::jit {
namespace {

bool have_one_pointer(std::span<const Place> places) {
  return std::ranges::count(places, places[0].pointer, &Place::pointer) == std::ssize(places);
}

// A piece that is not at the start of its quad takes a shuffle beside its move.
double cost_of_runs(int size, std::span<const Place> places) {
  double cost = 0;
  for (int lane = 0; lane < std::ssize(places);) {
    const int position = lane * size;
    const int piece = piece_at(position, run_from(places, lane) * size);
    cost += position % quad_bytes != 0 || (position > 0 && piece < quad_bytes) ? 2 : 1;
    lane += piece / size;
  }
  return cost;
}

double cost_of_quad_windows(int size, std::span<const Place> places, Readable bounds) {
  const std::size_t lanes = quad_bytes / size;
  if (Windows(places, bounds, static_cast<std::int64_t>(lanes)).count() == 1) return 2;
  int loads = 0;
  int rounds = 0;
  for (std::size_t first = 0; first < places.size(); first += lanes) {
    const auto quad = places.subspan(first, std::min(lanes, places.size() - first));
    const int windows = Windows(quad, bounds, static_cast<std::int64_t>(lanes)).count();
    loads += windows;
    rounds = std::max(rounds, windows);
  }
  // A window for each element would only touch more memory than runs do.
  return loads == std::ssize(places) && loads > 4 ? 4.0 * loads : loads + 2.5 * rounds - 1;
}

Route cheaper(Route a, Route b) { return b.cost < a.cost ? b : a; }

}  // namespace

int run_from(std::span<const Place> places, int lane, int step) {
  int length = 1;
  while (lane + length < std::ssize(places) && places[lane + length] == places[lane] + step * length)
    ++length;
  return length;
}

int piece_at(int position, int remaining) {
  const auto fitting = static_cast<int>(std::bit_floor(static_cast<unsigned>(remaining)));
  return std::min(fitting, 1 << std::countr_zero(static_cast<unsigned>(position | quad_bytes)));
}

Readable Readable::with(std::span<const Place> places) const {
  const auto [lowest, highest] = std::ranges::minmax(places, {}, &Place::offset);
  return {std::min(first, lowest.offset), std::max(last, highest.offset)};
}

Windows::Windows(std::span<const Place> places, Readable bounds, std::int64_t widest) {
  std::array<std::int64_t, 64> offsets;  // NOLINT(*-member-init)
  const std::span<std::int64_t> sorted(offsets.data(), places.size());
  std::ranges::transform(places, sorted.begin(), &Place::offset);
  if (!std::ranges::is_sorted(sorted)) std::ranges::sort(sorted);
  const auto needed = static_cast<std::uint64_t>(sorted.back() - sorted.front() + 1);
  const std::uint64_t possible =
      std::min(std::bit_ceil(needed), std::bit_floor<std::uint64_t>(bounds.length()));
  width_ = std::min(widest, static_cast<std::int64_t>(possible));
  for (const std::int64_t offset : sorted) {
    if (count() > 0 && offset < starts_[count() - 1].offset + width_) continue;
    starts_.add({places[0].pointer, std::min(offset, bounds.last + 1 - width_)});
  }
}

int Windows::of(Place place) const {
  int window = 0;
  while (place.offset >= starts_[window].offset + width_) ++window;
  return window;
}

Route load_route(const VectorUnit& unit, int size, std::span<const Place> places, Readable bounds) {
  using enum Route::Kind;
  if (is_one_run(places, 0)) return {broadcast, 1};
  if (is_one_run(places)) return {runs, std::has_single_bit(places.size()) ? 1.0 : 2.0};
  Route best{runs, cost_of_runs(size, places)};
  if (best.cost <= 2 || !have_one_pointer(places)) return best;
  bounds = bounds.with(places);
  if (unit.can_permute(size)) {
    // Each has a load, a permute and its indices; and without permutes of two vectors, a blend.
    const int count = Windows(places, bounds, unit.bytes / size).count();
    best = cheaper(best, {windows, count == 1 ? 2 : unit.is_avx512 ? 2.5 * count - 2 : 3.5 * count - 2});
  }
  return best.cost <= 2 ? best : cheaper(best, {quad_windows, cost_of_quad_windows(size, places, bounds)});
}

Route store_route(const VectorUnit& unit, int size, std::span<const Place> places) {
  using enum Route::Kind;
  if (is_one_run(places)) return {runs, std::has_single_bit(places.size()) ? 1.0 : 2.0};
  const Route by_runs{runs, 1.25 * cost_of_runs(size, places)};
  if (!have_one_pointer(places)) return by_runs;
  const Readable bounds = Readable().with(places);
  const auto quads = static_cast<double>(places.size()) * size / quad_bytes;
  const double permute = unit.can_permute(size) || quads <= 1 ? 1.5 : 4 * quads;
  if (bounds.length() == std::ssize(places)) return cheaper(by_runs, {windows, permute + 1});
  // Gaps need masks.
  if (!unit.is_avx512) return by_runs;
  return cheaper(by_runs, {windows, (permute + 3) * Windows(places, bounds, unit.bytes / size).count()});
}

}  // namespace eltjit::jit

#include "jit/lower/partials.hpp"

#include "jit/vector/lanes.hpp"

#include <algorithm>
#include <utility>

namespace eltjit::jit {

Places Partials::neighbours(Place first, std::int64_t count) const {
  Places places;
  for (int lane = 0; lane < std::min<std::int64_t>(count, geometry_.lanes()); ++lane)
    places.add(first + lane);
  return places;
}

// The vectors of a folded tile take turns at as many partial results as bring a row back to its first lane.
Place Partials::target_of(const Port& port, const Slot& slot) const {
  if (geometry_.nest.tiling != Tiling::folded) return geometry_.place_of(port, slot.row, slot.column);
  const Accumulator& accumulator = geometry_.nest.accumulator(port.tensor);
  return geometry_.place_of(port, 0, 0) +
         (slot.row * geometry_.columns() + slot.column) % (accumulator.spread * accumulator.spacing);
}

void Partials::add(const Port& port, std::span<const Slot> slots, std::span<const Vec> values) {
  const Reducer& combine = *port.reducer;
  const Vec identity = combine.identity(builder_.code(), port.type);
  std::vector<Pending> batch;
  for (std::size_t index = 0; index < slots.size(); ++index) {
    Vec value = values[index];
    if (geometry_.mask()) {
      value = select(geometry_.mask(), value, identity);
    } else if (slots[index].count < geometry_.lanes()) {
      value = keep_lanes(value, slots[index].count, identity);
    }
    batch.push_back({&port, target_of(port, slots[index]), value});
  }
  // Within a batch by pairs, for latency.
  for (std::size_t gap = 1; gap < batch.size(); gap *= 2) {
    for (std::size_t index = 0; index + gap < batch.size(); ++index) {
      Pending& later = batch[index + gap];
      if (batch[index].value && later.value && later.place == batch[index].place)
        batch[index].value = combine(batch[index].value, std::exchange(later.value, {}));
    }
  }
  for (const Pending& part : batch) {
    if (!part.value) continue;
    const auto known = std::ranges::find(pending_, part.place, &Pending::place);
    if (known == pending_.end()) {
      pending_.push_back(part);
    } else {
      known->value = combine(known->value, part.value);
    }
  }
  // More would only spill.
  if (std::ssize(pending_) > (builder_.code().unit().is_avx512 ? 16 : 8)) store();
}

// Always in whole vectors: lanes past the last point hold the identity, and so change nothing.
void Partials::store() {
  for (const Pending& part : pending_) {
    const Places places = neighbours(part.place, geometry_.lanes());
    Access access(builder_, part.port->type, false);
    Vec value = part.value;
    if (geometry_.nest.accumulator(part.port->tensor).starts_in_tile &&
        std::ranges::count(started_, part.place) == 0) {
      started_.push_back(part.place);
    } else {
      value = (*part.port->reducer)(value, access.load(places));
    }
    access.store(places, {&value, 1});
  }
  if (!pending_.empty()) builder_.advance();
  pending_.clear();
}

// With the totals, if there are any.
Vec Partials::load(const Port& port, std::span<const Place> places) const {
  Access access(builder_, port.type, builder_.code().unit().is_avx512);
  const Vec partial = access.load(places);
  if (!geometry_.nest.accumulator(port.tensor).has_totals || port.reducer->op != Op::add) return partial;
  Places totals;
  for (const Place place : places) totals.add(place + geometry_.tensors[port.tensor].pitch.constant());
  return partial + access.load(totals);
}

Vec Partials::read(const Port& port, const Slot& slot) const {
  const Reducer& combine = *port.reducer;
  const Accumulator& accumulator = geometry_.nest.accumulator(port.tensor);
  Places places;
  geometry_.locate(places, port, slot);
  std::vector<Vec> parts;
  if (accumulator.spread == 1 || accumulator.spacing > 1) {
    for (std::int64_t copy = 0; copy < accumulator.spread; ++copy) {
      Places moved;
      for (const Place place : places.all()) moved.add(place + copy * accumulator.spacing);
      parts.push_back(load(port, moved));
    }
    return combine(parts);
  }
  // Each point has a vector, which may be of another length than this body's.
  for (const Place place : places.all()) {
    Vec row = load(port, neighbours(place, accumulator.spread));
    if (accumulator.spread > geometry_.lanes())
      row = combine(row, load(port, neighbours(place + geometry_.lanes(), geometry_.lanes())));
    if (accumulator.spread < geometry_.lanes())
      row =
          keep_lanes(row, static_cast<int>(accumulator.spread), combine.identity(builder_.code(), port.type));
    parts.push_back(row);
  }
  return fold_lanes(parts, [&](Vec a, Vec b) { return combine(a, b); });
}

}  // namespace eltjit::jit

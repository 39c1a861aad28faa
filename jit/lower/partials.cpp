#include "jit/lower/partials.hpp"

#include <algorithm>

namespace eltjit::jit {

Partials::Partials(RoutineBuilder& builder, const Nest& nest, std::span<const Tensor> tensors)
    : builder_(builder),
      nest_(nest),
      tensors_(tensors),
      lanes_(nest.body->code.lanes()),
      carried_(nest.carried()) {}

Partials::Held& Partials::find(std::vector<Held>& list, const Port& port, Place place) {
  const auto found = std::ranges::find(list, place, &Held::place);
  return found != list.end() ? *found : list.emplace_back(Held{&port, place});
}

// The vectors of a folded tile take turns at as many partial results as bring a row back to its first lane.
Place Partials::target_of(const Geometry& tile, const Port& port, const Slot& slot) const {
  if (nest_.tiling != Tiling::folded) return tile.place_of(port, slot.row, slot.column);
  const Accumulator& accumulator = nest_.accumulator(port.tensor);
  return tile.place_of(port, 0, 0) +
         (slot.row * tile.columns() + slot.column) % (accumulator.spread * accumulator.spacing);
}

Vec Partials::mask_of(const Geometry& tile, const Slot& slot, Type type) const {
  if (tile.mask() || slot.count == lanes_) return tile.mask();
  return builder_.code().mask(mask_type(size_of(type)), only(slot.count) - 1);
}

void Partials::add(const Geometry& tile, const Port& port, std::span<const Slot> slots,
                   std::span<const Vec> values, std::span<const Vec> positions) {
  std::array<Place, quad_bytes> places{};
  std::ranges::transform(slots, places.begin(),
                         [&](const Slot& slot) { return target_of(tile, port, slot); });
  for (std::size_t first = 0; first < slots.size(); ++first) {
    if (std::ranges::find(places, places[first]) != places.begin() + first) continue;
    std::array<Points, quad_bytes> batch;
    std::size_t count = 0;
    for (std::size_t index = first; index < slots.size(); ++index) {
      if (places[index] != places[first]) continue;
      batch[count++] = {values[index], positions.empty() ? Vec{} : positions[index],
                        mask_of(tile, slots[index], values[index].type)};
    }
    Tuple& tuple = find(of_tile_, port, places[first]).tuple;
    tuple = port.reducer->update(tuple, std::span(batch).first(count));
  }
  // More would only spill.
  if (std::ssize(of_tile_) * port.reducer->parts() > builder_.code().unit().registers / 2) merge_tile();
}

// Where the lanes lie along the scan, each of them holds the whole sum so far.
Vec Partials::scan(const Geometry& tile, const Port& port, const Slot& slot, Vec value) {
  if (const Vec mask = mask_of(tile, slot, value.type)) value = select(mask, value, value.bits(0));
  const bool is_along_lanes = nest_.accumulator(port.tensor).spread > 1;
  if (is_along_lanes) value = running_sums(value);
  const Place place = target_of(tile, port, slot);
  Vec& so_far = partial_at(port, place)[0];
  if (!so_far) so_far = value.bits(0);
  const Vec sums = so_far + value;
  so_far = is_along_lanes ? so_far + last_lane(value) : sums;
  if (!nest_.accumulator(port.tensor).has_totals) return sums;
  return sums + load(port, Places(place, lanes_), 1)[0];
}

Tuple& Partials::partial_at(const Port& port, Place place) {
  const auto overlaps = [&](const Held& it) {
    return it.place != place && it.place.pointer == place.pointer &&
           std::abs(it.place.offset - place.offset) < lanes_;
  };
  if (std::ranges::any_of(partials_, overlaps)) write_back(only(port.tensor));
  Held& held = find(partials_, port, place);
  const auto fetch = [&] {
    const bool is_new =
        nest_.accumulator(port.tensor).starts_in_nest && std::ranges::count(written_, place) == 0;
    if (!held.tuple[0] && !is_new) held.tuple = load(port, Places(place, lanes_));
  };
  if (!is_in_loop_ || !contains(carried_, port.tensor)) {
    fetch();
  } else if (!held.variables[0]) {
    builder_.before_loop([&] {
      fetch();
      held.variables = each_part(held.tuple[0] ? held.tuple : port.reducer->start(builder_.code()),
                                 [&](Vec part) { return builder_.variable(part); });
    });
    held.tuple = each_part(held.variables, [&](Vec variable) { return builder_.current(variable); });
  }
  return held.tuple;
}

void Partials::merge_tile() {
  for (const Held& own : of_tile_) {
    Tuple& partial = partial_at(*own.port, own.place);
    partial = partial[0] ? own.port->reducer->merge(partial, own.tuple) : own.tuple;
    write_back(~carried_);
  }
  of_tile_.clear();
}

void Partials::end_tile() {
  merge_tile();
  write_back(~carried_);
  written_.clear();
}

void Partials::leave_loop() {
  for (const Held& held : partials_) {
    for (int part = 0; part < max_parts && held.variables[part]; ++part)
      builder_.assign(held.variables[part], held.tuple[part]);
  }
  builder_.leave();
  is_in_loop_ = false;
  if (!partials_.empty()) builder_.advance();
  for (Held& held : partials_) {
    if (!held.variables[0]) continue;
    held.tuple = each_part(held.variables, [&](Vec variable) { return builder_.current(variable); });
    held.variables = {};
  }
}

// Always in whole vectors: lanes past the last point have no points, and so change nothing.
void Partials::write_back(TensorSet accumulators) {
  const std::size_t count = std::erase_if(partials_, [&](const Held& held) {
    if (!contains(accumulators, held.port->tensor)) return false;
    const std::int64_t pitch = tensors_[held.port->tensor].pitch.constant();
    for (int part = 0; part < held.port->reducer->parts(); ++part) {
      Access(builder_, held.port->type, false)
          .store(Places(held.place + part * pitch, lanes_), {&held.tuple[part], 1});
    }
    written_.push_back(held.place);
    return true;
  });
  if (count > 0) builder_.advance();
}

Tuple Partials::load(const Port& port, std::span<const Place> places, int first_layer) const {
  Access access(builder_, port.type, true);
  Tuple tuple{};
  for (int part = 0; part < port.reducer->parts(); ++part) {
    Places moved;
    for (const Place place : places)
      moved.add(place + (first_layer + part) * tensors_[port.tensor].pitch.constant());
    tuple[part] = access.load(moved);
  }
  return tuple;
}

Tuple Partials::load_with_totals(const Port& port, std::span<const Place> places) const {
  const Tuple partial = load(port, places);
  if (!nest_.accumulator(port.tensor).has_totals || !port.reducer->needs_totals()) return partial;
  return port.reducer->merge(partial, load(port, places, port.reducer->parts()));
}

Tuple Partials::read(const Geometry& tile, const Port& port, const Slot& slot) const {
  const Reducer& reducer = *port.reducer;
  const Accumulator& accumulator = nest_.accumulator(port.tensor);
  Places places;
  tile.locate(places, port, slot);
  std::vector<Tuple> tuples;
  if (accumulator.spread == 1 || accumulator.spacing > 1) {
    for (std::int64_t copy = 0; copy < accumulator.spread; ++copy) {
      Places moved;
      for (const Place place : places.all()) moved.add(place + copy * accumulator.spacing);
      tuples.push_back(load_with_totals(port, moved));
    }
    return reducer.merge(tuples);
  }
  // Each point has a vector, which may be of another length than this body's.
  for (const Place place : places.all()) {
    Tuple row = load_with_totals(port, Places(place, std::min<std::int64_t>(accumulator.spread, lanes_)));
    if (accumulator.spread > lanes_)
      row = reducer.merge(row, load_with_totals(port, Places(place + lanes_, lanes_)));
    for (int part = 0; part < reducer.parts() && accumulator.spread < lanes_; ++part)
      row[part] =
          keep_lanes(row[part], static_cast<int>(accumulator.spread), reducer.start(builder_.code())[part]);
    tuples.push_back(row);
  }
  return fold_lanes(tuples, [&](const Tuple& a, const Tuple& b) { return reducer.merge(a, b); });
}

}  // namespace eltjit::jit

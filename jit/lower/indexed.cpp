#include "jit/lower/indexed.hpp"

#include "jit/operators/conversions.hpp"
#include "jit/vector/operations.hpp"

namespace eltjit::jit {

bool IndexedPorts::is_uniform(TensorSet tensors) const {
  const auto moves = [&](const Loop& loop) { return (loop.strides.non_zero() & tensors) != 0; };
  return std::ranges::none_of(std::span(tile_.nest.loops).last(tile_.nest.vector_loops), moves);
}

IndexedPorts::Inside IndexedPorts::inside(const Port& port, const Slot& slot) const {
  const std::uint64_t all = only(slot.count) - 1;
  Inside found{all};
  for (const Border& border : port.access->borders) {
    const Port counter{.tensor = border.counter, .type = DType::s64, .is_counter = true};
    const bool is_one_value =
        tile_.nest.vector_loops == 1 && tile_.nest.loops.back().strides[border.counter] == 0;
    Places places;
    is_one_value ? places.add(tile_.place_of(counter, slot.row, slot.column))
                 : tile_.locate(places, counter, slot);
    bool tests_start = false;
    bool tests_end = false;
    for (int lane = 0; lane < places.count(); ++lane) {
      const Size index =
          builder_.pointer(places[lane].pointer).displacement + places[lane].offset + border.shift;
      const auto [is_past_start, is_before_end] = tile_.moves.test(border.counter, index, border.extent);
      if (is_past_start == false || is_before_end == false) found.lanes &= is_one_value ? 0 : ~only(lane);
      tests_start = tests_start || !is_past_start;
      tests_end = tests_end || !is_before_end;
    }
    if (!tests_start && !tests_end) continue;
    const Vec index = tile_.count(counter, slot);
    const auto number = [&](Size size) {
      return size.is_constant() ? index.bits(size.constant()) : builder_.broadcast(size, Type::s64);
    };
    const auto require = [&](Vec holds) { found.test = found.test ? found.test & holds : holds; };
    if (tests_start) require(compare(index, Compare::gt, number(-1 - border.shift)));
    if (tests_end) require(compare(index, Compare::lt, number(border.extent - border.shift)));
    found.is_uniform = found.is_uniform && is_one_value;
  }
  found.is_all = found.lanes == all && !found.test;
  found.is_uniform = found.is_uniform && found.lanes == all;
  return found;
}

Vec IndexedPorts::mask_of(const Inside& inside) const {
  VectorCode& code = builder_.code();
  const Type type = mask_type(code.lane_bytes());
  const Vec known = code.mask(type, inside.lanes);
  if (!inside.test) return known;
  const Vec tested = convert(inside.test, type);
  return inside.lanes == only(code.lanes()) - 1 ? tested : tested & known;
}

// The places of a slot, under pointers that its offsets move: one for all lanes, or else one for each.
Places IndexedPorts::steer(const Port& port, const Slot& slot, const Inside& inside, Vec offsets,
                           bool is_by_lanes) const {
  VectorCode& code = builder_.code();
  if (!offsets) offsets = code.constant(integer_type(code.lane_bytes()), 0);
  const int bytes = size_of(offsets.type);
  if (!inside.is_all) offsets = select(mask_of(inside), offsets, offsets.bits(only(8 * bytes - 1)));
  builder_.steer_by(offsets);

  Places unmoved;
  tile_.locate(unmoved, port, slot);
  Places places;
  for (int lane = 0; lane < (is_by_lanes ? slot.count : unmoved.count()); ++lane) {
    Pointer pointer = builder_.pointer(unmoved[lane].pointer);
    pointer.lane = is_by_lanes ? lane : 0;
    pointer.offset_bytes = bytes;
    pointer.may_skip = port.access->may_skip || !inside.is_all;
    places.add({builder_.number_of(pointer), unmoved[lane].offset});
  }
  return places;
}

Vec IndexedPorts::load(Access memory, const Port& port, const Slot& slot, Vec offsets) const {
  const Inside found = inside(port, slot);
  if (found.lanes == 0) return builder_.code().constant(value_type(port.type), 0);
  const bool is_dense = tile_.nest.loops.back().strides[port.tensor] == 1;
  const Vec live = is_dense ? tile_.mask() : Vec{};

  if (offsets) {
    const bool is_by_lanes = !is_uniform(port.steering) || !found.is_uniform;
    const Places places = steer(port, slot, found, offsets, is_by_lanes);
    return live ? memory.load_where(places[0], live) : memory.load(places);
  }
  Places places;
  tile_.locate(places, port, slot);
  if (found.is_all) return live ? memory.load_where(places[0], live) : memory.load(places);
  if (live || (is_dense && is_one_run(places) && Access::can_mask(builder_.code().unit(), port.type)))
    return memory.load_where(places[0], live ? mask_of(found) & live : mask_of(found));
  if (found.test) return memory.load(steer(port, slot, found, {}, !found.is_uniform));

  // Any point that is inside stands in for those that are not.
  Places readable;
  for (int lane = 0; lane < slot.count; ++lane)
    readable.add(places[contains(found.lanes, lane) ? lane : std::countr_zero(found.lanes)]);
  return memory.load(readable);
}

Vec IndexedPorts::choose(const Port& port, const Slot& slot, Vec inside_value, Vec outside_value) const {
  const Inside found = inside(port, slot);
  return found.is_all       ? inside_value
         : found.lanes == 0 ? outside_value
                            : select(mask_of(found), inside_value, outside_value);
}

void IndexedPorts::store(Access memory, const Port& port, const Slot& slot, Vec value, Vec offsets) const {
  const Inside found = inside(port, slot);
  if (found.lanes == 0) return;
  const bool adds = port.access->kind == Indexed::Kind::add;
  // Lanes that may share an element take their turns.
  const bool is_by_lanes = (offsets && !is_uniform(port.steering)) || !found.is_uniform ||
                           (slot.count > 1 && is_uniform(only(port.tensor)));
  Places places;
  if (offsets || !found.is_all || is_by_lanes) {
    places = steer(port, slot, found, offsets, is_by_lanes);
  } else {
    tile_.locate(places, port, slot);
  }
  if (adds && is_by_lanes) {
    memory.add_in_turn(places, value);
  } else {
    if (adds) value = memory.load(places) + value;
    memory.store(places, {&value, 1});
  }
  if (tile_.nest.body->scatters) builder_.advance();
}

}  // namespace eltjit::jit

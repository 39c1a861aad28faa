// Numbers that come at run time: dynamic(k) is the value in slot k of a kernel's last argument.
#pragma once

#include <eltjit/desc.hpp>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace eltjit::core {

using detail::max_slots;

// One bit for each slot.
using SlotSet = unsigned;
// A product of slots, with four bits for the exponent of each. 0 is the empty product.
using SlotPowers = std::uint64_t;

constexpr bool is_dynamic(std::int64_t value) {
  return value >= detail::first_slot && value < detail::first_slot + max_slots;
}
constexpr int slot_of(std::int64_t value) { return static_cast<int>(value - detail::first_slot); }
// What `pad` and `window` make of a run-time extent: max(the slot's value + added, 0) / divisor. Like
// dynamic(k), it is held as a very negative number.
struct DerivedExtent {
  static constexpr std::int64_t max_added = std::int64_t{1} << 32;  // In magnitude, and not reached.
  static constexpr std::int64_t max_divisor = 1 << 24;              // Likewise.
  static constexpr std::int64_t first = detail::first_slot + 4096;

  static constexpr bool is(std::int64_t value) {
    return value >= first && value < first + 2 * max_added * max_divisor * max_slots;
  }

  // Of dynamic(k) too.
  static constexpr DerivedExtent of(std::int64_t value) {
    if (is_dynamic(value)) return {slot_of(value)};
    const std::int64_t fields = value - first;
    return {static_cast<int>(fields % max_slots), fields / max_slots / max_divisor - max_added,
            fields / max_slots % max_divisor};
  }

  constexpr std::int64_t code() const {
    if (added == 0 && divisor == 1) return dynamic(slot);
    return first + ((added + max_added) * max_divisor + divisor) * max_slots + slot;
  }

  int slot;
  std::int64_t added = 0;
  std::int64_t divisor = 1;
};

constexpr bool comes_at_run_time(std::int64_t extent) {
  return is_dynamic(extent) || DerivedExtent::is(extent);
}

// `value` itself, or what it stands for.
constexpr std::int64_t bound(std::int64_t value, const std::int64_t* values) {
  if (!DerivedExtent::is(value)) return is_dynamic(value) ? values[slot_of(value)] : value;
  const auto [slot, added, divisor] = DerivedExtent::of(value);
  // Far past the limit on a size, a value is refused anyway.
  return std::max<std::int64_t>(std::clamp<std::int64_t>(values[slot], 0, INT64_MAX / 2) + added, 0) /
         divisor;
}

constexpr SlotPowers power_of(int slot) { return SlotPowers{1} << (4 * slot); }
constexpr int exponent_of(SlotPowers powers, int slot) {
  return static_cast<int>(powers >> (4 * slot) & 15U);
}
// The lowest in a product that is not empty.
constexpr int first_slot_of(SlotPowers powers) { return std::countr_zero(powers) / 4; }

constexpr SlotSet slots_in(SlotPowers powers) {
  SlotSet slots = 0;
  for (; powers != 0; powers -= power_of(first_slot_of(powers))) slots |= 1U << first_slot_of(powers);
  return slots;
}

// A constant times a product of slots.
struct Product {
  std::int64_t factor = 0;
  SlotPowers slots = 0;

  bool operator==(const Product&) const = default;
};

// A number, or what dynamic(k) stands for.
constexpr Product product_of(std::int64_t value) {
  return is_dynamic(value) ? Product{1, power_of(slot_of(value))} : Product{value, 0};
}

}  // namespace eltjit::core

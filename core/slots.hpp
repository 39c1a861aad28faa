// Numbers that come at run time: dynamic(k) is the value in slot k of a kernel's last argument.
#pragma once

#include <eltjit/desc.hpp>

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
// `value` itself, or what it stands for.
constexpr std::int64_t bound(std::int64_t value, const std::int64_t* values) {
  return is_dynamic(value) ? values[slot_of(value)] : value;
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

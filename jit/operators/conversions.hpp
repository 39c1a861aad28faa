// Each type's load and store, and the conversions between values.
//
// Stored elements lie side by side in a register's low bytes. Lanes are those elements at 32 bits or more,
// in a vector, so that they can be moved. They are the value too, but for a boolean, whose value is a mask,
// and for a u32, whose value is wider.
#pragma once

#include <eltjit/desc.hpp>

#include "jit/vector/operations.hpp"

#include <span>

namespace eltjit::jit {

Type stored_type(DType type);
Type value_type(DType type);
// What a load gives, where lanes have so many bytes.
Type loaded_type(DType type, int lane_bytes);

Vec widen(DType type, Vec stored);
// The stored elements of as many vectors of lanes as fit in one, in order. Rounds to nearest even, and
// saturates.
Vec narrow(DType type, std::span<const Vec> lanes);

Vec value_of_lanes(DType type, Vec lanes);
// Of a value that is `storable`. It leaves a mask as it is.
Vec lanes_of_value(DType type, Vec value);

// Between f32, f64, s32, s64 and masks: rounds once and saturates. NaN gives the integer 0, and true.
Vec convert_value(Vec value, Type type);
// As the value type of `type`, such that storing it rounds as storing `value` at once would.
Vec storable(Vec value, DType type);
// What a store and a load would give.
Vec cast(Vec value, DType type);

}  // namespace eltjit::jit

// Elements of every type, to and from f32, in portable code.
#pragma once

#include "core/problem.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace eltjit::ref {

// Drops the lowest `count` bits, to nearest even.
constexpr std::uint32_t shift_rounded(std::uint32_t bits, unsigned count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1U)) >> count;
}

inline float from_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

inline std::uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>(std::isnan(value) ? bits >> 16U | 0x40U : shift_rounded(bits, 16));
}

// f32's exponent bias less f16's, in the place of f32's exponent.
inline constexpr std::uint32_t f16_rebias = (127U - 15U) << 23U;

inline float from_f16(std::uint16_t bits) {
  const std::uint32_t rest = bits & 0x7fffU;
  float magnitude = static_cast<float>(rest) * 0x1p-24F;
  if (rest >= 0x400U) magnitude = std::bit_cast<float>((rest << 13U) + f16_rebias * (rest < 0x7c00U ? 1 : 2));
  return std::copysign(magnitude, from_bf16(bits));
}

inline std::uint16_t to_f16(float value) {
  const float magnitude = std::abs(value);
  std::uint32_t rest = std::isnan(value) ? 0x7e00U : 0x7c00U;
  if (magnitude < 0x1p-14F) {
    rest = static_cast<std::uint32_t>(std::rint(magnitude * 0x1p24F));
  } else if (magnitude < 0x1p16F) {
    rest = shift_rounded(std::bit_cast<std::uint32_t>(magnitude) - f16_rebias, 13);
  }
  return static_cast<std::uint16_t>(std::signbit(value) ? rest | 0x8000U : rest);
}

template <class Byte>
Byte saturate(float value) {
  using Limits = std::numeric_limits<Byte>;
  if (std::isnan(value)) return 0;
  return static_cast<Byte>(std::rint(std::clamp<float>(value, Limits::min(), Limits::max())));
}

// Elements `offset`, `offset + stride` and so on of a tensor.
struct Run {
  std::int64_t offset = 0;
  std::int64_t stride = 0;
  std::int64_t length = 1;
};

template <class Stored, class Convert>
void load_as(const void* data, Run run, float* values, Convert convert) {
  for (std::int64_t i = 0; i < run.length; ++i) {
    Stored stored;
    std::memcpy(&stored, static_cast<const Stored*>(data) + run.offset + i * run.stride, sizeof stored);
    values[i] = convert(stored);
  }
}

template <class Convert>
void store_as(void* data, Run run, const float* values, Convert convert) {
  using Stored = decltype(convert(0.0F));
  for (std::int64_t i = 0; i < run.length; ++i) {
    const Stored stored = convert(values[i]);
    std::memcpy(static_cast<Stored*>(data) + run.offset + i * run.stride, &stored, sizeof stored);
  }
}

inline void load(DType type, const void* data, Run run, float* values) {
  const auto widen = [](auto stored) { return static_cast<float>(stored); };
  switch (type) {
    case DType::f32: return load_as<float>(data, run, values, widen);
    case DType::bf16: return load_as<std::uint16_t>(data, run, values, from_bf16);
    case DType::f16: return load_as<std::uint16_t>(data, run, values, from_f16);
    case DType::s8: return load_as<std::int8_t>(data, run, values, widen);
    case DType::u8: return load_as<std::uint8_t>(data, run, values, widen);
  }
}

inline void store(DType type, void* data, Run run, const float* values) {
  switch (type) {
    case DType::f32: return store_as(data, run, values, [](float value) { return value; });
    case DType::bf16: return store_as(data, run, values, to_bf16);
    case DType::f16: return store_as(data, run, values, to_f16);
    case DType::s8: return store_as(data, run, values, saturate<std::int8_t>);
    case DType::u8: return store_as(data, run, values, saturate<std::uint8_t>);
  }
}

// One element, `offset` elements from `data`.
inline float load(DType type, const void* data, std::int64_t offset) {
  float value = 0;
  load(type, data, Run{offset}, &value);
  return value;
}

inline void store(DType type, void* data, std::int64_t offset, float value) {
  store(type, data, Run{offset}, &value);
}

// What `value` becomes when it is stored and loaded again.
inline float rounded(DType type, float value) {
  float cell = 0;
  store(type, &cell, 0, value);
  return load(type, &cell, 0);
}

}  // namespace eltjit::ref

// How each type lies in memory, in portable code. A format has `Stored`, `decode` and `encode`.
#pragma once

#include <eltjit/desc.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>

#include "core/types.hpp"

namespace eltjit::ref {

// Holds every value of every type exactly.
using Wide = long double;
static_assert(std::numeric_limits<Wide>::digits >= 64);

// Rounds once, to nearest even. To an integer it saturates, and NaN gives 0.
template <class To, class From>
To convert(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::same_as<To, bool>) {
    return value != From{};
  } else if constexpr (std::floating_point<To>) {
    return static_cast<To>(value);
  } else if constexpr (std::integral<From>) {
    return static_cast<To>(std::clamp<std::int64_t>(value, Limits::min(), Limits::max()));
  } else {
    if (std::isnan(value)) return 0;
    const From whole = std::rint(value);
    if (whole >= static_cast<From>(Limits::max())) return Limits::max();
    return whole <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(whole);
  }
}

// The neighbouring f32 whose last bit is set, unless `value` is an f32 itself. It rounds to a narrower format
// as `value` does.
template <class From>
float rounded_to_odd(From value) {
  if constexpr (std::same_as<From, float>) return value;
  const auto exact = static_cast<Wide>(value);
  const auto nearest = static_cast<float>(exact);
  if (nearest == exact || std::isnan(nearest)) return nearest;
  const std::uint32_t overshoot = std::abs(nearest) > std::abs(exact) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - overshoot) | 1U);
}

// Drops the lowest `count` bits, to nearest even.
constexpr std::uint32_t shift_rounded(std::uint32_t bits, unsigned count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1U)) >> count;
}

// A C++ type that is stored as `Bits`, and is a `Loaded` in a program.
template <class Type, class Loaded = Type, class Bits = Type>
struct Plain {
  using Stored = Bits;
  static Loaded decode(Stored stored) { return static_cast<Loaded>(stored); }
  static Stored encode(auto value) { return convert<Type>(value); }
};

struct Bf16 {
  using Stored = std::uint16_t;
  static float decode(Stored stored) { return std::bit_cast<float>(std::uint32_t{stored} << 16U); }
  static Stored encode(auto value) {
    const float single = rounded_to_odd(value);
    const auto bits = std::bit_cast<std::uint32_t>(single);
    return static_cast<Stored>(std::isnan(single) ? bits >> 16U | 0x40U : shift_rounded(bits, 16));
  }
};

// A floating format whose subnormals are normal in f32. Past the code `Largest` come `Infinity`, if it is not
// 0, and then NaNs. A value that is too large is stored as `Overflow`.
template <class Bits, unsigned Fraction, unsigned Bias, unsigned Largest, unsigned Infinity,
          unsigned Overflow>
struct SmallFloat {
  using Stored = Bits;

  static float decode(Stored stored) {
    const std::uint32_t code = stored & (sign - 1);
    float magnitude = std::bit_cast<float>((code << dropped) + rebias);
    if (code < 1U << Fraction) magnitude = static_cast<float>(code) * least;
    if (code > Largest) magnitude = code == Infinity ? Limits::infinity() : Limits::quiet_NaN();
    return code == stored ? magnitude : -magnitude;
  }

  static Stored encode(auto value) {
    const float single = rounded_to_odd(value);
    const float magnitude = std::abs(single);
    std::uint32_t code = sign - 1;
    if (magnitude < least * (1U << Fraction)) {
      code = static_cast<std::uint32_t>(std::rint(magnitude / least));
    } else if (!std::isnan(magnitude)) {
      code = std::min(shift_rounded(std::bit_cast<std::uint32_t>(magnitude) - rebias, dropped), Overflow);
    }
    return static_cast<Stored>(std::signbit(single) ? code | sign : code);
  }

 private:
  using Limits = std::numeric_limits<float>;
  static constexpr std::uint32_t sign = 1U << (8 * sizeof(Bits) - 1);
  static constexpr unsigned dropped = 23 - Fraction;
  static constexpr std::uint32_t rebias = (127 - Bias) << 23U;
  static constexpr float least = 1.0F / (1U << (Bias + Fraction - 1));
};

using F16 = SmallFloat<std::uint16_t, 10, 15, 0x7bff, 0x7c00, 0x7c00>;

// Calls `use` with the format of a type.
template <class Use>
auto with_format(DType type, Use use) {
  switch (type) {
    case DType::f32: break;
    case DType::bf16: return use(Bf16{});
    case DType::f16: return use(F16{});
    case DType::s8: return use(Plain<std::int8_t, float>{});
    case DType::u8: return use(Plain<std::uint8_t, float>{});
    case DType::f64: return use(Plain<double>{});
    case DType::s32: return use(Plain<std::int32_t>{});
    case DType::s64: return use(Plain<std::int64_t>{});
    case DType::boolean: return use(Plain<bool, bool, std::uint8_t>{});
    case DType::f8_e4m3: return use(SmallFloat<std::uint8_t, 3, 7, 0x7e, 0, 0x7e>{});
    case DType::f8_e5m2: return use(SmallFloat<std::uint8_t, 2, 15, 0x7b, 0x7c, 0x7b>{});
    case DType::s16: return use(Plain<std::int16_t, std::int32_t>{});
    case DType::u16: return use(Plain<std::uint16_t, std::int32_t>{});
    case DType::u32: return use(Plain<std::uint32_t, std::int64_t>{});
  }
  return use(Plain<float>{});
}

// Calls `use` with a zero of the C++ type that holds the values loaded from a type.
template <class Use>
auto with_value_type(DType type, Use use) {
  switch (core::value_type_of(type)) {
    case DType::boolean: return use(false);
    case DType::s32: return use(std::int32_t{});
    case DType::s64: return use(std::int64_t{});
    case DType::f64: return use(0.0);
    default: return use(0.0F);
  }
}

}  // namespace eltjit::ref

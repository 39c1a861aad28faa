#include "core/constants.hpp"

#include "core/float_mode.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace eltjit::core {
namespace {

using Kind = detail::Literal;

Node constant(DType type, std::uint64_t bits) { return {.type = type, .payload = bits}; }

template <class Integer>
Integer saturated(std::integral auto value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::in_range<Integer>(value)) return static_cast<Integer>(value);
  return value > 0 ? Limits::max() : Limits::min();
}

template <class Integer>
Integer saturated(double value) {
  using Limits = std::numeric_limits<Integer>;
  const double whole = std::nearbyint(value);
  if (std::isnan(whole)) return 0;
  if (whole >= -static_cast<double>(Limits::min())) return Limits::max();
  return whole <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<Integer>(whole);
}

template <class Number>
Node constant_of(Number value, DType type) {
  if (type == DType::f32) return constant(type, std::bit_cast<std::uint32_t>(static_cast<float>(value)));
  if (type == DType::f64) return constant(type, std::bit_cast<std::uint64_t>(static_cast<double>(value)));
  if (type == DType::boolean) return constant(type, value != 0 ? 1 : 0);
  return integer_constant(
      type == DType::s32 ? saturated<std::int32_t>(value) : saturated<std::int64_t>(value), type);
}

// The volatile objects keep the conversion inside the mode's scope.
template <class Number>
Node in_default_mode(Number value, DType type) {
  const FloatMode mode;
  const volatile Number held = value;
  const volatile std::uint64_t bits = constant_of(+held, type).bits();
  return constant(type, bits);
}

// As in x * 0.1, which is too common to pay for a change of mode. Nothing outside the normal range of f32.
std::optional<Node> rounded_to_f32(std::uint64_t bits) {
  constexpr unsigned dropped = 29;
  constexpr std::uint64_t rebias = std::uint64_t{1023 - 127} << 52U;
  const std::uint64_t magnitude = bits << 1U >> 1U;
  const std::uint64_t exponent = (magnitude - rebias) >> 52U;
  if (exponent < 1 || exponent > 254) return std::nullopt;
  const std::uint64_t half_to_even = (std::uint64_t{1} << (dropped - 1)) - 1 + (magnitude >> dropped & 1U);
  return constant(DType::f32, bits >> 63U << 31U | (magnitude - rebias + half_to_even) >> dropped);
}

}  // namespace

bool Literal::fits(DType type) const {
  const auto value = static_cast<std::int64_t>(bits);
  return (kind != Kind::natural || value >= 0) && (type == DType::s64 || std::in_range<std::int32_t>(value));
}

Node Literal::exact() const {
  if (kind == Kind::single) return constant(DType::f32, bits);
  if (kind == Kind::real) return constant(DType::f64, bits);
  if (is_truth()) return constant(DType::boolean, bits);
  return fits(DType::s64) ? constant(DType::s64, bits) : in_default_mode(bits, DType::f64);
}

Node Literal::converted(DType type) const {
  if (kind == Kind::natural && !fits(DType::s64)) return in_default_mode(bits, type);
  return core::converted(exact(), type);
}

Node Literal::wrapped(DType type) const { return integer_constant(static_cast<std::int64_t>(bits), type); }

Node integer_constant(std::int64_t value, DType type) {
  return constant(type,
                  type == DType::s32 ? static_cast<std::uint32_t>(value) : static_cast<std::uint64_t>(value));
}

Node converted(const Node& constant, DType type) {
  if (constant.type == type) return constant;
  if (constant.type == DType::f32) return in_default_mode(constant.as_f32(), type);
  if (constant.type == DType::f64) {
    const std::optional<Node> rounded = type == DType::f32 ? rounded_to_f32(constant.bits()) : std::nullopt;
    return rounded ? *rounded : in_default_mode(constant.as_f64(), type);
  }
  constexpr std::int64_t largest_exact = 1 << 24;
  const std::int64_t value = constant.as_integer();
  const bool is_exact = value >= -largest_exact && value <= largest_exact;
  return is_exact ? constant_of(value, type) : in_default_mode(value, type);
}

std::optional<int> small_whole_number(const Node& constant) {
  const Node whole = converted(constant, DType::s32);
  const std::int64_t value = whole.as_integer();
  if (value < -64 || value > 64 || converted(whole, constant.type) != constant) return std::nullopt;
  return static_cast<int>(value);
}

}  // namespace eltjit::core

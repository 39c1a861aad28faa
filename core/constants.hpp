// Constants, from what was written to the bits of a type. No result depends on the host's floating-point
// mode.
#pragma once

#include "core/problem.hpp"

#include <cstdint>
#include <optional>

namespace eltjit::core {

// A constant that has met no operand yet.
struct Literal {
  detail::Literal kind;
  std::uint64_t bits;

  bool is_floating() const { return kind == detail::Literal::single || kind == detail::Literal::real; }
  bool is_truth() const { return kind == detail::Literal::truth; }
  // Whether this integer is a value of s32 or s64.
  bool fits(DType type) const;
  // In the type that it was written in, or else the nearest that there is.
  Node exact() const;
  // In a value type, rounded once or saturated.
  Node converted(DType type) const;
  // This integer's low bits, as s32 or s64.
  Node wrapped(DType type) const;
};

Node integer_constant(std::int64_t value, DType type = DType::s64);

// What a cast of a constant to a value type gives.
Node converted(const Node& constant, DType type);

// The value of a floating constant, if it is a whole number from -64 to 64.
std::optional<int> small_whole_number(const Node& constant);

}  // namespace eltjit::core

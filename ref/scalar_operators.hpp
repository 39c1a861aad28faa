// What each operator means.
#pragma once

#include "ref/formats.hpp"

#include <eltjit/program.hpp>

#include <array>
#include <cstdint>

namespace eltjit::ref {

// An array for each operand. Those past an operator's arity repeat the last.
using Operands = std::array<const void*, 3>;

// `type` is the value type of the operands. The condition of select and the result of a comparison are bool.
void calculate_all(Op op, DType type, const Operands& operands, void* results, std::int64_t count);
// The same on one element.
Wide calculate(Op op, DType type, const std::array<Wide, 3>& operands);
float calculate(Op op, float x, float y = 0, float z = 0);

// An operator on floats, with no rounding to a narrower type.
double true_value(Op op, double x, double y = 0, double z = 0);
Wide true_value(Op op, Wide x, Wide y = 0, Wide z = 0);

// NaN if either is; -0 is below +0.
template <class T>
T minimum(T x, T y) {
  if (x == y) return std::signbit(x) ? x : y;
  return x < y || std::isnan(x) ? x : y;
}

template <class T>
T maximum(T x, T y) {
  if (x == y) return std::signbit(x) ? y : x;
  return x > y || std::isnan(x) ? x : y;
}

}  // namespace eltjit::ref

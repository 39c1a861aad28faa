// The stated error bound of every unary operator. docs/operators.md is the same table in words.
#pragma once

#include "core/operators.hpp"
#include "ref/scalar_operators.hpp"

#include <eltjit/kernel.hpp>

#include <limits>
#include <span>
#include <string>

namespace eltjit::accuracy {

inline constexpr float infinity = std::numeric_limits<float>::infinity();

enum class Unit { ulp, absolute };

struct Bound {
  Op op;
  double limit;  // 0 asks for correct rounding.
  // The inputs that it covers. An infinite end takes in the NaNs of that sign.
  float low = -infinity;
  float high = infinity;
  Accuracy accuracy = Accuracy::accurate;
  Unit unit = Unit::ulp;

  std::string name() const { return std::string(core::operator_of(op).name); }
  double truth(double x) const { return ref::true_value(op, x, 0, 0); }
  // Must the function also be exactly odd, and never beyond 1?
  bool saturates() const { return op == Op::tanh || op == Op::erf; }
};

// An operator with no row for Accuracy::fast is the same in both accuracies.
std::span<const Bound> bounds();

}  // namespace eltjit::accuracy

// What there is to measure: the bounds of the operators' table.
#pragma once

#include "core/operators.hpp"

#include <string>
#include <vector>

namespace eltjit::accuracy {

struct Claim {
  Op op;
  // A limit of 0 asks for correct rounding. An infinite end takes in the NaNs of that sign.
  core::ErrorBound bound;
  std::vector<Accuracy> accuracies;  // All that it binds.

  std::string name() const { return std::string(core::operator_of(op).name); }
  int arity() const { return core::operator_of(op).arity(); }
  // These must also be exactly odd or even, and never beyond 1.
  bool is_odd() const { return op == Op::tanh || op == Op::erf || op == Op::sin; }
  bool is_even() const { return op == Op::cos; }
};

// In f32 and f64: each bound of each function, and the exactness of each other operator on one float.
std::vector<Claim> claims();

const char* name_of(Accuracy accuracy);

}  // namespace eltjit::accuracy

// floor_div and mod, with Python's signs. x86 divides only floats, so integers go through f64.
#pragma once

#include "jit/vector/operations.hpp"

namespace eltjit::jit {

struct Division {
  Vec quotient;
  Vec remainder;
};

// For a divisor of 0, both are 0 on integers; on floats they are x / y and NaN.
Division divide_down(Vec x, Vec y);

}  // namespace eltjit::jit

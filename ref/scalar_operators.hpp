// What each operator means.
#pragma once

#include <eltjit/program.hpp>

#include <array>
#include <span>

namespace eltjit::ref {

// An array for each operand. Those past an operator's arity repeat the first.
using Operands = std::array<const float*, 3>;

// Whether every backend gives the same bits. The others are unary functions with an error bound.
bool is_exact(Op op);

// The operator in double, with no rounding to f32.
double true_value(Op op, double x, double y = 0, double z = 0);

// The operator on f32.
float calculate(Op op, float x, float y = 0, float z = 0);
void calculate_all(Op op, const Operands& operands, std::span<float> results);

}  // namespace eltjit::ref

// The table of operators. jit/operators.cpp lowers them, and ref/ says what they mean.
#pragma once

#include <eltjit/program.hpp>

#include <array>
#include <optional>
#include <span>
#include <string_view>

namespace eltjit::core {

// One use of an operator: its operands, its result, and the gradient of that result.
struct Site {
  Value x, y, z;
  Value result;
  Value g;
};

// The gradient of each operand; none where the result does not vary with it.
using Shares = std::array<std::optional<Value>, 3>;

struct Operator {
  Op op;
  std::string_view name;
  int arity;
  Shares (*derivative)(const Site&);
};

// In the order of Op.
std::span<const Operator> operators();

// Throws Error for a value outside the enumeration.
const Operator& operator_of(Op op);

// Throws Error unless `op` takes `count` operands.
void check_arity(Op op, std::size_t count);
// Ignores spaces and letter case.
std::optional<Op> op_named(std::string_view name);

}  // namespace eltjit::core

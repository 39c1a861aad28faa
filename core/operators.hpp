// The table of operators. jit/operators/operators.cpp lowers them, and ref/ says what they mean.
#pragma once

#include <eltjit/kernel.hpp>

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace eltjit::core {

// One use of an operator: its operands, its result, and the gradient of that result.
struct Site {
  Value x, y, z;
  Value result;
  Value g;
};

// The gradient of each operand; none where the result does not vary with it.
using Shares = std::array<std::optional<Value>, 3>;

// The types of an operator's operands, once they are promoted, and of its result.
enum class Typing : std::uint8_t {
  arithmetic,  // Integers or floats, to the same type.
  rounding,    // Likewise, and the identity on integers.
  floating,    // Floats, to the same type. Integers are taken to f32.
  comparison,  // Integers or floats, to boolean.
  selection,   // A boolean and two of any type, to that type.
  logical,     // Booleans or integers, to the same type.
  shift,       // Integers, to the same type.
};

// How far a result may be from the true value, where the first operand is from `low` to `high`.
struct ErrorBound {
  enum class Unit : std::uint8_t { ulp, absolute };

  double limit = 0;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  Unit unit = Unit::ulp;
  DType type = DType::f32;
  Accuracy accuracy = Accuracy::accurate;
};

struct ErrorBounds {
  double f32 = 0;  // In ULP, over all inputs. 0 for an exact operator.
  double f64 = 0;
  std::span<const ErrorBound> special =
      {};  // These take the place of the above, for their type and accuracy.
};

// Those past the operator's last operand are empty.
using OperandNames = std::array<std::string_view, 3>;

struct Operator {
  Op op;
  std::string_view name;
  OperandNames operands;
  Typing typing;
  ErrorBounds bounds;
  Shares (*derivative)(const Site&);
  std::optional<double> default_operand = std::nullopt;  // Of the last, which `unary` then leaves out.

  int arity() const { return operands[1].empty() ? 1 : operands[2].empty() ? 2 : 3; }
  // Whether every backend gives the same bits.
  bool is_exact() const { return bounds.f32 == 0; }
};

// All that hold for `op` in f32 or f64; none if it is exact. Where ranges overlap, each holds.
std::vector<ErrorBound> bounds_of(Op op, DType type, Accuracy accuracy);

// In the order of Op.
std::span<const Operator> operators();

// Throws Error for a value outside the enumeration.
const Operator& operator_of(Op op);

// Throws Error unless `op` takes `count` operands.
void check_arity(Op op, std::size_t count);
// Ignores spaces and letter case.
std::optional<Op> op_named(std::string_view name);

}  // namespace eltjit::core

// The syntax of the command's first argument, such as "t = x * y; z = tanh(t); s = sum(t)".
#pragma once

#include <eltjit/program.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

namespace eltjit::cli {

inline constexpr std::size_t max_expression_length = 65536;
inline constexpr int max_nesting = 100;

// Replaces so many of the latest values by its result.
struct Call {
  int arity = 0;
  std::function<Value(Program&, std::span<const Value>)> apply;
  std::optional<DType> cast_type = std::nullopt;
};

// One step in postfix order: it pushes a name's value or a constant, or makes a call.
struct Step {
  std::variant<std::string_view, Value, Call> action;
  std::size_t place = 0;
};

struct Statement {
  std::string_view target;
  std::size_t place = 0;
  bool is_sum = false;
  std::vector<Step> steps;
};

// The names in the result point into `text`. Throws Error.
std::vector<Statement> parse_expression(std::string_view text);

// What a name such as NaN or Infinity means, unless a tensor or an assignment has taken it.
std::optional<float> constant_named(std::string_view name);

}  // namespace eltjit::cli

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

#include "tools/cli/scanner.hpp"

namespace eltjit::cli {

inline constexpr std::size_t max_expression_length = 65536;
inline constexpr int max_nesting = 100;

// Replaces so many of the latest values by its result.
struct Call {
  int arity = 0;
  std::function<Value(Program&, std::span<const Value>)> apply;
  std::optional<DType> cast_type = std::nullopt;
};

// Replaces the latest values, which are indices, by an element of a table.
struct Lookup {
  std::string_view table;
  int indices = 0;
  std::optional<Value> outside = std::nullopt;
};

// One step in postfix order: it pushes a name's value or a constant, or makes a call or a lookup.
struct Step {
  std::variant<std::string_view, Value, Call, Lookup> action;
  std::size_t place = 0;
};

struct Statement {
  enum class Kind : std::uint8_t { assignment, sum, scatter, scatter_add, requirement };

  Kind kind = Kind::assignment;
  std::string_view target;  // Of a requirement, the text of its condition.
  std::size_t place = 0;
  std::vector<Step> steps;  // They leave a scatter's indices, then the value.
};

// The names in the result point into `text`. Throws Error.
std::vector<Statement> parse_expression(std::string_view text);

// A number with its sign, or such a name as inf.
Value read_constant(Scanner& scanner);

// What a name such as NaN or Infinity means, unless a tensor or an assignment has taken it.
std::optional<float> constant_named(std::string_view name);

}  // namespace eltjit::cli

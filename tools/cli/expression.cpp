#include "tools/cli/expression.hpp"

#include "core/errors.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "tools/cli/scanner.hpp"
#include "tools/cli/tensor_spec.hpp"

#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <string>

namespace eltjit::cli {
namespace {

struct Infix {
  std::string_view symbol;
  Op op;
  int precedence;
};

// With C's precedence. A symbol comes before any that it starts with.
constexpr auto infixes = std::to_array<Infix>({{"|", Op::bit_or, 1},
                                               {"^", Op::bit_xor, 2},
                                               {"&", Op::bit_and, 3},
                                               {"==", Op::eq, 4},
                                               {"!=", Op::ne, 4},
                                               {"<<", Op::shift_left, 6},
                                               {">>", Op::shift_right, 6},
                                               {"<=", Op::le, 5},
                                               {">=", Op::ge, 5},
                                               {"<", Op::lt, 5},
                                               {">", Op::gt, 5},
                                               {"+", Op::add, 7},
                                               {"-", Op::sub, 7},
                                               {"*", Op::mul, 8},
                                               {"/", Op::div, 8}});

// A function of a value and of axes, and for a norm, of an epsilon too.
struct OverAxes {
  std::string_view name;
  Value (*reduce)(const Value&, const detail::AxisList&);
  Value (*normalise)(const Value&, const detail::AxisList&, const Value&) = nullptr;
};

constexpr auto over_axes = std::to_array<OverAxes>({{"reduce_sum", reduce_sum},
                                                    {"reduce_max", reduce_max},
                                                    {"reduce_min", reduce_min},
                                                    {"mean", mean},
                                                    {"variance", variance},
                                                    {"argmax", argmax},
                                                    {"argmin", argmin},
                                                    {"reduce_prod", reduce_prod},
                                                    {"reduce_any", reduce_any},
                                                    {"reduce_all", reduce_all},
                                                    {"cumsum", cumsum},
                                                    {"softmax", softmax},
                                                    {"log_softmax", log_softmax},
                                                    {"logsumexp", logsumexp},
                                                    {"layer_norm", nullptr, layer_norm},
                                                    {"rms_norm", nullptr, rms_norm}});

constexpr const char* misplaced_sum = "a sum must be the whole right-hand side, unlike reduce_sum(x, axes)";

using Operands = std::span<const Value>;

std::string function_names() {
  std::string names;
  for (const core::Operator& row : core::operators()) names.append(row.name) += ' ';
  for (const OverAxes& row : over_axes) names.append(row.name) += ' ';
  return names + "cast index uniform sum";
}

Call call_of(Op op) {
  return {core::operator_of(op).arity(), [op](Program&, Operands operands) { return call(op, operands); }};
}

// Of the first kind that reads all of `text`: a whole number, a double, or a float with its suffix.
std::optional<Value> literal(std::string_view text, bool is_negated) {
  const auto reads = [](std::string_view digits, auto& value, auto... base) {
    const auto [end, status] = std::from_chars(digits.begin(), digits.end(), value, base...);
    return status == std::errc{} && end == digits.end();
  };
  const bool is_hex = text.starts_with("0x");
  if (std::uint64_t whole = 0; reads(text.substr(is_hex ? 2 : 0), whole, is_hex ? 16 : 10)) {
    if (!is_negated) return whole <= INT64_MAX ? Value(static_cast<std::int64_t>(whole)) : Value(whole);
    if (whole != 0 && whole - 1 <= INT64_MAX) return Value(static_cast<std::int64_t>(-whole));
  }
  if (double real = 0; reads(text, real)) return Value(is_negated ? -real : real);
  if (float real = 0; text.ends_with('f') && reads(text.substr(0, text.size() - 1), real)) {
    return Value(is_negated ? -real : real);
  }
  return std::nullopt;
}

Value read_number(Scanner& scanner, bool is_negated) {
  const std::size_t place = scanner.place();
  const std::optional<Value> value = literal(core::normalised(scanner.number()), is_negated);
  if (!value) scanner.fail_at(place, "expected a number within its type's range");
  return *value;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : scanner_(text) {}

  std::vector<Statement> parse() {
    do {
      statement();
    } while ((scanner_.accept(";") || scanner_.starts_line()) && !scanner_.at_end());
    if (!scanner_.at_end()) scanner_.fail("expected an operator, ';' or the end");
    return std::move(statements_);
  }

 private:
  void statement() {
    Statement& statement = statements_.emplace_back();
    statement.place = scanner_.place();
    statement.target = scanner_.name();
    if (statement.target == "require" && scanner_.accept("(")) return requirement(statement);
    if (!statement.target.empty() && scanner_.accept("[")) {
      do {
        expression();
      } while (scanner_.accept(","));
      scanner_.expect("]");
      statement.kind = scanner_.accept("+") ? Statement::Kind::scatter_add : Statement::Kind::scatter;
    }
    if (statement.target.empty() || scanner_.rest().starts_with("==") || !scanner_.accept("=")) {
      scanner_.fail_at(statement.place, "expected an assignment, such as 'z = x * y'");
    }
    Scanner ahead = scanner_;
    if (statement.kind != Statement::Kind::assignment || core::normalised(ahead.name()) != "sum" ||
        !ahead.accept("("))
      return expression();
    statement.kind = Statement::Kind::sum;
    scanner_ = ahead;
    expression();
    if (scanner_.rest().starts_with(',')) scanner_.fail("a sum takes no axes, unlike reduce_sum(x, axes)");
    scanner_.expect(")");
    if (next_infix() != nullptr) scanner_.fail(misplaced_sum);
  }

  void requirement(Statement& statement) {
    const std::string_view start = scanner_.rest();
    expression();
    statement.kind = Statement::Kind::requirement;
    statement.target = start.substr(0, start.size() - scanner_.rest().size());
    scanner_.expect(")");
  }

  Lookup lookup_in(std::string_view table) {
    Lookup lookup{table};
    do {
      if (Scanner ahead = scanner_; ahead.name() == "outside" && ahead.accept("=")) {
        scanner_ = ahead;
        lookup.outside = read_constant(scanner_);
        break;
      }
      expression();
      ++lookup.indices;
    } while (scanner_.accept(","));
    scanner_.expect("]");
    return lookup;
  }

  void expression(int lowest_precedence = 1) {
    operand();
    for (const Infix* infix = next_infix(); infix != nullptr && infix->precedence >= lowest_precedence;
         infix = next_infix()) {
      const std::size_t place = scanner_.place();
      scanner_.advance(infix->symbol.size());
      expression(infix->precedence + 1);
      emit({call_of(infix->op), place});
    }
  }

  const Infix* next_infix() const {
    for (const Infix& infix : infixes) {
      if (scanner_.rest().starts_with(infix.symbol)) return &infix;
    }
    return nullptr;
  }

  void operand() {
    if (depth_++ > max_nesting)
      scanner_.fail("nested deeper than the limit of " + std::to_string(max_nesting));
    const std::size_t place = scanner_.place();
    if (scanner_.accept("-")) {
      // The sign belongs to a number, which arithmetic would take to f32.
      if (at_number()) {
        number(true);
      } else {
        operand();
        emit({call_of(Op::neg), place});
      }
    } else if (scanner_.accept("~")) {
      operand();
      emit({call_of(Op::bit_not), place});
    } else if (scanner_.accept("+")) {
      operand();
    } else if (scanner_.accept("(")) {
      expression();
      scanner_.expect(")");
    } else if (at_number()) {
      number(false);
    } else {
      name_or_call();
    }
    --depth_;
  }

  bool at_number() const { return scanner_.at_digit() || scanner_.rest().starts_with('.'); }

  void number(bool is_negated) {
    const std::size_t place = scanner_.place();
    emit({read_number(scanner_, is_negated), place});
  }

  void name_or_call() {
    const std::size_t place = scanner_.place();
    const std::string_view name = scanner_.name();
    if (name.empty()) scanner_.fail("expected a name, a number or '('");
    if (name == "inf" || name == "nan") return emit({*constant_named(name), place});
    if (scanner_.accept("[")) return emit({lookup_in(name), place});
    if (!scanner_.accept("(")) return emit({name, place});
    Call call = arguments_of(core::normalised(name), place);
    scanner_.expect(")");
    emit({std::move(call), place});
  }

  // Emits those that are values. The rest go into the call.
  Call arguments_of(const std::string& function, std::size_t place) {
    if (const std::optional<Op> op = core::op_named(function)) return operands_of(*op, function, place);
    for (const OverAxes& row : over_axes) {
      if (row.name == function) return arguments_of(row);
    }
    if (function == "index") {
      const int axis = scanner_.integer<int>("an axis");
      return {0, [axis](Program& program, Operands) { return program.index(axis); }};
    }
    if (function == "uniform") {
      expression();
      return {1, [](Program& program, Operands seed) { return program.uniform(seed[0]); }};
    }
    if (function == "cast") {
      expression();
      comma_before("a type");
      const DType type = read_type(scanner_, ")");
      return {1, [type](Program&, Operands x) { return cast(x[0], type); }, type};
    }
    scanner_.fail_at(place,
                     function == "sum" ? misplaced_sum : "no such function; there are: " + function_names());
  }

  Call arguments_of(const OverAxes& row) {
    expression();
    comma_before("axes, such as -1 or [0, 2]");
    const auto axis = [&] { return scanner_.integer<int>("an axis"); };
    const std::vector<std::int64_t> axes =
        scanner_.at_bracket() ? scanner_.list(axis) : std::vector<std::int64_t>{axis()};
    if (row.reduce != nullptr)
      return {1, [&row, axes](Program&, Operands x) { return row.reduce(x[0], axes); }};
    comma_before("an epsilon");
    expression();
    return {2, [&row, axes](Program&, Operands x) { return row.normalise(x[0], axes, x[1]); }};
  }

  Call operands_of(Op op, const std::string& name, std::size_t place) {
    int count = 0;
    do {
      expression();
      ++count;
    } while (scanner_.accept(","));
    if (!scanner_.rest().starts_with(')')) scanner_.fail("expected ')'");
    const core::Operator& row = core::operator_of(op);
    if (count + 1 == row.arity() && row.default_operand) {
      emit({*row.default_operand, place});
    } else if (count != row.arity()) {
      scanner_.fail_at(place, name + " takes " + std::to_string(row.arity()) +
                                  (row.arity() == 1 ? " operand, not " : " operands, not ") +
                                  std::to_string(count));
    }
    return call_of(op);
  }

  void comma_before(const std::string& next) {
    if (!scanner_.accept(",")) scanner_.fail("expected ',' and " + next);
  }

  void emit(Step step) { statements_.back().steps.push_back(std::move(step)); }

  Scanner scanner_;
  std::vector<Statement> statements_;
  int depth_ = 0;
};

}  // namespace

std::vector<Statement> parse_expression(std::string_view text) {
  if (text.size() > max_expression_length) {
    core::fail(Error::Code::limit_exceeded, "the expression has ", text.size(), " characters; the limit is ",
               max_expression_length);
  }
  return Parser(text).parse();
}

Value read_constant(Scanner& scanner) {
  const bool is_negated = scanner.accept("-");
  Scanner ahead = scanner;
  const std::optional<float> named = constant_named(ahead.name());
  if (!named) return read_number(scanner, is_negated);
  scanner = ahead;
  return is_negated ? -*named : *named;
}

std::optional<float> constant_named(std::string_view name) {
  const std::string word = core::normalised(name);
  if (word == "inf" || word == "infinity") return std::numeric_limits<float>::infinity();
  if (word == "nan") return std::numeric_limits<float>::quiet_NaN();
  return std::nullopt;
}

}  // namespace eltjit::cli

#include "tools/cli/expression.hpp"

#include "core/errors.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "tools/cli/scanner.hpp"

#include <array>
#include <charconv>
#include <limits>
#include <string>

namespace eltjit::cli {
namespace {

struct Infix {
  std::string_view symbol;
  Op op;
  int precedence;
};

// A symbol comes before any that it starts with.
constexpr std::array<Infix, 10> infixes{{{"==", Op::eq, 1},
                                         {"!=", Op::ne, 1},
                                         {"<=", Op::le, 2},
                                         {">=", Op::ge, 2},
                                         {"<", Op::lt, 2},
                                         {">", Op::gt, 2},
                                         {"+", Op::add, 3},
                                         {"-", Op::sub, 3},
                                         {"*", Op::mul, 4},
                                         {"/", Op::div, 4}}};

std::string function_names() {
  std::string names;
  for (const core::Operator& row : core::operators()) names.append(names.empty() ? "" : " ").append(row.name);
  return names;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : scanner_(text) {}

  std::vector<Statement> parse() {
    do {
      statement();
    } while (scanner_.accept(";") && !scanner_.at_end());
    if (!scanner_.at_end()) scanner_.fail("expected an operator, ';' or the end");
    return std::move(statements_);
  }

 private:
  void statement() {
    Statement& statement = statements_.emplace_back();
    statement.place = scanner_.place();
    statement.target = scanner_.name();
    if (statement.target.empty() || scanner_.rest().starts_with("==") || !scanner_.accept("=")) {
      scanner_.fail_at(statement.place, "expected an assignment, such as 'z = x * y'");
    }
    Scanner ahead = scanner_;
    statement.is_sum = core::normalised(ahead.name()) == "sum" && ahead.accept("(");
    if (statement.is_sum) scanner_ = ahead;
    expression();
    if (!statement.is_sum) return;
    scanner_.expect(")");
    if (next_infix() != nullptr) scanner_.fail("a sum must be the whole right-hand side");
  }

  void expression(int lowest_precedence = 1) {
    operand();
    for (const Infix* infix = next_infix(); infix != nullptr && infix->precedence >= lowest_precedence;
         infix = next_infix()) {
      const std::size_t place = scanner_.place();
      scanner_.advance(infix->symbol.size());
      expression(infix->precedence + 1);
      emit({infix->op, place});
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
      operand();
      emit({Op::neg, place});
    } else if (scanner_.accept("+")) {
      operand();
    } else if (scanner_.accept("(")) {
      expression();
      scanner_.expect(")");
    } else if (scanner_.at_digit() || scanner_.rest().starts_with('.')) {
      number();
    } else {
      name_or_call();
    }
    --depth_;
  }

  void number() {
    const std::string_view text = scanner_.rest();
    float value = 0;
    const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (status == std::errc::result_out_of_range) scanner_.fail("this number is outside the range of f32");
    if (status != std::errc{}) scanner_.fail("expected a number");
    emit({value, scanner_.place()});
    scanner_.advance(end - text.data());
  }

  void name_or_call() {
    const std::size_t place = scanner_.place();
    const std::string_view name = scanner_.name();
    if (name.empty()) scanner_.fail("expected a name, a number or '('");
    if (scanner_.accept("(")) return call(name, place);
    if (name == "inf") return emit({std::numeric_limits<float>::infinity(), place});
    if (name == "nan") return emit({std::numeric_limits<float>::quiet_NaN(), place});
    emit({name, place});
  }

  void call(std::string_view name, std::size_t place) {
    if (core::normalised(name) == "sum") scanner_.fail_at(place, "a sum must be the whole right-hand side");
    const std::optional<Op> op = core::op_named(name);
    if (!op) scanner_.fail_at(place, "no such function; there are: " + function_names());
    int count = 0;
    do {
      expression();
      ++count;
    } while (scanner_.accept(","));
    scanner_.expect(")");
    const int arity = core::operator_of(*op).arity;
    if (count != arity) {
      scanner_.fail_at(place, std::string(name) + " takes " + std::to_string(arity) +
                                  (arity == 1 ? " operand, not " : " operands, not ") +
                                  std::to_string(count));
    }
    emit({*op, place});
  }

  void emit(const Step& step) { statements_.back().steps.push_back(step); }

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

}  // namespace eltjit::cli

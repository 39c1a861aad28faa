#include "core/typing.hpp"

#include "core/builder.hpp"
#include "core/errors.hpp"
#include "core/names.hpp"

#include <algorithm>
#include <string>

namespace eltjit::core {
namespace {

using detail::ProgramAccess;

// Nothing for `true` and `false` either, which are booleans like any other.
std::optional<Literal> number_in(const Value& value) {
  const std::optional<Literal> literal = ProgramAccess::literal(value);
  return literal && !literal->is_truth() ? literal : std::nullopt;
}

[[noreturn]] void reject_types(const Operator& known, std::span<const Value> operands) {
  std::string given;
  for (const Value& operand : operands) {
    const std::optional<Literal> number = number_in(operand);
    given += given.empty() ? "" : " and ";
    given += !number                 ? name_of(operand.type())
             : number->is_floating() ? "a floating constant"
                                     : "an integer constant";
  }
  reject(known.name, " takes ", known.typing == Typing::logical ? "integers or booleans" : "integers",
         ", not ", given);
}

DType common_type(const Operator& known, std::span<const Value> operands) {
  DType type = DType::boolean;
  std::size_t numbers = 0;
  for (const Value& operand : operands) {
    const std::optional<Literal> number = number_in(operand);
    numbers += number ? 1 : 0;
    if (!number || number->is_floating()) type = promoted(type, operand.type());
  }
  if (known.typing == Typing::logical || known.typing == Typing::shift) {
    if (is_floating(type)) reject_types(known, operands);
    if (numbers == operands.size()) return DType::s64;
    return known.typing == Typing::shift ? promoted(type, DType::s32) : type;
  }
  if (known.typing == Typing::selection && numbers == 0) return type;
  return known.typing == Typing::floating || type == DType::boolean ? promoted(type, DType::f32) : type;
}

// Whether the low bits of the result follow from those of this operand, so that a constant may wrap.
bool is_modular(const Operator& known, std::size_t operand) {
  constexpr std::array ring{Op::add, Op::sub, Op::mul, Op::fma};
  return known.typing == Typing::logical || std::ranges::count(ring, known.op) > 0 ||
         (known.typing == Typing::shift && operand == 0);
}

// Whether an s32 meets a constant that can neither wrap nor saturate without changing the result.
bool needs_more_bits(const Operator& known, std::span<const Value> operands) {
  return (known.typing == Typing::comparison || known.op == Op::floor_div || known.op == Op::mod ||
          known.op == Op::fmod) &&
         std::ranges::any_of(operands, [](const Value& operand) {
           const std::optional<Literal> number = number_in(operand);
           return number && !number->fits(DType::s32);
         });
}

// Multiplications keep pow's special values, and up to the fourth power its error bound. -1 for any other
// power.
std::int32_t small_power(Builder& builder, std::int32_t x, const Node exponent) {
  const std::optional<int> power =
      exponent.kind == Node::Kind::constant ? small_whole_number(exponent) : std::nullopt;
  if (!power || *power < -2 || *power > 4) return -1;
  const auto one = [&] { return builder.node(1, exponent.type); };
  if (*power == 0) return one();
  if (*power < 0) x = builder.operation(Op::div, one(), x);
  if (std::abs(*power) == 1) return x;
  const std::int32_t square = builder.operation(Op::mul, x, x);
  return *power <= 2 ? square : builder.operation(Op::mul, square, *power == 3 ? x : square);
}

// The operation in terms of simpler ones, which spares every backend a case; or else -1.
std::int32_t simplified(Builder& builder, const Operator& known, DType type,
                        std::array<std::int32_t, 3> operands) {
  const auto [x, y, z] = operands;
  if (known.op == Op::pow) return small_power(builder, x, builder[y]);
  if (is_floating(type)) return -1;
  if (known.typing == Typing::rounding) return x;
  if (known.op == Op::fma) return builder.operation(Op::add, builder.operation(Op::mul, x, y), z);
  if (known.op == Op::relu) return builder.operation(Op::max, x, builder.node(0, type));
  if (known.op == Op::select && type == DType::boolean) {
    return builder.operation(Op::bit_xor, z,
                             builder.operation(Op::bit_and, x, builder.operation(Op::bit_xor, y, z)));
  }
  return -1;
}

}  // namespace

Value apply(const Operator& known, std::span<const Value> operands) {
  const std::size_t conditions = known.typing == Typing::selection ? 1 : 0;
  const DType common = common_type(known, operands.subspan(conditions));
  const DType type = common == DType::s32 && needs_more_bits(known, operands) ? DType::s64 : common;
  Builder builder(operands);
  std::array<std::int32_t, 3> ids{-1, -1, -1};
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const std::optional<Literal> number = number_in(operands[index]);
    ids[index] = number && is_integer(type) && is_modular(known, index)
                     ? builder.append(number->wrapped(type))
                     : builder.node(operands[index], index < conditions ? DType::boolean : type);
  }
  if (known.typing == Typing::comparison) {
    return builder.value(
        {.kind = Node::Kind::operation, .op = known.op, .type = DType::boolean, .operands = ids});
  }
  const std::int32_t simpler = simplified(builder, known, type, ids);
  return builder.value(
      builder.cast(simpler >= 0 ? simpler : builder.operation(known.op, ids[0], ids[1], ids[2]), common));
}

}  // namespace eltjit::core

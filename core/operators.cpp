#include "core/operators.hpp"

#include "core/errors.hpp"
#include "core/names.hpp"
#include "core/ties.hpp"

#include <numbers>

namespace eltjit::core {
namespace {

constexpr float root_half = std::numbers::sqrt2_v<float> / 2;
constexpr float inverse_root_pi = std::numbers::inv_sqrtpi_v<float>;

Shares flat(const Site& /*site*/) { return {}; }

Shares extremum(Op op, const Value& x, const Value& y, const Value& g) {
  return {tie_share(op, 0, x, y, g), tie_share(op, 1, x, y, g)};
}

Shares clamp_shares(const Site& at) {
  const Shares upper = extremum(Op::min, max(at.x, at.y), at.z, at.g);
  const Shares lower = extremum(Op::max, at.x, at.y, *upper[0]);
  return {lower[0], lower[1], upper[1]};
}

// The next three clamp x to where the slope has rounded to 0 or 1, so that an infinity gives no NaN.
Value gelu_slope(const Value& unbounded) {
  const Value t = clamp(unbounded, -15.0F, 15.0F) * root_half;
  return fma(t * inverse_root_pi, exp(-t * t), fma(erf(t), 0.5F, 0.5F));
}

Value gelu_tanh_slope(const Value& unbounded) {
  constexpr float linear = 4 * root_half * inverse_root_pi;
  constexpr float cubic = linear * 0.044715F;
  const Value x = clamp(unbounded, -12.0F, 12.0F);
  const Value square = x * x;
  const Value gate = sigmoid(x * fma(square, cubic, linear));
  return gate * fma(x * fma(square, 3 * cubic, linear), 1.0F - gate, 1.0F);
}

Value silu_slope(const Value& x) {
  const Value gate = sigmoid(x);
  return gate * fma(clamp(x, -110.0F, 110.0F), 1.0F - gate, 1.0F);
}

using At = const Site&;

// clang-format off
constexpr std::array<Operator, 34> table{{
    {Op::add, "add", 2, [](At s) -> Shares { return {s.g, s.g}; }},
    {Op::sub, "sub", 2, [](At s) -> Shares { return {s.g, -s.g}; }},
    {Op::mul, "mul", 2, [](At s) -> Shares { return {s.g * s.y, s.g * s.x}; }},
    {Op::div, "div", 2, [](At s) -> Shares { return {s.g / s.y, -(s.g / s.y * s.result)}; }},
    {Op::min, "min", 2, [](At s) { return extremum(Op::min, s.x, s.y, s.g); }},
    {Op::max, "max", 2, [](At s) { return extremum(Op::max, s.x, s.y, s.g); }},
    {Op::tanh, "tanh", 1, [](At s) -> Shares { return {s.g * fma(-s.result, s.result, 1.0F)}; }},
    {Op::neg, "neg", 1, [](At s) -> Shares { return {-s.g}; }},
    {Op::abs, "abs", 1, [](At s) -> Shares { return {select(s.x < 0.0F, -s.g, select(s.x > 0.0F, s.g, 0.0F))}; }},
    {Op::sqrt, "sqrt", 1, [](At s) -> Shares { return {s.g / (s.result + s.result)}; }},
    {Op::rsqrt, "rsqrt", 1, [](At s) -> Shares { return {s.g * (s.result * -0.5F / s.x)}; }},
    {Op::fma, "fma", 3, [](At s) -> Shares { return {s.g * s.y, s.g * s.x, s.g}; }},
    {Op::clamp, "clamp", 3, clamp_shares},
    {Op::eq, "eq", 2, flat},
    {Op::ne, "ne", 2, flat},
    {Op::lt, "lt", 2, flat},
    {Op::le, "le", 2, flat},
    {Op::gt, "gt", 2, flat},
    {Op::ge, "ge", 2, flat},
    {Op::select, "select", 3, [](At s) -> Shares {
       return {std::nullopt, select(s.x, s.g, 0.0F), select(s.x, 0.0F, s.g)}; }},
    {Op::floor, "floor", 1, flat},
    {Op::round, "round", 1, flat},
    {Op::exp, "exp", 1, [](At s) -> Shares { return {s.g * s.result}; }},
    {Op::log, "log", 1, [](At s) -> Shares { return {s.g / s.x}; }},
    {Op::erf, "erf", 1, [](At s) -> Shares { return {s.g * (exp(-s.x * s.x) * (2 * inverse_root_pi))}; }},
    {Op::sigmoid, "sigmoid", 1, [](At s) -> Shares { return {s.g * (s.result * (1.0F - s.result))}; }},
    {Op::relu, "relu", 1, [](At s) -> Shares { return {select(s.x > 0.0F, s.g, 0.0F)}; }},
    {Op::leaky_relu, "leaky_relu", 2, [](At s) -> Shares {
       return {select(s.x > 0.0F, s.g, s.g * s.y), select(s.x > 0.0F, 0.0F, s.g * s.x)}; }},
    {Op::gelu, "gelu", 1, [](At s) -> Shares { return {s.g * gelu_slope(s.x)}; }},
    {Op::gelu_tanh, "gelu_tanh", 1, [](At s) -> Shares { return {s.g * gelu_tanh_slope(s.x)}; }},
    {Op::silu, "silu", 1, [](At s) -> Shares { return {s.g * silu_slope(s.x)}; }},
    {Op::hardswish, "hardswish", 1, [](At s) -> Shares {
       return {select(s.x <= -3.0F, 0.0F, select(s.x >= 3.0F, s.g, s.g * fma(s.x, 1.0F / 3, 0.5F)))}; }},
    {Op::hardsigmoid, "hardsigmoid", 1, [](At s) -> Shares {
       return {select(abs(s.x) < 3.0F, s.g * (1.0F / 6), 0.0F)}; }},
    {Op::softplus, "softplus", 1, [](At s) -> Shares { return {s.g * sigmoid(s.x)}; }},
}};
// clang-format on

}  // namespace

std::span<const Operator> operators() { return table; }

const Operator& operator_of(Op op) {
  const auto index = static_cast<std::size_t>(op);
  if (index >= table.size()) reject(index, " is no operator");
  return table[index];
}

void check_arity(Op op, std::size_t count) {
  const Operator& known = operator_of(op);
  if (count != static_cast<std::size_t>(known.arity)) {
    reject(known.name, " takes ", known.arity, known.arity == 1 ? " operand" : " operands", ", not ", count);
  }
}

std::optional<Op> op_named(std::string_view name) {
  const std::string wanted = normalised(name);
  if (wanted == "gelu_erf") return Op::gelu_erf;
  for (const Operator& known : table) {
    if (known.name == wanted) return known.op;
  }
  return std::nullopt;
}

}  // namespace eltjit::core

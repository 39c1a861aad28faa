#include "core/operators.hpp"

#include "core/errors.hpp"
#include "core/names.hpp"
#include "core/slopes.hpp"
#include "core/ties.hpp"

#include <algorithm>
#include <iterator>
#include <numbers>

namespace eltjit::core {
namespace {

Shares flat(const Site& /*site*/) { return {}; }

Shares extremum(Op op, const Value& x, const Value& y, const Value& g) {
  return {tie_share(op, share_of_x, x, y, g), tie_share(op, share_of_y, x, y, g)};
}

Shares abs_shares(const Site& at) {
  const Value is_negative = at.x < 0.0F;
  const Value negated = -at.g;
  return {select(is_negative, negated, select(at.x > 0.0F, at.g, 0.0F))};
}

Shares clamp_shares(const Site& at) {
  const Shares upper = extremum(Op::min, max(at.x, at.y), at.z, at.g);
  const Shares lower = extremum(Op::max, at.x, at.y, *upper[0]);
  return {lower[0], lower[1], upper[1]};
}

// x^0 is flat in x and 0^y in y, although the formulas give NaN there.
Shares pow_shares(const Site& at) {
  return {select(at.y == 0.0F, 0.0F, at.g * (at.y * pow(at.x, at.y - 1.0F))),
          select((at.x == 0.0F) & (at.y >= 0.0F), 0.0F, at.g * (at.result * log(at.x)))};
}

// The side that is not chosen stays finite, for the sake of the second derivative.
Shares elu_shares(const Site& at) {
  const Value is_positive = at.x > 0.0F;
  const Value x = select(is_positive, 0.0F, at.x);
  return {select(is_positive, at.g, at.g * (at.y * exp(x))), select(is_positive, 0.0F, at.g * expm1(x))};
}

// A length of 0 has only parts of 0, whose shares are then 0 and not NaN.
Value one_for_zero(const Value& length) { return select(length == 0.0F, 1.0F, length); }

Shares atan2_shares(const Site& at) {
  const Value length = one_for_zero(hypot(at.x, at.y));
  return {at.g * (at.y / length / length), -(at.g * (at.x / length / length))};
}

using enum Typing;
using At = const Site&;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr auto ulp = ErrorBound::Unit::ulp;
constexpr auto absolute = ErrorBound::Unit::absolute;
constexpr ErrorBounds exact{};
constexpr OperandNames x{"x"};
constexpr OperandNames xy{"x", "y"};
constexpr OperandNames xyz{"x", "y", "z"};
constexpr std::array<ErrorBound, 1> tanh_bounds{{{3, -inf, inf, ulp, DType::f32, Accuracy::fast}}};
constexpr std::array<ErrorBound, 8> gelu_bounds{{
    {5, -1, inf},
    {32, -3, -1},
    {700, -inf, -3},
    {1e-8, -inf, -3, absolute},
    {64, -1, inf, ulp, DType::f32, Accuracy::fast},
    {1e-6, -inf, -1, absolute, DType::f32, Accuracy::fast},
    {4, -1, inf, ulp, DType::f64},
    {1e-15, -inf, -1, absolute, DType::f64},
}};
constexpr std::array<ErrorBound, 6> gelu_tanh_bounds{{
    {4, -1, inf},
    {12, -3, -1},
    {160, -inf, -3},
    {1e-8, -inf, -3, absolute},
    {4, -1, inf, ulp, DType::f64},
    {1e-15, -inf, -1, absolute, DType::f64},
}};

// clang-format off
constexpr std::array<Operator, 69> table{{
    {Op::add, "add", xy, arithmetic, exact, [](At s) -> Shares { return {s.g, s.g}; }},
    {Op::sub, "sub", xy, arithmetic, exact, [](At s) -> Shares { return {s.g, -s.g}; }},
    {Op::mul, "mul", xy, arithmetic, exact, [](At s) -> Shares { return {s.g * s.y, s.g * s.x}; }},
    {Op::div, "div", xy, floating, exact, [](At s) -> Shares { return {s.g / s.y, -(s.g / s.y * s.result)}; }},
    {Op::min, "min", xy, arithmetic, exact, [](At s) { return extremum(Op::min, s.x, s.y, s.g); }},
    {Op::max, "max", xy, arithmetic, exact, [](At s) { return extremum(Op::max, s.x, s.y, s.g); }},
    {Op::tanh, "tanh", x, floating, {1.2, 4, tanh_bounds}, [](At s) -> Shares { return {s.g * fma(-s.result, s.result, 1.0F)}; }},
    {Op::neg, "neg", x, arithmetic, exact, [](At s) -> Shares { return {-s.g}; }},
    {Op::abs, "abs", x, arithmetic, exact, abs_shares},
    {Op::sqrt, "sqrt", x, floating, exact, [](At s) -> Shares { return {s.g / (s.result + s.result)}; }},
    {Op::rsqrt, "rsqrt", x, floating, {1.5, 4}, [](At s) -> Shares { return {rsqrt_gradient(s.x, s.result, s.g)}; }},
    {Op::fma, "fma", xyz, arithmetic, exact, [](At s) -> Shares { return {s.g * s.y, s.g * s.x, s.g}; }},
    {Op::clamp, "clamp", {"x", "low", "high"}, arithmetic, exact, clamp_shares},
    {Op::eq, "eq", xy, comparison, exact, flat},
    {Op::ne, "ne", xy, comparison, exact, flat},
    {Op::lt, "lt", xy, comparison, exact, flat},
    {Op::le, "le", xy, comparison, exact, flat},
    {Op::gt, "gt", xy, comparison, exact, flat},
    {Op::ge, "ge", xy, comparison, exact, flat},
    {Op::select, "select", {"condition", "x", "y"}, selection, exact, [](At s) -> Shares {
       return {std::nullopt, select(s.x, s.g, 0.0F), select(s.x, 0.0F, s.g)}; }},
    {Op::floor, "floor", x, rounding, exact, flat},
    {Op::round, "round", x, rounding, exact, flat},
    {Op::exp, "exp", x, floating, {2, 4}, [](At s) -> Shares { return {s.g * s.result}; }},
    {Op::log, "log", x, floating, {1.2, 4}, [](At s) -> Shares { return {s.g / s.x}; }},
    {Op::erf, "erf", x, floating, {2, 4}, [](At s) -> Shares { return {s.g * erf_slope(s.x)}; }},
    {Op::sigmoid, "sigmoid", x, floating, {2.5, 4}, [](At s) -> Shares { return {s.g * (s.result * (1.0F - s.result))}; }},
    {Op::relu, "relu", x, arithmetic, exact, [](At s) -> Shares { return {select(s.x > 0.0F, s.g, 0.0F)}; }},
    {Op::leaky_relu, "leaky_relu", {"x", "slope"}, floating, exact, [](At s) -> Shares {
       return {select(s.x > 0.0F, s.g, s.g * s.y), select(s.x > 0.0F, 0.0F, s.g * s.x)}; }, 0.01},
    {Op::gelu, "gelu", x, floating, {5, 4, gelu_bounds}, [](At s) -> Shares { return {s.g * gelu_slope(s.x)}; }},
    {Op::gelu_tanh, "gelu_tanh", x, floating, {4, 4, gelu_tanh_bounds}, [](At s) -> Shares { return {s.g * gelu_tanh_slope(s.x)}; }},
    {Op::silu, "silu", x, floating, {2.5, 4}, [](At s) -> Shares { return {s.g * silu_slope(s.x)}; }},
    {Op::hardswish, "hardswish", x, floating, {3, 4}, [](At s) -> Shares {
       return {select(s.x <= -3.0F, 0.0F, select(s.x >= 3.0F, s.g, s.g * fma(s.x, 1.0 / 3, 0.5F)))}; }},
    {Op::hardsigmoid, "hardsigmoid", x, floating, {1.5, 4}, [](At s) -> Shares {
       return {select(abs(s.x) < 3.0F, s.g * (1.0 / 6), 0.0F)}; }},
    {Op::softplus, "softplus", x, floating, {3.5, 4}, [](At s) -> Shares { return {s.g * sigmoid(s.x)}; }},
    {Op::trunc, "trunc", x, rounding, exact, flat},
    {Op::ceil, "ceil", x, rounding, exact, flat},
    {Op::sign, "sign", x, arithmetic, exact, flat},
    {Op::floor_div, "floor_div", xy, arithmetic, exact, flat},
    {Op::mod, "mod", xy, arithmetic, exact, [](At s) -> Shares { return {s.g, -(s.g * floor_div(s.x, s.y))}; }},
    {Op::bit_and, "bit_and", xy, logical, exact, flat},
    {Op::bit_or, "bit_or", xy, logical, exact, flat},
    {Op::bit_xor, "bit_xor", xy, logical, exact, flat},
    {Op::bit_not, "bit_not", x, logical, exact, flat},
    {Op::shift_left, "shift_left", {"x", "count"}, shift, exact, flat},
    {Op::shift_right, "shift_right", {"x", "count"}, shift, exact, flat},
    {Op::pow, "pow", xy, floating, {4, 4}, pow_shares},
    {Op::sin, "sin", x, floating, {2, 4}, [](At s) -> Shares { return {s.g * cos(s.x)}; }},
    {Op::cos, "cos", x, floating, {2, 4}, [](At s) -> Shares { return {-(s.g * sin(s.x))}; }},
    {Op::expm1, "expm1", x, floating, {2, 4}, [](At s) -> Shares { return {s.g * exp(s.x)}; }},
    {Op::log1p, "log1p", x, floating, {2, 4}, [](At s) -> Shares { return {s.g / (s.x + 1.0F)}; }},
    {Op::elu, "elu", {"x", "alpha"}, floating, {4, 4}, elu_shares, 1},
    {Op::mish, "mish", x, floating, {4, 4}, [](At s) -> Shares { return {s.g * mish_slope(s.x)}; }},
    {Op::log2, "log2", x, floating, {2, 4}, [](At s) -> Shares { return {s.g * std::numbers::log2e / s.x}; }},
    {Op::log10, "log10", x, floating, {2.5, 4}, [](At s) -> Shares { return {s.g * std::numbers::log10e / s.x}; }},
    {Op::exp2, "exp2", x, floating, {2, 4}, [](At s) -> Shares { return {s.g * exp2_slope(s.x)}; }},
    {Op::tan, "tan", x, floating, {4, 4}, [](At s) -> Shares { return {s.g * fma(s.result, s.result, 1.0F)}; }},
    {Op::asin, "asin", x, floating, {3, 4}, [](At s) -> Shares { return {s.g * rsqrt(one_less_square(s.x))}; }},
    {Op::acos, "acos", x, floating, {2, 4}, [](At s) -> Shares { return {-(s.g * rsqrt(one_less_square(s.x)))}; }},
    {Op::atan, "atan", x, floating, {2, 4}, [](At s) -> Shares { return {atan_gradient(s.x, s.g)}; }},
    {Op::atan2, "atan2", {"y", "x"}, floating, {3, 4}, atan2_shares},
    {Op::sinh, "sinh", x, floating, {3, 4}, [](At s) -> Shares { return {s.g * cosh(s.x)}; }},
    {Op::cosh, "cosh", x, floating, {2.5, 4}, [](At s) -> Shares { return {s.g * sinh(s.x)}; }},
    {Op::asinh, "asinh", x, floating, {3, 4}, [](At s) -> Shares { return {s.g / hypot(s.x, 1.0F)}; }},
    {Op::acosh, "acosh", x, floating, {3, 4}, [](At s) -> Shares { return {s.g * rsqrt(s.x - 1.0F) * rsqrt(s.x + 1.0F)}; }},
    {Op::atanh, "atanh", x, floating, {3, 4}, [](At s) -> Shares { return {atanh_gradient(s.x, s.g)}; }},
    {Op::erfc, "erfc", x, floating, {4, 4}, [](At s) -> Shares { return {-(s.g * erf_slope(s.x))}; }},
    {Op::hypot, "hypot", xy, floating, {1.5, 4}, [](At s) -> Shares {
       return {s.g * (s.x / one_for_zero(s.result)), s.g * (s.y / one_for_zero(s.result))}; }},
    {Op::fmod, "fmod", xy, arithmetic, exact, [](At s) -> Shares { return {s.g, -(s.g * round((s.x - s.result) / s.y))}; }},
    {Op::copysign, "copysign", xy, floating, exact, [](At s) -> Shares { return {s.g * (sign(s.x) * sign(s.result))}; }},
}};
// clang-format on

}  // namespace

std::span<const Operator> operators() { return table; }

const Operator& operator_of(Op op) {
  const auto index = static_cast<std::size_t>(op);
  if (index >= table.size()) reject(index, " is no operator");
  return table[index];
}

std::vector<ErrorBound> bounds_of(Op op, DType type, Accuracy accuracy) {
  const Operator& known = operator_of(op);
  if (known.is_exact()) return {};
  std::vector<ErrorBound> found;
  for (const Accuracy listed : {accuracy, Accuracy::accurate}) {
    std::ranges::copy_if(known.bounds.special, std::back_inserter(found), [&](const ErrorBound& bound) {
      return bound.type == type && bound.accuracy == listed;
    });
    if (!found.empty()) return found;
  }
  return {{.limit = type == DType::f64 ? known.bounds.f64 : known.bounds.f32, .type = type}};
}

void check_arity(Op op, std::size_t count) {
  const Operator& known = operator_of(op);
  if (count != static_cast<std::size_t>(known.arity())) {
    reject(known.name, " takes ", known.arity(), known.arity() == 1 ? " operand" : " operands", ", not ",
           count);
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

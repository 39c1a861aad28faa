#include "jit/operators.hpp"

#include "jit/math/functions.hpp"
#include "jit/math/idioms.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace eltjit::jit {
namespace {

Instruction definition(Vec x) { return x.code->instructions()[x.id]; }

// The value of a constant. Anything else gives NaN, for which no shortcut below holds.
float known(Vec x) {
  const Instruction made = definition(x);
  return made.primitive == Primitive::constant ? std::bit_cast<float>(made.immediate)
                                               : std::numeric_limits<float>::quiet_NaN();
}

bool is_plus_zero(Vec x) { return std::bit_cast<std::uint32_t>(known(x)) == 0; }

Vec divide(Vec x, Vec y) {
  const float divisor = known(y);
  const bool power_of_two = std::isnormal(divisor) && std::bit_cast<std::uint32_t>(divisor) << 9U == 0;
  return power_of_two && std::isnormal(1 / divisor) ? x * x.constant(1 / divisor) : x / y;
}

// raw_min and raw_max give their second operand for a NaN and for two zeros. That is right as it stands when
// the first is a constant, unless it is the zero that should win. Otherwise both orders are merged.
Vec minimum(Vec x, Vec y) {
  if (!std::isnan(known(y))) std::swap(x, y);
  if (std::abs(known(x)) > 0 || is_plus_zero(x)) return raw_min(x, y);
  return raw_min(x, y) | raw_min(y, x);
}

Vec maximum(Vec x, Vec y) {
  if (!std::isnan(known(y))) std::swap(x, y);
  if (is_plus_zero(x)) return and_not(compare(y, Compare::le, x), y);
  if (!std::isnan(known(x))) return raw_max(x, y);
  // A share too small to change a number still passes NaN on, and makes +0 of two unlike zeros.
  return fma(raw_max(x, y), x.constant(0x1p-30F), raw_max(y, x));
}

Vec truth(Vec x, Compare how, Vec y) { return compare(x, how, y) & x.constant(1); }

// All ones where `condition` is not zero. For a `truth`, that is the comparison inside it.
Vec mask_of(Vec condition) {
  const Instruction made = definition(condition);
  if (made.primitive == Primitive::bit_and) {
    const Vec mask{condition.code, made.operands[0]};
    const Vec kept{condition.code, made.operands[1]};
    if (definition(mask).primitive == Primitive::compare && known(kept) == 1) return mask;
  }
  return compare(condition, Compare::ne, condition.constant(0));
}

Vec choose(Vec mask, Vec set, Vec clear) {
  if (is_plus_zero(clear)) return mask & set;
  if (is_plus_zero(set)) return and_not(mask, clear);
  return select(mask, set, clear);
}

Vec leaky_relu(Vec x, Vec slope) {
  if (known(slope) > 0 && known(slope) <= 1) return raw_max(x * slope, x);
  return select(compare(x, Compare::gt, x.constant(0)), x, x * slope);
}

}  // namespace

Vec lower_operator(Op op, const std::array<Vec, 3>& operands, Accuracy accuracy) {
  const auto [x, y, z] = operands;
  const bool fast = accuracy == Accuracy::fast;
  switch (op) {
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::mul: return x * y;
    case Op::div: return divide(x, y);
    case Op::min: return minimum(x, y);
    case Op::max: return maximum(x, y);
    case Op::tanh: return fast ? math::fast_tanh(x) : math::tanh(x);
    case Op::neg: return math::negate(x);
    case Op::abs: return math::abs(x);
    case Op::sqrt: return sqrt(x);
    case Op::rsqrt: return x.constant(1) / sqrt(x);
    case Op::fma: return fma(x, y, z);
    case Op::clamp: return minimum(maximum(x, y), z);
    case Op::eq: return truth(x, Compare::eq, y);
    case Op::ne: return truth(x, Compare::ne, y);
    case Op::lt: return truth(x, Compare::lt, y);
    case Op::le: return truth(x, Compare::le, y);
    case Op::gt: return truth(x, Compare::gt, y);
    case Op::ge: return truth(x, Compare::ge, y);
    case Op::select: return choose(mask_of(x), y, z);
    case Op::floor: return round(x, Rounding::down);
    case Op::round: return round(x, Rounding::nearest_even);
    case Op::exp: return math::exp(x);
    case Op::log: return math::log(x);
    case Op::erf: return math::erf(x);
    case Op::sigmoid: return math::sigmoid(x);
    case Op::relu: return maximum(x, x.constant(0));
    case Op::leaky_relu: return leaky_relu(x, y);
    case Op::gelu: return fast ? math::fast_gelu(x) : math::gelu(x);
    case Op::gelu_tanh: return math::gelu_tanh(x);
    case Op::silu: return math::silu(x);
    case Op::hardswish: return math::hardswish(x);
    case Op::hardsigmoid: return math::hardsigmoid(x);
    case Op::softplus: return math::softplus(x);
  }
  throw Error(Error::Code::internal, "an operator has no lowering");
}

}  // namespace eltjit::jit

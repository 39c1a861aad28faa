#include "jit/operators/operators.hpp"

#include "jit/math/functions.hpp"
#include "jit/operators/conversions.hpp"
#include "jit/operators/division.hpp"
#include "jit/operators/random.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace eltjit::jit {
namespace {

// The value of a constant. Anything else gives NaN, for which no shortcut below holds.
double known(Vec x) { return x.known().value_or(std::numeric_limits<double>::quiet_NaN()); }

Vec negate(Vec x) { return is_float(x.type) ? x ^ x.constant(-0.0) : x.constant(0) - x; }

Vec magnitude(Vec x) {
  return is_float(x.type) ? x & x.bits(~*x.constant(-0.0).known_bits()) : raw_max(x, negate(x));
}

Vec sign(Vec x) {
  const Vec one = x.constant(1);
  if (!is_float(x.type)) return raw_max(raw_min(x, one), x.constant(-1));
  const Vec unit = (x & x.constant(-0.0)) | one;
  return select(compare(magnitude(x), Compare::gt, x.constant(0)), unit, x);
}

Vec divide(Vec x, Vec y) {
  const double divisor = known(y);
  int exponent = 0;
  const bool is_power_of_two = std::abs(std::frexp(divisor, &exponent)) == 0.5;
  return is_power_of_two && std::abs(exponent - 1) <= 126 ? x * x.constant(1 / divisor) : x / y;
}

Vec with_sign_of(Vec x, Vec y) { return magnitude(x) | (y & y.constant(-0.0)); }

// Python's remainder is C's where the signs agree.
Vec truncated_remainder(Vec x, Vec y) {
  if (is_float(x.type)) return with_sign_of(divide_down(magnitude(x), magnitude(y)).remainder, x);
  const Vec rest = divide_down(x, y).remainder;
  return rest - (select(x ^ y, y, y.constant(0)) & compare(rest, Compare::ne, y.constant(0)));
}

Vec leaky_relu(Vec x, Vec slope) {
  if (known(slope) > 0 && known(slope) <= 1) return raw_max(x * slope, x);
  return select(compare(x, Compare::gt, x.constant(0)), x, x * slope);
}

Vec lower_operator(Op op, const std::array<Vec, 3>& operands, Accuracy accuracy) {
  const auto [x, y, z] = operands;
  switch (op) {
    case Op::add: return x + y;
    case Op::sub: return x - y;
    case Op::mul: return x * y;
    case Op::div: return divide(x, y);
    case Op::min: return minimum(x, y);
    case Op::max: return maximum(x, y);
    case Op::neg: return negate(x);
    case Op::abs: return magnitude(x);
    case Op::sign: return sign(x);
    case Op::sqrt: return sqrt(x);
    case Op::fma: return fma(x, y, z);
    case Op::clamp: return minimum(maximum(x, y), z);
    case Op::relu: return maximum(x, x.constant(0));
    case Op::leaky_relu: return leaky_relu(x, y);
    case Op::eq: return compare(x, Compare::eq, y);
    case Op::ne: return compare(x, Compare::ne, y);
    case Op::lt: return compare(x, Compare::lt, y);
    case Op::le: return compare(x, Compare::le, y);
    case Op::gt: return compare(x, Compare::gt, y);
    case Op::ge: return compare(x, Compare::ge, y);
    case Op::select: return select(x, y, z);
    case Op::floor: return round(x, Rounding::down);
    case Op::ceil: return round(x, Rounding::up);
    case Op::round: return round(x, Rounding::nearest_even);
    case Op::trunc: return round(x, Rounding::toward_zero);
    case Op::floor_div: return divide_down(x, y).quotient;
    case Op::mod: return divide_down(x, y).remainder;
    case Op::fmod: return truncated_remainder(x, y);
    case Op::copysign: return with_sign_of(x, y);
    case Op::bit_and: return x & y;
    case Op::bit_or: return x | y;
    case Op::bit_xor: return x ^ y;
    case Op::bit_not: return ~x;
    case Op::shift_left: return shift_left(x, y);
    case Op::shift_right: return shift_right_signed(x, y);
    default: return math::apply(op, x, y, accuracy);
  }
}

}  // namespace

// raw_min and raw_max give their second operand for a NaN and for two zeros. That is right as it stands when
// the first is a constant, unless it is the zero that should win. Otherwise both orders are merged.
Vec minimum(Vec x, Vec y) {
  if (!is_float(x.type)) return raw_min(x, y);
  if (!std::isnan(known(y))) std::swap(x, y);
  if (std::abs(known(x)) > 0 || x.known_bits() == 0U) return raw_min(x, y);
  const Vec one_order = raw_min(x, y);
  return one_order | raw_min(y, x);
}

Vec maximum(Vec x, Vec y) {
  if (!is_float(x.type)) return raw_max(x, y);
  if (!std::isnan(known(y))) std::swap(x, y);
  if (x.known_bits() == 0U) return y & compare(y, Compare::not_le, x);
  if (!std::isnan(known(x))) return raw_max(x, y);
  // A share too small to change a number still passes NaN on, and makes +0 of two unlike zeros.
  const Vec one_order = raw_max(x, y);
  return fma(one_order, x.constant(x.type == Type::f32 ? 0x1p-30 : 0x1p-60), raw_max(y, x));
}

Vec lower_node(VectorCode& code, const core::Node& node, const std::array<Vec, 3>& operands,
               Accuracy accuracy) {
  using Kind = core::Node::Kind;
  switch (node.kind) {
    case Kind::constant:
      return code.constant(value_type(node.type), node.type == DType::boolean ? -node.bits() : node.bits());
    case Kind::operation: return lower_operator(node.op, operands, accuracy);
    case Kind::cast: return cast(operands[0], node.cast_type());
    case Kind::random: return uniform(operands[0], operands[1]);
    default: throw Error(Error::Code::internal, "a node has no lowering");
  }
}

}  // namespace eltjit::jit

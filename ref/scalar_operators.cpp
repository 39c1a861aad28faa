#include "ref/scalar_operators.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace eltjit::ref {
namespace {

template <class Real>
Real minimum(Real x, Real y) {
  if (x == y) return std::signbit(x) ? x : y;
  return x < y || std::isnan(x) ? x : y;
}

template <class Real>
Real maximum(Real x, Real y) {
  return -minimum(-x, -y);
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double hardsigmoid(double x) { return (std::clamp(x, -3.0, 3.0) + 3) / 6; }

// The gate closes faster than x grows, so the limit at -inf is zero.
double gated(double x, double gate) { return gate == 0 ? -0.0 : x * gate; }

double gelu_tanh(double x) {
  constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return gated(x, sigmoid(slope * (x + 0.044715 * x * x * x)));
}

// Calls `use` with the operator as a function of three Reals. Functions work in double and round once.
template <class Real, class Use>
void with_meaning(Op op, Use use) {
  const auto binary = [&](auto meaning) { use([=](Real x, Real y, Real) { return Real(meaning(x, y)); }); };
  const auto unary = [&](auto meaning) { use([=](Real x, Real, Real) { return Real(meaning(x)); }); };
  switch (op) {
    case Op::add: return binary([](Real x, Real y) { return x + y; });
    case Op::sub: return binary([](Real x, Real y) { return x - y; });
    case Op::mul: return binary([](Real x, Real y) { return x * y; });
    case Op::div: return binary([](Real x, Real y) { return x / y; });
    case Op::min: return binary(minimum<Real>);
    case Op::max: return binary(maximum<Real>);
    case Op::neg: return unary([](Real x) { return -x; });
    case Op::abs: return unary([](Real x) { return std::abs(x); });
    case Op::sqrt: return unary([](Real x) { return std::sqrt(x); });
    case Op::rsqrt: return unary([](Real x) { return 1 / std::sqrt(x); });
    case Op::fma: return use([](Real x, Real y, Real z) { return std::fma(x, y, z); });
    case Op::clamp: return use([](Real x, Real y, Real z) { return minimum(maximum(x, y), z); });
    case Op::eq: return binary([](Real x, Real y) { return x == y; });
    case Op::ne: return binary([](Real x, Real y) { return x != y; });
    case Op::lt: return binary([](Real x, Real y) { return x < y; });
    case Op::le: return binary([](Real x, Real y) { return x <= y; });
    case Op::gt: return binary([](Real x, Real y) { return x > y; });
    case Op::ge: return binary([](Real x, Real y) { return x >= y; });
    case Op::select: return use([](Real x, Real y, Real z) { return x != 0 ? y : z; });
    case Op::floor: return unary([](Real x) { return std::floor(x); });
    case Op::round: return unary([](Real x) { return std::rint(x); });
    case Op::relu: return unary([](Real x) { return maximum<Real>(x, 0); });
    case Op::leaky_relu: return binary([](Real x, Real y) { return x > 0 ? x : x * y; });
    case Op::tanh: return unary([](double x) { return std::tanh(x); });
    case Op::exp: return unary([](double x) { return std::exp(x); });
    case Op::log: return unary([](double x) { return std::log(x); });
    case Op::erf: return unary([](double x) { return std::erf(x); });
    case Op::sigmoid: return unary(sigmoid);
    case Op::gelu: return unary([](double x) { return gated(x, std::erfc(-x / std::numbers::sqrt2) / 2); });
    case Op::gelu_tanh: return unary(gelu_tanh);
    case Op::silu: return unary([](double x) { return gated(x, sigmoid(x)); });
    case Op::hardswish: return unary([](double x) { return gated(x, hardsigmoid(x)); });
    case Op::hardsigmoid: return unary(hardsigmoid);
    case Op::softplus:
      return unary([](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); });
  }
}

}  // namespace

bool is_exact(Op op) {
  constexpr std::array functions{Op::tanh,      Op::exp,         Op::log,       Op::erf,
                                 Op::sigmoid,   Op::gelu,        Op::gelu_tanh, Op::silu,
                                 Op::hardswish, Op::hardsigmoid, Op::softplus};
  return std::find(functions.begin(), functions.end(), op) == functions.end();
}

double true_value(Op op, double x, double y, double z) {
  double result = 0;
  with_meaning<double>(op, [&](auto meaning) { result = meaning(x, y, z); });
  return result;
}

float calculate(Op op, float x, float y, float z) {
  float result = 0;
  calculate_all(op, {&x, &y, &z}, {&result, 1});
  return result;
}

void calculate_all(Op op, const Operands& operands, std::span<float> results) {
  with_meaning<float>(op, [x = operands[0], y = operands[1], z = operands[2], results](auto meaning) {
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = meaning(x[i], y[i], z[i]);
  });
}

}  // namespace eltjit::ref

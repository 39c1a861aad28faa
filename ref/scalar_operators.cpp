#include "ref/scalar_operators.hpp"

#include "core/operators.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>
#include <utility>

namespace eltjit::ref {
namespace {

template <class Real>
Real sigmoid(Real x) {
  return 1 / (1 + std::exp(-x));
}

template <class Real>
Real hardsigmoid(Real x) {
  return (std::clamp<Real>(x, -3, 3) + 3) / 6;
}

template <class Real>
Real softplus(Real x) {
  return std::max<Real>(x, 0) + std::log1p(std::exp(-std::abs(x)));
}

// The gate closes faster than x grows, so the limit at -inf is zero.
template <class Real>
Real gated(Real x, Real gate) {
  return gate == 0 ? -Real{} : x * gate;
}

template <class Real>
Real gelu(Real x) {
  return gated(x, std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2);
}

template <class Real>
Real gelu_tanh(Real x) {
  constexpr Real slope = 2 * std::numbers::sqrt2_v<Real> * std::numbers::inv_sqrtpi_v<Real>;
  return gated(x, sigmoid(slope * (x + static_cast<Real>(0.044715L) * x * x * x)));
}

// Python's divmod. A divisor of 0 gives x / y and NaN.
template <std::floating_point Real>
std::pair<Real, Real> divide_down(Real x, Real y) {
  const Real rest = std::fmod(x, y);
  if (y == 0) return {x / y, rest};
  const bool went_up = rest != 0 && (rest < 0) != (y < 0);
  const Real nearly_whole = (x - rest) / y - (went_up ? 1 : 0);
  Real whole = std::floor(nearly_whole);
  if (nearly_whole - whole > Real{0.5}) whole += 1;
  return {nearly_whole == 0 ? std::copysign(Real{}, x / y) : whole,
          rest == 0 ? std::copysign(Real{}, y) : (went_up ? rest + y : rest)};
}

template <std::integral Int>
std::pair<Int, Int> divide_down(Int x, Int y) {
  if (y == 0) return {0, 0};
  if (y == -1) return {static_cast<Int>(0 - static_cast<std::uint64_t>(x)), 0};
  const bool went_up = x % y != 0 && (x < 0) != (y < 0);
  return {x / y - (went_up ? 1 : 0), x % y + (went_up ? y : 0)};
}

// Each of the next three calls `use` with an operator as a function of three Ts, if it is one of its own.
template <class T, class Use>
void with_ordering(Op op, Use use) {
  switch (op) {
    case Op::min: return use([](T x, T y, T) { return minimum(x, y); });
    case Op::max: return use([](T x, T y, T) { return maximum(x, y); });
    case Op::clamp: return use([](T x, T y, T z) { return minimum(maximum(x, y), z); });
    case Op::relu: return use([](T x, T, T) { return maximum<T>(x, 0); });
    case Op::sign: return use([](T x, T, T) { return x > 0 ? T{1} : (x < 0 ? T{-1} : x); });
    case Op::floor_div: return use([](T x, T y, T) { return divide_down(x, y).first; });
    case Op::mod: return use([](T x, T y, T) { return divide_down(x, y).second; });
    case Op::eq: return use([](T x, T y, T) { return x == y; });
    case Op::ne: return use([](T x, T y, T) { return x != y; });
    case Op::lt: return use([](T x, T y, T) { return x < y; });
    case Op::le: return use([](T x, T y, T) { return x <= y; });
    case Op::gt: return use([](T x, T y, T) { return x > y; });
    case Op::ge: return use([](T x, T y, T) { return x >= y; });
    default: throw Error(Error::Code::internal, "an operator has operands of a type that it does not take");
  }
}

// Functions work in `Finer`, and round once.
template <class T, class Finer, class Use>
void with_real_meaning(Op op, Use use) {
  const auto function = [&](auto meaning) {
    use([=](T x, T, T) { return static_cast<T>(meaning(Finer{x})); });
  };
  switch (op) {
    case Op::add: return use([](T x, T y, T) { return x + y; });
    case Op::sub: return use([](T x, T y, T) { return x - y; });
    case Op::mul: return use([](T x, T y, T) { return x * y; });
    case Op::div: return use([](T x, T y, T) { return x / y; });
    case Op::fma: return use([](T x, T y, T z) { return std::fma(x, y, z); });
    case Op::neg: return use([](T x, T, T) { return -x; });
    case Op::abs: return use([](T x, T, T) { return std::abs(x); });
    case Op::sqrt: return use([](T x, T, T) { return std::sqrt(x); });
    case Op::rsqrt: return use([](T x, T, T) { return 1 / std::sqrt(x); });
    case Op::floor: return use([](T x, T, T) { return std::floor(x); });
    case Op::ceil: return use([](T x, T, T) { return std::ceil(x); });
    case Op::trunc: return use([](T x, T, T) { return std::trunc(x); });
    case Op::round: return use([](T x, T, T) { return std::rint(x); });
    case Op::leaky_relu: return use([](T x, T y, T) { return x > 0 ? x : x * y; });
    case Op::pow: return use([](T x, T y, T) { return static_cast<T>(std::pow(Finer{x}, Finer{y})); });
    case Op::atan2: return use([](T x, T y, T) { return static_cast<T>(std::atan2(Finer{x}, Finer{y})); });
    case Op::hypot: return use([](T x, T y, T) { return static_cast<T>(std::hypot(Finer{x}, Finer{y})); });
    case Op::fmod: return use([](T x, T y, T) { return std::fmod(x, y); });
    case Op::copysign: return use([](T x, T y, T) { return std::copysign(x, y); });
    case Op::elu:
      return use([](T x, T y, T) { return x > 0 ? x : static_cast<T>(y * std::expm1(Finer{x})); });
    case Op::tanh: return function([](Finer x) { return std::tanh(x); });
    case Op::exp: return function([](Finer x) { return std::exp(x); });
    case Op::expm1: return function([](Finer x) { return std::expm1(x); });
    case Op::log: return function([](Finer x) { return std::log(x); });
    case Op::log2: return function([](Finer x) { return std::log2(x); });
    case Op::log10: return function([](Finer x) { return std::log10(x); });
    case Op::log1p: return function([](Finer x) { return std::log1p(x); });
    case Op::sin: return function([](Finer x) { return std::sin(x); });
    case Op::cos: return function([](Finer x) { return std::cos(x); });
    case Op::tan: return function([](Finer x) { return std::tan(x); });
    case Op::asin: return function([](Finer x) { return std::asin(x); });
    case Op::acos: return function([](Finer x) { return std::acos(x); });
    case Op::atan: return function([](Finer x) { return std::atan(x); });
    case Op::sinh: return function([](Finer x) { return std::sinh(x); });
    case Op::cosh: return function([](Finer x) { return std::cosh(x); });
    case Op::asinh: return function([](Finer x) { return std::asinh(x); });
    case Op::acosh: return function([](Finer x) { return std::acosh(x); });
    case Op::atanh: return function([](Finer x) { return std::atanh(x); });
    case Op::exp2: return function([](Finer x) { return std::exp2(x); });
    case Op::erfc: return function([](Finer x) { return std::erfc(x); });
    case Op::erf: return function([](Finer x) { return std::erf(x); });
    case Op::sigmoid: return function(sigmoid<Finer>);
    case Op::hardsigmoid: return function(hardsigmoid<Finer>);
    case Op::softplus: return function(softplus<Finer>);
    case Op::gelu: return function(gelu<Finer>);
    case Op::gelu_tanh: return function(gelu_tanh<Finer>);
    case Op::silu: return function([](Finer x) { return gated(x, sigmoid(x)); });
    case Op::hardswish: return function([](Finer x) { return gated(x, hardsigmoid(x)); });
    case Op::mish: return function([](Finer x) { return gated(x, std::tanh(softplus(x))); });
    default: return with_ordering<T>(op, use);
  }
}

template <class T, class Use>
void with_integer_meaning(Op op, Use use) {
  using Bits = std::make_unsigned_t<T>;
  constexpr Bits width = 8 * sizeof(T);
  const auto wrapping = [&](auto meaning) {
    use([=](T x, T y, T z) { return static_cast<T>(meaning(x, y, z)); });
  };
  switch (op) {
    case Op::add: return wrapping([](Bits x, Bits y, Bits) { return x + y; });
    case Op::sub: return wrapping([](Bits x, Bits y, Bits) { return x - y; });
    case Op::mul: return wrapping([](Bits x, Bits y, Bits) { return x * y; });
    case Op::fma: return wrapping([](Bits x, Bits y, Bits z) { return x * y + z; });
    case Op::neg: return wrapping([](Bits x, Bits, Bits) { return 0 - x; });
    case Op::abs: return wrapping([](Bits x, Bits, Bits) { return static_cast<T>(x) < 0 ? 0 - x : x; });
    case Op::fmod: return use([](T x, T y, T) { return y == 0 || y == -1 ? T{} : x % y; });
    case Op::bit_and: return use([](T x, T y, T) { return x & y; });
    case Op::bit_or: return use([](T x, T y, T) { return x | y; });
    case Op::bit_xor: return use([](T x, T y, T) { return x ^ y; });
    case Op::bit_not: return use([](T x, T, T) { return ~x; });
    case Op::shift_left: return wrapping([](Bits x, Bits y, Bits) { return y < width ? x << y : 0; });
    case Op::shift_right: return wrapping([](T x, Bits y, T) { return x >> (y < width ? y : width - 1); });
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round: return use([](T x, T, T) { return x; });
    default: return with_ordering<T>(op, use);
  }
}

template <class T, class Use>
void with_meaning(Op op, Use use) {
  if constexpr (std::floating_point<T>) {
    with_real_meaning<T, std::conditional_t<std::same_as<T, float>, double, Wide>>(op, use);
  } else if constexpr (std::same_as<T, bool>) {
    use([op](T x, T y, T) {
      int result = 0;
      with_integer_meaning<int>(op, [&](auto meaning) { result = meaning(x, y, 0); });
      return (result & 1) != 0;
    });
  } else {
    with_integer_meaning<T>(op, use);
  }
}

template <class Real>
Real true_value_in(Op op, Real x, Real y, Real z) {
  if (op == Op::select) return x != 0 ? y : z;
  Real result = 0;
  with_real_meaning<Real, Real>(op, [&](auto meaning) { result = meaning(x, y, z); });
  return result;
}

}  // namespace

void calculate_all(Op op, DType type, const Operands& operands, void* results, std::int64_t count) {
  with_value_type(type, [&]<class T>(T) {
    const auto apply = [=]<class First>(const First* x, auto meaning) {
      const auto* y = static_cast<const T*>(operands[1]);
      const auto* z = static_cast<const T*>(operands[2]);
      auto* result = static_cast<decltype(meaning(*x, *y, *z))*>(results);
      for (std::int64_t i = 0; i < count; ++i) result[i] = meaning(x[i], y[i], z[i]);
    };
    if (op == Op::select) {
      return apply(static_cast<const bool*>(operands[0]), [](bool x, T y, T z) { return x ? y : z; });
    }
    with_meaning<T>(op, [&](auto meaning) { apply(static_cast<const T*>(operands[0]), meaning); });
  });
}

Wide calculate(Op op, DType type, const std::array<Wide, 3>& operands) {
  if (op == Op::select) return operands[operands[0] != 0 ? 1 : 2];
  return with_value_type(type, [&]<class T>(T result) -> Wide {
    const std::array typed{static_cast<T>(operands[0]), static_cast<T>(operands[1]),
                           static_cast<T>(operands[2])};
    const bool compares = core::operator_of(op).typing == core::Typing::comparison;
    bool holds = false;
    calculate_all(op, type, {typed.data(), &typed[1], &typed[2]},
                  compares ? static_cast<void*>(&holds) : &result, 1);
    return compares ? holds : result;
  });
}

float calculate(Op op, float x, float y, float z) {
  return static_cast<float>(calculate(op, DType::f32, {x, y, z}));
}

double true_value(Op op, double x, double y, double z) { return true_value_in(op, x, y, z); }

Wide true_value(Op op, Wide x, Wide y, Wide z) { return true_value_in(op, x, y, z); }

}  // namespace eltjit::ref

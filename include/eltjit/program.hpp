// Expressions over tensors, and their gradients.
#pragma once

#include <eltjit/desc.hpp>

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace eltjit {

namespace detail {
struct Graph;
struct ProgramAccess;

// What a constant was written as. It has no type until it meets an operand.
enum class Literal : std::uint8_t { single, real, integer, natural, truth };

// Axes of the iteration space: from braces, from any range of integers, or a single one.
class AxisList {
 public:
  AxisList(std::initializer_list<std::int64_t> axes) : axes_(axes) {}
  AxisList(int axis) : axes_{axis} {}
  template <class Range>
  requires std::integral<std::remove_cvref_t<decltype(*std::begin(std::declval<const Range&>()))>> AxisList(
      const Range& axes) {
    std::array<std::int64_t, max_rank + 1> values{};  // One too many, for Dims to refuse.
    std::size_t count = 0;
    for (const auto axis : axes) {
      values[count++] = static_cast<std::int64_t>(axis);
      if (count == values.size()) break;
    }
    axes_ = std::span<const std::int64_t>(values.data(), count);
  }

  const Dims& axes() const noexcept { return axes_; }

 private:
  Dims axes_;
};

}  // namespace detail

/// The operators. docs/operators.md gives each one's meaning, error bound and derivative.
enum class Op : std::uint8_t {
  // clang-format off
  add, sub, mul, div, min, max, tanh,
  neg, abs, sqrt, rsqrt, fma, clamp,
  eq, ne, lt, le, gt, ge, select,
  floor, round, exp, log, erf, sigmoid,
  relu, leaky_relu, gelu, gelu_tanh, silu, hardswish, hardsigmoid, softplus,
  trunc, ceil, sign, floor_div, mod,
  bit_and, bit_or, bit_xor, bit_not, shift_left, shift_right,
  pow, sin, cos, expm1, log1p, elu, mish,
  log2, log10, exp2, tan, asin, acos, atan, atan2, sinh, cosh, asinh, acosh, atanh, erfc, hypot, fmod,
  copysign,
  gelu_erf = gelu,
  // clang-format on
};

/// One number for each point of a program's iteration space, or a constant.
class Value {
 public:
  /// A constant, usable in any program.
  Value(float constant = 0.0F) noexcept : bits_(std::bit_cast<std::uint32_t>(constant)) {}
  /// A constant that keeps its precision until it takes the type of another operand.
  template <class T>
  requires std::is_arithmetic_v<T> Value(T constant)
  noexcept {
    if constexpr (std::is_floating_point_v<T>) {
      literal_ = detail::Literal::real;
      bits_ = std::bit_cast<std::uint64_t>(static_cast<double>(constant));
    } else {
      literal_ = std::is_same_v<T, bool> ? detail::Literal::truth
                 : std::is_signed_v<T>   ? detail::Literal::integer
                                         : detail::Literal::natural;
      bits_ = static_cast<std::uint64_t>(+constant);
    }
  }

  /// One of boolean, s32, s64, f32 and f64.
  ELTJIT_API DType type() const;

 private:
  friend struct detail::ProgramAccess;

  std::shared_ptr<detail::Graph> graph_;  // Null in a constant.
  std::int32_t node_ = -1;
  detail::Literal literal_ = detail::Literal::single;
  std::uint64_t bits_ = 0;
};

namespace detail {

// One integer for each axis of a tensor: from braces, or from any contiguous range of Values.
class IndexList {
 public:
  IndexList(const std::initializer_list<Value>& indices) : indices_(indices.begin(), indices.size()) {}

  template <class Range>
  requires std::convertible_to<const Range&, std::span<const Value>> IndexList(const Range& indices)
      : indices_(indices) {}

  std::span<const Value> indices() const noexcept { return indices_; }

 private:
  std::span<const Value> indices_;
};

}  // namespace detail

/// An input that is read at computed indices. It takes no part in broadcasting.
class ELTJIT_API Table {
 public:
  /// The element at these indices. One that is outside 0 to extent - 1 is an error of `Kernel::run`.
  Value at(const detail::IndexList& indices) const;

  /// The same, but such an index gives `outside`, in the type of the table's values.
  Value at(const detail::IndexList& indices, const Value& outside) const;

 private:
  friend class Program;
  explicit Table(Value input) : input_(std::move(input)) {}

  Value input_;
};

/// An expression graph over tensors. Build it on one thread at a time.
class ELTJIT_API Program {
 public:
  /// An empty program.
  Program();
  /// A copy is another program: it does not take the original's `Value`s. A move keeps them.
  Program(const Program& other);
  Program(Program&& other) noexcept;
  Program& operator=(const Program& other);
  Program& operator=(Program&& other) noexcept;
  ~Program();

  /// Adds an input, and returns its elements.
  Value input(const Desc& desc);

  /// The same, where the elements that `Desc::pad` adds read as `outside` and not as 0.
  Value input(const Desc& desc, const Value& outside);

  /// Adds an input that is read at computed indices.
  Table table(const Desc& desc);
  /// The s64 index of each point along an axis of the iteration space. A negative axis counts from the end.
  Value index(int axis);
  /// An f32 in [0, 1) that depends only on the integer `seed` and on the point's row-major position.
  Value uniform(const Value& seed);
  /// Adds an output. It spans the iteration space, or has extent 1 on axes along which `value` is constant.
  void output(const Desc& desc, const Value& value);
  /// Adds an output that sums `value` over every axis on which `desc` has extent 1.
  void sum(const Desc& desc, const Value& value);

  /// Adds an output that starts as zeros, and gets each point's `value` added at that point's indices.
  void scatter_add(const Desc& desc, const detail::IndexList& indices, const Value& value);

  /// Adds an output of which only the named elements are written. Among points with equal indices, the last
  /// in row-major order wins.
  void scatter(const Desc& desc, const detail::IndexList& indices, const Value& value);

  /// Makes `Kernel::run` fail with this message, before it writes, if the condition is false at any point.
  void require(const Value& condition, std::string_view message);

 private:
  friend struct detail::ProgramAccess;

  std::shared_ptr<detail::Graph> graph_;
};

/// The backward program. Its inputs are those of `program`, then a gradient for each of its outputs and
/// sums. Its outputs are the gradients of the chosen `inputs`.
ELTJIT_API Program gradient(const Program& program, std::span<const int> inputs);
/// The same, from braces.
inline Program gradient(const Program& program, std::initializer_list<int> inputs) {
  return gradient(program, std::span<const int>(inputs.begin(), inputs.size()));
}

/// A program for training, and a backward program that starts from what it leaves.
struct Derivative {
  Program forward;   ///< The original, with a further output for each of `saved`.
  Program backward;  ///< From the original's inputs, its outputs, those, and a gradient for each output.
  std::vector<Desc> saved;  ///< Each is much smaller than the space, such as a row's mean.
};

/// Like `gradient`, for callers that can keep results. `Kernel::reads` says which ones are needed.
ELTJIT_API Derivative differentiate(const Program& program, std::span<const int> inputs);
/// The same, from braces.
inline Derivative differentiate(const Program& program, std::initializer_list<int> inputs) {
  return differentiate(program, std::span<const int>(inputs.begin(), inputs.size()));
}

/// Any operator, chosen at run time. The functions below are shorthands for it.
ELTJIT_API Value call(Op op, std::span<const Value> operands);
/// The same, from braces.
inline Value call(Op op, std::initializer_list<Value> operands) {
  return call(op, std::span<const Value>(operands.begin(), operands.size()));
}

/// Arithmetic. Each floating operation is rounded to its type; integers wrap.
inline Value operator+(const Value& x, const Value& y) { return call(Op::add, {x, y}); }
inline Value operator-(const Value& x, const Value& y) { return call(Op::sub, {x, y}); }
inline Value operator*(const Value& x, const Value& y) { return call(Op::mul, {x, y}); }
inline Value operator/(const Value& x, const Value& y) { return call(Op::div, {x, y}); }
inline Value operator-(const Value& x) { return call(Op::neg, {x}); }
inline Value& operator+=(Value& x, const Value& y) { return x = x + y; }
inline Value& operator-=(Value& x, const Value& y) { return x = x - y; }
inline Value& operator*=(Value& x, const Value& y) { return x = x * y; }
inline Value& operator/=(Value& x, const Value& y) { return x = x / y; }

/// Comparisons give a boolean, which counts as 1 or 0. With a NaN, only `!=` holds.
inline Value operator==(const Value& x, const Value& y) { return call(Op::eq, {x, y}); }
inline Value operator!=(const Value& x, const Value& y) { return call(Op::ne, {x, y}); }
inline Value operator<(const Value& x, const Value& y) { return call(Op::lt, {x, y}); }
inline Value operator<=(const Value& x, const Value& y) { return call(Op::le, {x, y}); }
inline Value operator>(const Value& x, const Value& y) { return call(Op::gt, {x, y}); }
inline Value operator>=(const Value& x, const Value& y) { return call(Op::ge, {x, y}); }

/// `x` where `condition` is not zero (NaN is not), else `y`.
inline Value select(const Value& condition, const Value& x, const Value& y) {
  return call(Op::select, {condition, x, y});
}
/// The smaller; NaN if either is NaN; -0 is below +0.
inline Value min(const Value& x, const Value& y) { return call(Op::min, {x, y}); }
/// The larger; NaN if either is NaN; -0 is below +0.
inline Value max(const Value& x, const Value& y) { return call(Op::max, {x, y}); }
/// min(max(x, low), high).
inline Value clamp(const Value& x, const Value& low, const Value& high) {
  return call(Op::clamp, {x, low, high});
}
/// x * y + z, rounded once.
inline Value fma(const Value& x, const Value& y, const Value& z) { return call(Op::fma, {x, y, z}); }
/// -x.
inline Value neg(const Value& x) { return -x; }
/// |x|.
inline Value abs(const Value& x) { return call(Op::abs, {x}); }
/// The square root.
inline Value sqrt(const Value& x) { return call(Op::sqrt, {x}); }
/// 1 / sqrt(x).
inline Value rsqrt(const Value& x) { return call(Op::rsqrt, {x}); }
/// The largest integer not above x.
inline Value floor(const Value& x) { return call(Op::floor, {x}); }
/// The nearest integer, halves to even.
inline Value round(const Value& x) { return call(Op::round, {x}); }
/// e to the x.
inline Value exp(const Value& x) { return call(Op::exp, {x}); }
/// The natural logarithm.
inline Value log(const Value& x) { return call(Op::log, {x}); }
/// The logarithms to the bases 2 and 10, which are exact at powers of those.
inline Value log2(const Value& x) { return call(Op::log2, {x}); }
inline Value log10(const Value& x) { return call(Op::log10, {x}); }
/// The error function.
inline Value erf(const Value& x) { return call(Op::erf, {x}); }
/// The hyperbolic tangent.
inline Value tanh(const Value& x) { return call(Op::tanh, {x}); }
/// 1 / (1 + exp(-x)).
inline Value sigmoid(const Value& x) { return call(Op::sigmoid, {x}); }
/// max(x, 0).
inline Value relu(const Value& x) { return call(Op::relu, {x}); }
/// x where x > 0, else x * slope.
inline Value leaky_relu(const Value& x, const Value& slope = 0.01F) {
  return call(Op::leaky_relu, {x, slope});
}
/// x * (1 + erf(x / sqrt(2))) / 2.
inline Value gelu(const Value& x) { return call(Op::gelu, {x}); }
/// The same, by oneDNN's name.
inline Value gelu_erf(const Value& x) { return gelu(x); }
/// x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2.
inline Value gelu_tanh(const Value& x) { return call(Op::gelu_tanh, {x}); }
/// x * sigmoid(x).
inline Value silu(const Value& x) { return call(Op::silu, {x}); }
/// clamp(x / 6 + 1 / 2, 0, 1).
inline Value hardsigmoid(const Value& x) { return call(Op::hardsigmoid, {x}); }
/// x * hardsigmoid(x).
inline Value hardswish(const Value& x) { return call(Op::hardswish, {x}); }
/// log(1 + exp(x)).
inline Value softplus(const Value& x) { return call(Op::softplus, {x}); }
/// x without its fraction.
inline Value trunc(const Value& x) { return call(Op::trunc, {x}); }
/// The smallest integer not below x.
inline Value ceil(const Value& x) { return call(Op::ceil, {x}); }
/// -1 below zero and 1 above; a zero or a NaN stays.
inline Value sign(const Value& x) { return call(Op::sign, {x}); }
/// Python's x // y. An integer divisor of 0 gives 0.
inline Value floor_div(const Value& x, const Value& y) { return call(Op::floor_div, {x, y}); }
/// Python's x % y, with the sign of y. An integer divisor of 0 gives 0.
inline Value mod(const Value& x, const Value& y) { return call(Op::mod, {x, y}); }
/// x to the y, with C's special values.
inline Value pow(const Value& x, const Value& y) { return call(Op::pow, {x, y}); }
/// The sine.
inline Value sin(const Value& x) { return call(Op::sin, {x}); }
/// The cosine.
inline Value cos(const Value& x) { return call(Op::cos, {x}); }
/// The tangent.
inline Value tan(const Value& x) { return call(Op::tan, {x}); }
/// The inverses of those three.
inline Value asin(const Value& x) { return call(Op::asin, {x}); }
inline Value acos(const Value& x) { return call(Op::acos, {x}); }
inline Value atan(const Value& x) { return call(Op::atan, {x}); }
/// The angle of the point (x, y), from -pi to pi.
inline Value atan2(const Value& y, const Value& x) { return call(Op::atan2, {y, x}); }
/// The hyperbolic sine and cosine.
inline Value sinh(const Value& x) { return call(Op::sinh, {x}); }
inline Value cosh(const Value& x) { return call(Op::cosh, {x}); }
/// The inverses of the hyperbolic functions.
inline Value asinh(const Value& x) { return call(Op::asinh, {x}); }
inline Value acosh(const Value& x) { return call(Op::acosh, {x}); }
inline Value atanh(const Value& x) { return call(Op::atanh, {x}); }
/// 1 - erf(x), accurate where that is small.
inline Value erfc(const Value& x) { return call(Op::erfc, {x}); }
/// 2 to the x.
inline Value exp2(const Value& x) { return call(Op::exp2, {x}); }
/// sqrt(x * x + y * y), whose squares neither overflow nor vanish.
inline Value hypot(const Value& x, const Value& y) { return call(Op::hypot, {x, y}); }
/// C's remainder, with the sign of x. An integer divisor of 0 gives 0.
inline Value fmod(const Value& x, const Value& y) { return call(Op::fmod, {x, y}); }
/// The magnitude of x with the sign of y.
inline Value copysign(const Value& x, const Value& y) { return call(Op::copysign, {x, y}); }
/// exp(x) - 1, accurate near 0.
inline Value expm1(const Value& x) { return call(Op::expm1, {x}); }
/// log(1 + x), accurate near 0.
inline Value log1p(const Value& x) { return call(Op::log1p, {x}); }
/// x where x > 0, else alpha * expm1(x).
inline Value elu(const Value& x, const Value& alpha = 1.0F) { return call(Op::elu, {x, alpha}); }
/// x * tanh(softplus(x)).
inline Value mish(const Value& x) { return call(Op::mish, {x}); }

/// Bitwise on integers, and logical on booleans.
inline Value bit_and(const Value& x, const Value& y) { return call(Op::bit_and, {x, y}); }
inline Value bit_or(const Value& x, const Value& y) { return call(Op::bit_or, {x, y}); }
inline Value bit_xor(const Value& x, const Value& y) { return call(Op::bit_xor, {x, y}); }
inline Value bit_not(const Value& x) { return call(Op::bit_not, {x}); }
/// Shifts of integers. A count outside the width gives 0, or -1 for a right shift of a negative value.
inline Value shift_left(const Value& x, const Value& count) { return call(Op::shift_left, {x, count}); }
inline Value shift_right(const Value& x, const Value& count) { return call(Op::shift_right, {x, count}); }
/// The same six, as C++ operators.
inline Value operator&(const Value& x, const Value& y) { return bit_and(x, y); }
inline Value operator|(const Value& x, const Value& y) { return bit_or(x, y); }
inline Value operator^(const Value& x, const Value& y) { return bit_xor(x, y); }
inline Value operator~(const Value& x) { return bit_not(x); }
inline Value operator<<(const Value& x, const Value& count) { return shift_left(x, count); }
inline Value operator>>(const Value& x, const Value& count) { return shift_right(x, count); }
inline Value& operator&=(Value& x, const Value& y) { return x = x & y; }
inline Value& operator|=(Value& x, const Value& y) { return x = x | y; }
inline Value& operator^=(Value& x, const Value& y) { return x = x ^ y; }
inline Value& operator<<=(Value& x, const Value& count) { return x = x << count; }
inline Value& operator>>=(Value& x, const Value& count) { return x = x >> count; }

/// The value that a store to `type` and a load would give.
ELTJIT_API Value cast(const Value& x, DType type);

/// Reductions over axes of the iteration space, such as `{-1}` or `{0, 2, 3}`; negative ones count from the
/// end. The result is constant along them. Integers add up in s64.
ELTJIT_API Value reduce_sum(const Value& x, const detail::AxisList& axes);
ELTJIT_API Value reduce_max(const Value& x, const detail::AxisList& axes);
ELTJIT_API Value reduce_min(const Value& x, const detail::AxisList& axes);
ELTJIT_API Value mean(const Value& x, const detail::AxisList& axes);
ELTJIT_API Value reduce_prod(const Value& x, const detail::AxisList& axes);
/// Booleans: whether any point is not zero, and whether all are.
ELTJIT_API Value reduce_any(const Value& x, const detail::AxisList& axes);
ELTJIT_API Value reduce_all(const Value& x, const detail::AxisList& axes);
/// The mean squared deviation from the mean. It is accurate far from zero, and exactly 0 for equal elements.
ELTJIT_API Value variance(const Value& x, const detail::AxisList& axes);
/// The s64 row-major position within those axes: of the first NaN, or else the first extreme; -1 for nothing.
ELTJIT_API Value argmax(const Value& x, const detail::AxisList& axes);
ELTJIT_API Value argmin(const Value& x, const detail::AxisList& axes);
/// The sum of the points up to and including each one, along one axis.
ELTJIT_API Value cumsum(const Value& x, const detail::AxisList& axis);
/// exp(x) over its sum, without overflow.
ELTJIT_API Value softmax(const Value& x, const detail::AxisList& axes);
/// The logarithm of `softmax`, without its underflow.
ELTJIT_API Value log_softmax(const Value& x, const detail::AxisList& axes);
/// The logarithm of the sum of exp(x), without overflow. It is constant along the axes.
ELTJIT_API Value logsumexp(const Value& x, const detail::AxisList& axes);
/// (x - mean) / sqrt(variance + epsilon). A gain and a bias are ordinary operators.
ELTJIT_API Value layer_norm(const Value& x, const detail::AxisList& axes, const Value& epsilon);
/// x / sqrt(mean(x * x) + epsilon).
ELTJIT_API Value rms_norm(const Value& x, const detail::AxisList& axes, const Value& epsilon);

}  // namespace eltjit

// Elementwise expressions and their gradients.
#pragma once

#include <eltjit/desc.hpp>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

namespace eltjit {

namespace detail {
struct Graph;
struct ProgramAccess;
}  // namespace detail

/// The operators. docs/operators.md gives each one's meaning, error bound and derivative.
enum class Op : std::uint8_t {
  // clang-format off
  add, sub, mul, div, min, max, tanh,
  neg, abs, sqrt, rsqrt, fma, clamp,
  eq, ne, lt, le, gt, ge, select,
  floor, round, exp, log, erf, sigmoid,
  relu, leaky_relu, gelu, gelu_tanh, silu, hardswish, hardsigmoid, softplus,
  gelu_erf = gelu,
  // clang-format on
};

/// One f32 for each point of a program's iteration space, or a constant.
class Value {
 public:
  /// A constant, usable in any program.
  Value(float constant = 0.0F) noexcept : constant_(constant) {}

 private:
  friend struct detail::ProgramAccess;

  std::shared_ptr<detail::Graph> graph_;  // Null in a constant.
  std::int32_t node_ = -1;
  float constant_;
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
  /// Adds an output that spans the whole iteration space.
  void output(const Desc& desc, const Value& value);
  /// Adds an output that sums `value` over every axis on which `desc` has extent 1.
  void sum(const Desc& desc, const Value& value);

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

/// Any operator, chosen at run time. The functions below are shorthands for it.
ELTJIT_API Value call(Op op, std::span<const Value> operands);
/// The same, from braces.
inline Value call(Op op, std::initializer_list<Value> operands) {
  return call(op, std::span<const Value>(operands.begin(), operands.size()));
}

/// Arithmetic, each operation rounded to f32.
inline Value operator+(const Value& x, const Value& y) { return call(Op::add, {x, y}); }
inline Value operator-(const Value& x, const Value& y) { return call(Op::sub, {x, y}); }
inline Value operator*(const Value& x, const Value& y) { return call(Op::mul, {x, y}); }
inline Value operator/(const Value& x, const Value& y) { return call(Op::div, {x, y}); }
inline Value operator-(const Value& x) { return call(Op::neg, {x}); }
inline Value& operator+=(Value& x, const Value& y) { return x = x + y; }
inline Value& operator-=(Value& x, const Value& y) { return x = x - y; }
inline Value& operator*=(Value& x, const Value& y) { return x = x * y; }
inline Value& operator/=(Value& x, const Value& y) { return x = x / y; }

/// Comparisons give 1 or 0. With a NaN, only `!=` holds.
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

}  // namespace eltjit

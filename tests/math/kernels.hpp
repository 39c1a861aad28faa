// What the tests of the operators share.
#pragma once

#include <eltjit/eltjit.hpp>

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <limits>
#include <vector>

namespace eltjit::test {

using Expression = std::function<Value(const Value& x, const Value& y)>;

template <class Real>
inline constexpr DType real_type = sizeof(Real) == 4 ? DType::f32 : DType::f64;

// Of two inputs and one output. Fails the test unless `options.backend` runs it.
Kernel kernel_of(const Expression& expression, DType type, std::size_t count, const Options& options);

// `op` of x, and of y if it takes two operands.
Expression applying(Op op);

// The results of `expression` on pairs of `x` and `y`.
template <class Real>
std::vector<Real> evaluate(const Expression& expression, const std::vector<Real>& x,
                           const std::vector<Real>& y, const Options& options) {
  std::vector<Real> z(x.size());
  kernel_of(expression, real_type<Real>, x.size(), options).run(x.data(), y.data(), z.data());
  return z;
}

// A second operand is 1.
template <class Real>
std::vector<Real> evaluate(Op op, const std::vector<Real>& x, const Options& options) {
  return evaluate(applying(op), x, std::vector<Real>(x.size(), 1), options);
}

// Every accuracy on every backend that generates code.
std::vector<Options> generated_options();
std::string title(Op op, const Options& options);

// The same bits, or NaN twice.
inline bool identical(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

// Zeros, infinities, NaNs, the ends of the subnormals and of the normals, and a few plain numbers.
template <class Real = float>
std::vector<Real> edge_values() {
  using Limits = std::numeric_limits<Real>;
  std::vector<Real> values;
  for (const Real magnitude : std::initializer_list<Real>{
           0, Limits::denorm_min(), Limits::min() - Limits::denorm_min(), Limits::min(), 0.01F, 0.5, 1, 2.5,
           8, 2 / Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {magnitude, -magnitude});
  }
  return values;
}

// For typed tests.
using Reals = testing::Types<float, double>;

}  // namespace eltjit::test

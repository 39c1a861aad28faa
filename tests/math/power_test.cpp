// pow's special values and signs, and its shorter forms for constant exponents.
#include "core/operators.hpp"
#include "tests/math/kernels.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/emulator.hpp"
#include "tools/accuracy/measure.hpp"

namespace eltjit::test {
namespace {

using accuracy::Finer;

template <class Real>
class Power : public testing::Test {};
TYPED_TEST_SUITE(Power, Reals, );

// With the largest odd number, the largest fraction, and the neighbours of 1.
template <class Real>
std::vector<Real> operands() {
  const Real epsilon = std::numeric_limits<Real>::epsilon();
  std::vector<Real> values = edge_values<Real>();
  for (const Real size : std::initializer_list<Real>{2, 3, 4, 5, 6, 1e-20, 1e20, 2 / epsilon - 1, 2 / epsilon,
                                                     (2 / epsilon - 1) / 2, 1 + epsilon, 1 - epsilon / 2}) {
    values.insert(values.end(), {size, -size});
  }
  return values;
}

// Where an operand is 0, 1, infinite or NaN, C leaves no room for error.
template <class Real>
void expect_power(Backend backend, Real result, Real x, Real y) {
  if (is_misemulated(Op::pow, real_type<Real>, {backend}, x)) return;
  const bool is_special = x == 0 || y == 0 || std::abs(x) == 1 || !std::isfinite(x) || !std::isfinite(y);
  const double limit = core::bounds_of(Op::pow, real_type<Real>, Accuracy::accurate).at(0).limit;
  EXPECT_LE(accuracy::error_of(result, std::pow(Finer<Real>{x}, Finer<Real>{y})), is_special ? 0 : limit)
      << x << " ^ " << y << " is " << result;
}

TYPED_TEST(Power, OfEveryPairOfEdges) {
  const std::vector<TypeParam> x = operands<TypeParam>();
  for (const Backend backend : generated_backends()) {
    for (const TypeParam y : x) {
      const auto z = evaluate(applying(Op::pow), x, std::vector(x.size(), y), {backend});
      for (std::size_t i = 0; i < x.size(); ++i) expect_power(backend, z[i], x[i], y);
    }
  }
}

TYPED_TEST(Power, WithConstantExponents) {
  std::vector<TypeParam> x = operands<TypeParam>();
  for (int step = -3000; step <= 3000; ++step) x.push_back(std::sinh(static_cast<TypeParam>(step) / 37));
  for (const Backend backend : generated_backends()) {
    for (const TypeParam y : operands<TypeParam>()) {
      const auto z = evaluate([&](const Value& base, const Value&) { return pow(base, y); }, x, x, {backend});
      for (std::size_t i = 0; i < x.size(); ++i) expect_power(backend, z[i], x[i], y);
    }
  }
}

TYPED_TEST(Power, SmallWholePowersOfSmallWholeNumbersAreExact) {
  std::vector<TypeParam> x;
  std::vector<TypeParam> y;
  std::vector<TypeParam> expected;
  for (int base = -10; base <= 10; ++base) {
    for (int exponent = 0, product = 1; exponent <= 4; ++exponent, product *= base) {
      x.push_back(base);
      y.push_back(exponent);
      expected.push_back(product);
    }
  }
  for (const Backend backend : generated_backends()) {
    EXPECT_EQ(evaluate(applying(Op::pow), x, y, {backend}), expected);
  }
}

}  // namespace
}  // namespace eltjit::test

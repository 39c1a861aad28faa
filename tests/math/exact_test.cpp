// The exact operators, and the shorter forms that they take beside constants, against the scalar backend.
#include "tests/math/kernels.hpp"
#include "tests/support/backends.hpp"

#include <gtest/gtest.h>

namespace eltjit::test {
namespace {

// On every pair of edge values.
void expect_scalar_bits(const Expression& expression) {
  std::vector<float> x;
  std::vector<float> y;
  const std::vector<float> edges = edge_values();
  for (const float edge : edges) {
    x.insert(x.end(), edges.size(), edge);
    y.insert(y.end(), edges.begin(), edges.end());
  }
  const std::vector<float> expected = evaluate(expression, x, y, {Backend::scalar});
  for (const Backend backend : generated_backends()) {
    const std::vector<float> actual = evaluate(expression, x, y, {backend});
    for (std::size_t i = 0; i < x.size(); ++i) {
      ASSERT_PRED2(identical, actual[i], expected[i]) << "x = " << x[i] << ", y = " << y[i];
    }
  }
}

constexpr std::array comparisons{Op::eq, Op::ne, Op::lt, Op::le, Op::gt, Op::ge};

TEST(Exact, OfTwoTensors) {
  for (const Op op : {Op::add, Op::sub, Op::mul, Op::div, Op::min, Op::max, Op::leaky_relu}) {
    SCOPED_TRACE(static_cast<int>(op));
    expect_scalar_bits([&](const Value& x, const Value& y) { return call(op, {x, y}); });
  }
  expect_scalar_bits([](const Value& x, const Value& y) { return fma(x, y, -(x * y)); });
  expect_scalar_bits([](const Value& x, const Value& y) { return clamp(x, -y, y); });
}

TEST(Exact, BesideEachKindOfConstant) {
  for (const Op op : {Op::div, Op::min, Op::max, Op::leaky_relu}) {
    for (const float constant : edge_values()) {
      SCOPED_TRACE(testing::Message() << "operator " << static_cast<int>(op) << ", constant " << constant);
      expect_scalar_bits([&](const Value& x, const Value&) { return call(op, {x, constant}); });
      expect_scalar_bits([&](const Value& x, const Value&) { return call(op, {constant, x}); });
    }
  }
}

TEST(Exact, ComparisonsAloneAndAsConditions) {
  for (const Op op : comparisons) {
    SCOPED_TRACE(static_cast<int>(op));
    expect_scalar_bits([&](const Value& x, const Value& y) { return call(op, {x, y}); });
    expect_scalar_bits([&](const Value& x, const Value& y) { return select(call(op, {x, y}), x, y); });
  }
}

TEST(Exact, SelectBesideZeros) {
  expect_scalar_bits([](const Value& x, const Value& y) { return select(x, y, 7.0F); });
  for (const float zero : {0.0F, -0.0F}) {
    expect_scalar_bits([&](const Value& x, const Value& y) { return select(x, y, zero); });
    expect_scalar_bits([&](const Value& x, const Value& y) { return select(x < y, zero, y); });
  }
}

// Each of these conditions is a mask and a value too, but only one that keeps 1 is a comparison's result.
TEST(Exact, SelectOnASelect) {
  for (const float kept : {1.0F, -0.0F, 2.0F}) {
    expect_scalar_bits(
        [&](const Value& x, const Value& y) { return select(select(x < y, kept, 0.0F), x, y); });
  }
  expect_scalar_bits([](const Value& x, const Value& y) { return select(select(x < y, y, 0.0F), x, y); });
}

}  // namespace
}  // namespace eltjit::test

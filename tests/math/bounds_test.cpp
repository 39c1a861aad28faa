// A sample of what eltjit-accuracy measures in full.
#include "tests/math/kernels.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/tensor.hpp"
#include "tools/accuracy/measure.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace eltjit::test {
namespace {

using accuracy::Bound;
using accuracy::bounds;
using accuracy::infinity;

// Odd, so that the low bits vary too.
std::uint32_t stride() { return (std::int64_t{1} << 32) / scaled(500'000) | 1; }

std::string title(const Bound& bound) {
  return bound.name() + (bound.accuracy == Accuracy::fast ? ", fast" : "");
}

// The edge values, and the floats around each place where a function changes its formula, saturates,
// overflows or underflows.
std::vector<float> hard_inputs(const Bound& bound) {
  std::vector<float> inputs = edge_values();
  for (const float place :
       {1e-8F,     0.34657359F, 0.70710678F, 1.0F,       1.41421356F, 3.0F,  3.9192059F, 4.0F,
        6.0F,      8.51089F,    9.010913F,   10.0F,      10.9F,       14.5F, 17.32868F,  20.0F,
        87.33654F, 88.72284F,   100.0F,      103.97208F, 110.0F,      1e5F,  0x1p23F,    0x1p59F}) {
    for (int step = -4; step <= 4; ++step) {
      const auto near = std::bit_cast<float>(std::bit_cast<std::int32_t>(place) + step);
      inputs.insert(inputs.end(), {near, -near});
    }
  }
  std::erase_if(inputs, [&](float x) { return x < bound.low || x > bound.high; });
  return inputs;
}

TEST(Bounds, HoldOnASample) {
  for (const Backend backend : generated_backends()) {
    for (const Bound& bound : bounds()) {
      const accuracy::Measurement found = accuracy::measure(bound, backend, stride());
      EXPECT_EQ(found.backend, backend);
      EXPECT_LE(found.worst, bound.limit) << title(bound) << " at " << found.at;
    }
  }
}

TEST(Bounds, HoldOnHardInputs) {
  for (const Backend backend : generated_backends()) {
    for (const Bound& bound : bounds()) {
      const std::vector<float> x = hard_inputs(bound);
      const std::vector<float> y = evaluate(bound.op, x, {backend, bound.accuracy});
      for (std::size_t i = 0; i < x.size(); ++i) {
        EXPECT_LE(accuracy::error_of(bound, y[i], bound.truth(x[i])), bound.limit)
            << title(bound) << " of " << x[i] << " is " << y[i];
      }
    }
  }
}

TEST(Bounds, ZerosInfinitiesAndExtremesAreExact) {
  struct Row {
    Op op;
    std::vector<float> expected;
  };
  const float huge = std::numeric_limits<float>::max();
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const std::vector<float> x{-infinity, -huge, -0.0F, 0, infinity, nan};
  const std::vector<float> gated{-0.0F, -0.0F, -0.0F, 0, infinity, nan};
  const float ln2 = 0.693147181F;
  const std::vector<Row> rows{{Op::rsqrt, {nan, nan, -infinity, infinity, 0, nan}},
                              {Op::exp, {0, 0, 1, 1, infinity, nan}},
                              {Op::log, {nan, nan, -infinity, -infinity, infinity, nan}},
                              {Op::erf, {-1, -1, -0.0F, 0, 1, nan}},
                              {Op::tanh, {-1, -1, -0.0F, 0, 1, nan}},
                              {Op::sigmoid, {0, 0, 0.5F, 0.5F, 1, nan}},
                              {Op::hardsigmoid, {0, 0, 0.5F, 0.5F, 1, nan}},
                              {Op::softplus, {0, 0, ln2, ln2, infinity, nan}},
                              {Op::silu, gated},
                              {Op::hardswish, gated},
                              {Op::gelu, gated},
                              {Op::gelu_tanh, gated}};
  for (const Backend backend : generated_backends()) {
    for (const Accuracy accuracy : {Accuracy::accurate, Accuracy::fast}) {
      for (const auto& [op, expected] : rows) {
        SCOPED_TRACE(static_cast<int>(op));
        const std::vector<float> y = evaluate(op, x, {backend, accuracy});
        for (std::size_t i = 0; i < x.size(); ++i) EXPECT_PRED2(same, y[i], expected[i]) << x[i];
      }
      for (const Op op : {Op::silu, Op::hardswish, Op::gelu, Op::gelu_tanh, Op::softplus}) {
        const std::vector<float> large{20, 100, 1e20F, huge};
        EXPECT_EQ(evaluate(op, large, {backend, accuracy}), large) << static_cast<int>(op);
      }
      EXPECT_EQ(evaluate(Op::log, {1}, {backend, accuracy})[0], 0);
      EXPECT_EQ(evaluate(Op::tanh, {1e-8F}, {backend, accuracy})[0], 1e-8F);
    }
  }
}

TEST(Bounds, Avx2AndAvx512GiveTheSameBits) {
  const std::vector<Backend> backends = generated_backends();
  if (std::count(backends.begin(), backends.end(), Backend::avx512) == 0) GTEST_SKIP() << "no AVX-512 here";
  for (const Bound& bound : bounds()) {
    std::vector<float> x = hard_inputs(bound);
    for (int step = -2000; step <= 2000; ++step) x.push_back(std::sinh(static_cast<float>(step) / 370));
    const std::vector<float> narrow = evaluate(bound.op, x, {Backend::avx2, bound.accuracy});
    const std::vector<float> wide = evaluate(bound.op, x, {Backend::avx512, bound.accuracy});
    for (std::size_t i = 0; i < x.size(); ++i) {
      ASSERT_PRED2(same, narrow[i], wide[i]) << title(bound) << " of " << x[i];
    }
  }
}

TEST(Measure, CountsUlpsAndRefusesTheWrongKindOfResult) {
  const Bound bound{Op::exp, 1};
  EXPECT_EQ(accuracy::error_of(bound, 1 + 0x1p-22F, 1), 2);
  EXPECT_EQ(accuracy::error_of(bound, 1, 1 - 0x3p-26), 0.75);
  EXPECT_EQ(accuracy::error_of(bound, 1, 1 - 0x1p-26), 0);
  EXPECT_EQ(accuracy::error_of(bound, 0, 0x1p-147), 4);
  EXPECT_EQ(accuracy::error_of(bound, infinity, 1e300), 0);
  EXPECT_EQ(accuracy::error_of(bound, 0, -0.0), infinity);
  EXPECT_EQ(accuracy::error_of(bound, std::numeric_limits<float>::max(), 1e300), infinity);
  EXPECT_EQ(accuracy::error_of(bound, std::nanf(""), 1), infinity);
  EXPECT_EQ(accuracy::error_of(bound, 1, std::nan("")), infinity);
}

// 1 / sqrt(x) is rounded twice. That is harmless at 1, and gives 1 for the next float too.
TEST(Measure, ReachesTheLastInputOfARange) {
  const Bound root{Op::rsqrt, 1, 1, 1 + 0x1p-23F};
  const accuracy::Measurement found = accuracy::measure(root, Backend::scalar, 1);
  EXPECT_EQ(found.inputs, 2U);
  EXPECT_NEAR(found.worst, 1, 1e-6);
  EXPECT_EQ(found.at, root.high);
}

}  // namespace
}  // namespace eltjit::test

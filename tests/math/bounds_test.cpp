// A sample of what eltjit-accuracy measures in full, and the inputs that a sample would miss.
#include "tests/math/kernels.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/emulator.hpp"
#include "tools/accuracy/measure.hpp"

#include <algorithm>
#include <numbers>

namespace eltjit::test {
namespace {

using accuracy::Claim;
using accuracy::claims;
using accuracy::error_of;
using Unit = core::ErrorBound::Unit;

constexpr float infinity = std::numeric_limits<float>::infinity();

template <class Real>
class Readable : public testing::Test {};
TYPED_TEST_SUITE(Readable, Reals, );

// Where a function changes its formula, saturates, overflows or underflows.
template <class Real>
std::vector<Real> borders() {
  std::vector<Real> places{1e-8, 0.34657359, 0.70710678, 1, 1.41421356, 1.57079632679489662, 3, 6, 20, 1e5};
  if constexpr (sizeof(Real) == 4) {
    places.insert(places.end(), {3.9192059, 4,          8.51089,   9.010913,  9.3,      10,       10.76,
                                 13.146246, 13.16,      14.365,    17.32868,  87.33654, 88.72284, 91.85678,
                                 100,       103.625504, 103.97208, 108.47753, 0x1p18,   0x1p23,   0x1p41,
                                 0x1p59,    0x1p64,     0x1p87,    0x1p110});
    places.push_back(16367173 * 0x1p72);  // The nearest to a multiple of pi / 2.
  } else {
    places.insert(places.end(),
                  {8, 21.544, 38.576, 40, 708.3964185322641, 709.782712893384, 744.7866455116613,
                   745.1332191019411, 751.025, 0x1p40, 0x1p52, 0x1p92, 0x1p976});
    places.push_back(6381956970095103 * 0x1p797);
  }
  return places;
}

// The edge values, and the numbers around the borders and around some multiples of pi / 2.
template <class Real>
std::vector<Real> hard_inputs(const core::ErrorBound& bound) {
  std::vector<Real> places = borders<Real>();
  for (std::int64_t k = 2; k < std::int64_t{1} << 50; k += k * 7 / 10) {
    places.push_back(static_cast<Real>(k * std::numbers::pi_v<long double> / 2));
  }
  std::vector<Real> inputs = edge_values<Real>();
  for (const Real place : places) {
    for (const Real toward : {Real{0}, Real{infinity}}) {
      Real near = place;
      for (int step = 0; step < 4; ++step, near = std::nextafter(near, toward)) {
        inputs.insert(inputs.end(), {near, -near});
      }
    }
  }
  std::erase_if(inputs, [&](Real x) { return x < bound.low || x > bound.high; });
  return inputs;
}

TYPED_TEST(Readable, HoldOnASampleWithTheSameBitsOnBothIsas) {
  // The stride is odd, so that the low bits vary too.
  const accuracy::Effort effort{static_cast<std::uint32_t>((std::int64_t{1} << 32) / scaled(300'000) | 1),
                                scaled(40'000)};
  for (const Claim& claim : claims()) {
    if (claim.bound.type != real_type<TypeParam>) continue;
    for (const accuracy::Measurement& found : accuracy::measure(claim, generated_backends(), effort)) {
      SCOPED_TRACE(title(claim.op, {found.backend, found.accuracy}));
      EXPECT_TRUE(found.isas_agree);
      if (has_coarse_truth(claim.op, claim.bound.type)) continue;
      EXPECT_LE(found.worst, claim.bound.limit) << "at " << found.x << ", " << found.y;
    }
  }
}

TYPED_TEST(Readable, HoldOnHardInputs) {
  using Real = TypeParam;
  for (const Claim& claim : claims()) {
    if (claim.bound.type != real_type<Real> || has_coarse_truth(claim.op, real_type<Real>)) continue;
    const std::vector<Real> x = hard_inputs<Real>(claim.bound);
    for (const Options& options : generated_options()) {
      if (std::ranges::count(claim.accuracies, options.accuracy) == 0 || claim.op == Op::pow) continue;
      const std::vector<Real> y = evaluate(claim.op, x, options);
      for (std::size_t i = 0; i < x.size(); ++i) {
        if (is_misemulated(claim.op, real_type<Real>, options, x[i])) continue;
        const auto truth = accuracy::truth_of(claim, x[i], Real{1});
        EXPECT_LE(error_of(y[i], truth, claim.bound.unit, options.accuracy), claim.bound.limit)
            << title(claim.op, options) << " of " << x[i] << " is " << y[i];
      }
    }
  }
}

TYPED_TEST(Readable, ZerosInfinitiesAndExtremesAreExact) {
  using Real = TypeParam;
  using Values = std::vector<Real>;
  const Real huge = std::numeric_limits<Real>::max();
  const Real nan = std::numeric_limits<Real>::quiet_NaN();
  const Real ln2 = std::numbers::ln2_v<Real>;
  const Values x{-infinity, -0.0, 0, infinity, nan};
  const Values gated{-0.0, -0.0, 0, infinity, nan};
  const std::vector<std::pair<Op, Values>> rows{{Op::rsqrt, {nan, -infinity, infinity, 0, nan}},
                                                {Op::exp, {0, 1, 1, infinity, nan}},
                                                {Op::expm1, {-1, -0.0, 0, infinity, nan}},
                                                {Op::elu, {-1, -0.0, 0, infinity, nan}},
                                                {Op::log, {nan, -infinity, -infinity, infinity, nan}},
                                                {Op::log2, {nan, -infinity, -infinity, infinity, nan}},
                                                {Op::log10, {nan, -infinity, -infinity, infinity, nan}},
                                                {Op::log1p, {nan, -0.0, 0, infinity, nan}},
                                                {Op::sin, {nan, -0.0, 0, nan, nan}},
                                                {Op::cos, {nan, 1, 1, nan, nan}},
                                                {Op::erf, {-1, -0.0, 0, 1, nan}},
                                                {Op::tanh, {-1, -0.0, 0, 1, nan}},
                                                {Op::sigmoid, {0, 0.5, 0.5, 1, nan}},
                                                {Op::hardsigmoid, {0, 0.5, 0.5, 1, nan}},
                                                {Op::softplus, {0, ln2, ln2, infinity, nan}},
                                                {Op::silu, gated},
                                                {Op::mish, gated},
                                                {Op::hardswish, gated},
                                                {Op::gelu, gated},
                                                {Op::gelu_tanh, gated}};
  for (const Options& options : generated_options()) {
    const auto expect = [&](Op op, const Values& inputs, const Values& expected) {
      const Values y = evaluate(op, inputs, options);
      for (std::size_t i = 0; i < y.size(); ++i) {
        EXPECT_PRED2(identical, y[i], expected[i]) << title(op, options) << " of " << inputs[i];
      }
    };
    for (const auto& [op, expected] : rows) {
      expect(op, x, expected);
      if (op != Op::sin && op != Op::cos) expect(op, {-huge}, expected);
    }
    for (const Op op : {Op::silu, Op::mish, Op::hardswish, Op::gelu, Op::gelu_tanh, Op::softplus, Op::elu}) {
      const Values large{sizeof(Real) == 4 ? 20 : 40, 100, 1e20, huge};
      expect(op, large, large);
    }
    for (const Op op : {Op::tanh, Op::sin, Op::expm1, Op::log1p}) {
      const Real small = sizeof(Real) == 4 ? 1e-8 : 1e-17;
      const Values tiny{small, -small, std::numeric_limits<Real>::min()};
      expect(op, tiny, tiny);
    }
    expect(Op::log, {1}, {0});
    expect(Op::log1p, {-1}, {-infinity});
  }
}

TYPED_TEST(Readable, LogarithmsAreExactAtPowersOfTheirBase) {
  using Real = TypeParam;
  using Limits = std::numeric_limits<Real>;
  for (const auto& [op, base, first, end] :
       {std::tuple(Op::log2, 2.0L, Limits::min_exponent - 1, Limits::max_exponent),
        std::tuple(Op::log10, 10.0L, Limits::min_exponent10, Limits::max_exponent10 + 1)}) {
    if (has_coarse_truth(op, real_type<Real>)) continue;
    std::vector<Real> powers;
    std::vector<Real> exponents;
    for (int exponent = first; exponent < end; ++exponent) {
      powers.push_back(static_cast<Real>(std::pow(base, exponent)));
      exponents.push_back(static_cast<Real>(exponent));
    }
    for (const Options& options : generated_options()) EXPECT_EQ(evaluate(op, powers, options), exponents);
  }
}

// A vector with a large argument in it takes another path.
TYPED_TEST(Readable, SinAndCosDoNotDependOnTheirNeighbours) {
  using Real = TypeParam;
  std::vector<Real> calm(1024);
  for (std::size_t i = 0; i < calm.size(); ++i) calm[i] = std::sinh(static_cast<Real>(i) / 37 - 14);
  std::vector<Real> mixed = calm;
  for (std::size_t i = 0; i < mixed.size(); i += 3) mixed[i] = 1e30;
  for (const Options& options : generated_options()) {
    for (const Op op : {Op::sin, Op::cos}) {
      const std::vector<Real> alone = evaluate(op, calm, options);
      const std::vector<Real> beside = evaluate(op, mixed, options);
      const Real large = evaluate(op, std::vector<Real>{1e30}, options)[0];
      for (std::size_t i = 0; i < calm.size(); ++i) ASSERT_EQ(beside[i], i % 3 == 0 ? large : alone[i]) << i;
    }
  }
}

TEST(Measure, CountsUlpsAndRefusesTheWrongKindOfResult) {
  EXPECT_EQ(error_of(1 + 0x1p-22F, 1), 2);
  EXPECT_EQ(error_of(1.0F, 1 - 0x3p-26), 0.75);
  EXPECT_EQ(error_of(1.0F, 1 - 0x1p-26), 0);
  EXPECT_EQ(error_of(1.0, 1 - 0x3p-55L), 0.75);
  EXPECT_EQ(error_of(0.0, 0x1p-1072L), 4);
  EXPECT_EQ(error_of(0.0F, 0x1p-147), 4);
  EXPECT_EQ(error_of(0.0F, 0x1p-147, Unit::ulp, Accuracy::native), 0);
  EXPECT_EQ(error_of(0.0F, 0x1p-126, Unit::ulp, Accuracy::native), 0x1p23);
  EXPECT_EQ(error_of(1.0F, 1.25, Unit::absolute), 0.25);
  EXPECT_EQ(error_of(infinity, 1e300), 0);
  EXPECT_EQ(error_of(0.0F, -0.0), infinity);
  EXPECT_EQ(error_of(std::numeric_limits<float>::max(), 1e300), infinity);
  EXPECT_EQ(error_of(std::nanf(""), 1), infinity);
  EXPECT_EQ(error_of(1.0F, std::nan("")), infinity);
}

// The scalar backend rounds 1 / sqrt(x) twice. That is harmless at 1, and gives 1 for the next float too.
TEST(Measure, ReachesTheLastInputOfARange) {
  const Claim root{Op::rsqrt, {1, 1, 1 + 0x1p-23}, {Accuracy::accurate}};
  const accuracy::Measurement found = accuracy::measure(root, std::array{Backend::scalar}, {}).at(0);
  EXPECT_EQ(found.inputs, 2);
  EXPECT_NEAR(found.worst, 1, 1e-6);
  EXPECT_EQ(found.x, root.bound.high);
}

}  // namespace
}  // namespace eltjit::test

// The verify mode is quiet about right kernels and reports wrong ones.
#include "dispatch/verify.hpp"

#include "core/float_mode.hpp"
#include "core/operators.hpp"
#include "ref/elements.hpp"
#include "ref/range.hpp"
#include "tests/dispatch/helpers.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/tensor.hpp"

#include <pmmintrin.h>

#include <cmath>
#include <functional>
#include <limits>
#include <random>

namespace eltjit::test {
namespace {

using Formula = std::function<Value(const Value&)>;

Program program_of(const Formula& formula, const Desc& x, const Desc& z) {
  Program program;
  program.sum(z, formula(program.input(x)));
  return program;
}

void verify(const detail::KernelState& state, const Tensor& x, const Tensor& z) {
  dispatch::run_and_verify(state, std::array{x.data(), z.data()}.data(), nullptr);
}

void expect_quiet(const Formula& formula, const Tensor& x, const Tensor& z) {
  for (const Backend backend : backends()) {
    for (const Accuracy accuracy : {Accuracy::accurate, Accuracy::fast, Accuracy::native}) {
      const Kernel kernel = compile(program_of(formula, x.desc(), z.desc()), {backend, accuracy});
      EXPECT_TRUE(([&] {
        try {
          verify(detail::KernelAccess::state(kernel), x, z);
          return testing::AssertionSuccess();
        } catch (const Error& error) {
          return testing::AssertionFailure() << error.what();
        }
      }()));
    }
  }
}

// Passes off one formula's kernel as another's.
testing::AssertionResult reports(const Formula& claimed, const Formula& run, const Desc& z,
                                 const std::string& part,
                                 const Tensor& x = Tensor(floats({2, 3}), counting(6))) {
  detail::KernelState state(core::resolve(program_of(claimed, x.desc(), z), {}));
  state.fallback = ref::make_scalar(core::resolve(program_of(run, x.desc(), z), {}));
  return fails([&] { verify(state, x, Tensor(z)); }, part, Error::Code::internal);
}

constexpr float infinity = std::numeric_limits<float>::infinity();

bool takes_floats(const core::Operator& op) {
  return op.typing != core::Typing::logical && op.typing != core::Typing::shift;
}

void expect_every_operator_quiet() {
  Values values = random_values(300, 1, -20, 20);
  values.insert(values.end(), {0.0F, -0.0F, infinity, -infinity, std::nanf(""), 88.72283F, -87.4F, -88, -100,
                               -11.11F, -720});
  for (int exponent = -149; exponent < 127; exponent += 2) {
    values.insert(values.end(), {std::ldexp(1.3F, exponent), std::ldexp(-1.3F, exponent)});
  }
  for (const auto& [from, to] :
       {std::pair(DType::f32, DType::f32), {DType::f32, DType::bf16}, {DType::f64, DType::f64}}) {
    const Tensor x(Desc(from, {std::ssize(values)}), values);
    for (const core::Operator& op : core::operators()) {
      if (!takes_floats(op)) continue;
      expect_quiet([&](const Value& v) { return call(op.op, std::vector(op.arity(), v)); }, x,
                   Tensor(x.desc().with_type(to)));
    }
  }
}

TEST(Verify, AcceptsEveryOperatorOverTheWholeRange) { expect_every_operator_quiet(); }

TEST(Verify, AcceptsFlushedSubnormals) {
  const Tensor tiny(floats({2, 40}), {1e-40F, -3e-39F, 2e-38F, -1.9e-38F});
  const core::FloatMode mode;
  for (const unsigned flags :
       {_MM_FLUSH_ZERO_ON, _MM_DENORMALS_ZERO_ON, _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON}) {
    _mm_setcsr(_MM_MASK_MASK | flags);
    expect_quiet([](const Value& v) { return v; }, tiny, Tensor(floats({2, 1})));
    expect_quiet([](const Value& v) { return 1 / (v * 0.5F) + floor(v) + log(abs(v)); }, tiny,
                 Tensor(tiny.desc()));
    expect_quiet([](const Value& v) { return silu(v - 88) * 1e30F; }, tiny, Tensor(tiny.desc()));
  }
  expect_every_operator_quiet();
  EXPECT_TRUE(reports([](const Value& v) { return v; }, [](const Value& v) { return v * 1.0000001F; },
                      floats({2, 3}), "[0, 1]"));
}

TEST(Verify, AcceptsEitherSideOfAStepAndAPermittedOverflow) {
  const Tensor edge(floats({3}), {8.3178711F, 9.01F, 8.66F});
  expect_quiet([](const Value& v) { return tanh(v) == 1; }, edge, Tensor(edge.desc()));
  for (const std::int64_t length : {4, 64}) {
    const Tensor huge(floats({length}), {3e38F, 3e38F, -3e38F, -3e38F});
    expect_quiet([](const Value& v) { return v; }, huge, Tensor(floats({})));
  }
}

TEST(Verify, TakesTimeInProportionToTheProgram) {
  const auto long_sum = [](float last) {
    return [last](const Value& v) {
      Value total = tanh(v);
      for (int i = 0; i < 2100; ++i) total += 1.0F;
      return total + last;
    };
  };
  const Tensor x(floats({9}), random_values(9, 1));
  expect_quiet(long_sum(0), x, Tensor(x.desc()));
  EXPECT_TRUE(reports(long_sum(0), long_sum(0.01F), floats({2, 3}), "[0, 0]"));
}

TEST(Verify, AcceptsReductionsAndCatchesASlightlyWrongOne) {
  const Tensor x(floats({5, 67}), random_values(333, 1));
  for (const Formula& formula :
       {Formula([](const Value& v) { return softmax(v, {1}); }),
        Formula([](const Value& v) { return layer_norm(v, {1}, 1e-5); }),
        Formula([](const Value& v) { return log_softmax(rms_norm(v, {0}, 1e-5), {1}); })}) {
    expect_quiet(formula, x, Tensor(x.desc()));
    EXPECT_TRUE(reports(
        formula, [&](const Value& v) { return formula(v) * 1.001F; }, x.desc(), "at [0, ", x));
  }
}

TEST(Verify, ATermThatMayBeNanLeavesTheRestOfItsSumChecked) {
  // At 0.5 the root's operand may lie on either side of zero.
  const Tensor x(floats({3}), {0.5F, 1, 2});
  const Formula root = [](const Value& v) { return sqrt(exp(v) - 1.6487212F); };
  expect_quiet(root, x, Tensor(floats({})));
  EXPECT_TRUE(reports(
      root, [](const Value& v) { return v; }, floats({}), "wrote 3.5", x));
  const Tensor infinite(floats({3}), {infinity, 1, 2});
  EXPECT_TRUE(reports([](const Value& v) { return exp(v); }, [](const Value& v) { return tanh(v); },
                      floats({}), "gives inf", infinite));
}

TEST(Verify, CatchesTheLastBitOfWideTypes) {
  const Tensor large(Desc(DType::s64, {2}), {0x1p60F});
  EXPECT_TRUE(reports([](const Value& v) { return v; }, [](const Value& v) { return v + 1; }, large.desc(),
                      "wrote 1152921504606846977", large));
  EXPECT_TRUE(reports([](const Value& v) { return v; }, [](const Value& v) { return v + 1; },
                      Desc(DType::s64, {}), "wrote 2305843009213693954", large));
  const Tensor x(Desc(DType::f64, {2}), {1});
  EXPECT_TRUE(reports([](const Value& v) { return exp(v); }, [](const Value& v) { return exp(v) + 1e-14; },
                      x.desc(), "[0]", x));
}

TEST(Verify, BindsRunTimeExtents) {
  const Desc rows = floats({dynamic(0), dynamic(1)});
  std::array<std::int64_t, 2> extents{3, 21};
  const Tensor x(rows.bind(extents), random_values(63, 1));
  const std::array<void*, 3> in_place{x.data(), x.data(), extents.data()};
  const Program program = program_of([](const Value& v) { return softmax(v, {1}); }, rows, rows);
  for (const Backend backend : backends()) {
    dispatch::run_and_verify(detail::KernelAccess::state(compile(program, {backend})), in_place.data(),
                             nullptr);
  }
  detail::KernelState state(core::resolve(program, {}));
  state.fallback = ref::make_scalar(
      core::resolve(program_of([](const Value& v) { return softmax(v, {0}); }, rows, rows), {}));
  EXPECT_TRUE(fails([&] { dispatch::run_and_verify(state, in_place.data(), nullptr); }, "[0, 0]",
                    Error::Code::internal));
}

TEST(Verify, AcceptsEitherZeroFromASumOverARunTimeExtentOfOne) {
  std::int64_t batch = 1;
  const Tensor x(floats({1, 3}), {-0.0F});
  const Tensor z(x.desc());
  const Program program = program_of([](const Value& v) { return v; }, floats({dynamic(0), 3}), z.desc());
  const std::array<void*, 3> arguments{x.data(), z.data(), &batch};
  for (const Backend backend : backends()) {
    const Kernel kernel = compile(program, {backend});
    EXPECT_NO_THROW(dispatch::run_and_verify(detail::KernelAccess::state(kernel), arguments.data(), nullptr));
  }
}

TEST(Verify, TheRangeOfAResultHoldsThatOfAnyOperandsInTheirRanges) {
  std::mt19937 random(1);
  const auto draw = [&](DType type) {
    constexpr std::array special{0.0L, 1.0L, 3.0L, 0x1p31L, 1e30L, ref::Range::infinity};
    const long double magnitude =
        random() % 4 == 0 ? special[random() % special.size()] : random() % 8000 / 1e3L;
    return ref::rounded(type, random() % 2 == 0 ? magnitude : -magnitude);
  };
  for (const core::Operator& op : core::operators()) {
    for (const DType type : {DType::f32, DType::f64, DType::s32}) {
      if (type == DType::s32 ? op.typing == core::Typing::floating : !takes_floats(op)) continue;
      const std::vector<core::ErrorBound> bounds = core::bounds_of(op.op, type, Accuracy::accurate);
      for (int trial = 0; trial < 300; ++trial) {
        const std::array point{draw(type), draw(type), draw(type)};
        std::array ranges{ref::Range(point[0]), ref::Range(point[1]), ref::Range(point[2])};
        for (ref::Range& range : ranges) {
          for (unsigned further = random() % 3; further > 0; --further) range.include(draw(type));
        }
        const ref::Range results = ref::apply(op.op, type, {ranges.data(), &ranges[1], &ranges[2]}, bounds);
        ASSERT_TRUE(results.contains(ref::calculate(op.op, type, point)))
            << op.name << " of " << point[0] << " in " << ranges[0].low << " to " << ranges[0].high << " and "
            << point[1] << " in " << ranges[1].low << " to " << ranges[1].high;
      }
    }
  }
}

TEST(Verify, AcceptsErrorsThatAProgramMagnifies) {
  const Tensor x(floats({4000}), random_values(4000, 2, -1, 1));
  const Tensor z(x.desc());
  expect_quiet([](const Value& v) { return tanh(v) - v; }, x, z);
  expect_quiet([](const Value& v) { return sigmoid(v + v) * 2.0F - 1.0F - tanh(v); }, x, z);
  expect_quiet([](const Value& v) { return floor(exp(v) * 1e6F); }, x, z);
  expect_quiet([](const Value& v) { return (exp(v) + 500.0F) - exp(v); }, x, z);
  expect_quiet([](const Value& v) { return log(exp(v)) > v; }, x, z);
}

TEST(Verify, AcceptsSumsPaddingScalarsAndInPlace) {
  const Tensor x(Desc(DType::f32, {3, 17, 9, 9}, "nChw16c"), random_values(5000, 3));
  const Formula cube = [](const Value& v) { return v * v * v; };
  expect_quiet(cube, x, Tensor(Desc(DType::bf16, {1, 17, 1, 1}, "nChw8c")));
  expect_quiet(cube, x, Tensor(floats({})));
  expect_quiet(cube, Tensor(floats({2, 2, 4}), {-0.0F}), Tensor(floats({2, 2, 1})));
  expect_quiet(cube, Tensor(floats({}), {2}), Tensor(floats({})));
  expect_quiet(cube, Tensor(floats({0, 2})), Tensor(floats({0, 2})));
  expect_quiet([](const Value& v) { return erf(v); }, x, x);
}

TEST(Verify, ReportsTheFirstDifference) {
  const Formula same = [](const Value& v) { return v; };
  const Formula smooth = [](const Value& v) { return tanh(v); };
  const Desc z = floats({2, 3});
  EXPECT_TRUE(reports(
      same, [](const Value& v) { return min(v, 3.0F); }, z,
      "wrote 3 to argument 1 at [1, 1], but the scalar backend gives 4"));
  EXPECT_TRUE(reports(
      same, [](const Value& v) { return v * 1.0000001F; }, z, "[0, 1]"));
  EXPECT_TRUE(reports(
      same, [](const Value& v) { return -v; }, z, "wrote -0"));
  EXPECT_TRUE(reports(
      smooth, [](const Value& v) { return tanh(v) * 1.0001F; }, z, "[0, 1]"));
  EXPECT_TRUE(reports(
      smooth, [](const Value& v) { return v / v; }, z, "nan"));
  EXPECT_TRUE(reports(
      same, [](const Value& v) { return v * 1.0001F; }, floats({1, 3}), "[0, 0]"));
}

}  // namespace
}  // namespace eltjit::test

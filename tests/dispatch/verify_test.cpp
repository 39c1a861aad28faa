// The verify mode is quiet about right kernels and reports wrong ones.
#include "dispatch/verify.hpp"

#include "core/operators.hpp"
#include "tests/dispatch/helpers.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/tensor.hpp"

#include <cmath>
#include <functional>
#include <limits>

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
    for (const Accuracy accuracy : {Accuracy::accurate, Accuracy::fast}) {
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
                                 const std::string& part) {
  const Tensor x(floats({2, 3}), counting(6));
  detail::KernelState state(core::resolve(program_of(claimed, x.desc(), z), {}));
  state.fallback = ref::make_scalar(core::resolve(program_of(run, x.desc(), z), {}));
  return fails([&] { verify(state, x, Tensor(z)); }, part, Error::Code::internal);
}

TEST(Verify, AcceptsEveryOperatorOverTheWholeRange) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Values values = random_values(1000, 1, -20, 20);
  values.insert(values.end(), {0.0F, -0.0F, infinity, -infinity, std::nanf(""), 88.72283F, -87.4F, -100});
  for (int exponent = -149; exponent < 127; ++exponent) {
    values.insert(values.end(), {std::ldexp(1.3F, exponent), std::ldexp(-1.3F, exponent)});
  }
  const Tensor x(floats({std::ssize(values)}), values);
  for (const core::Operator& op : core::operators()) {
    const Formula formula = [&](const Value& v) { return call(op.op, std::vector(op.arity, v)); };
    for (const DType type : {DType::f32, DType::f16})
      expect_quiet(formula, x, Tensor(x.desc().with_type(type)));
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

// Gradients from saved results.
#include "tests/conformance/fixture.hpp"

#include <algorithm>
#include <deque>
#include <numeric>

namespace eltjit::test {
namespace {

struct Trial {
  Derivative derivative;
  std::vector<bool> is_read;  // Of the inputs, the output and the saved tensors.
};

// Holds the output to the plain kernel's bits, and the gradients to those of `gradient`. What the backward
// kernel does not read is null.
Trial try_derivative(const Formula& formula, const std::vector<Desc>& inputs, const Desc& output,
                     const Options& options) {
  const Program program = program_of(formula, inputs, output);
  std::vector<int> all(inputs.size());
  std::iota(all.begin(), all.end(), 0);
  Trial trial{differentiate(program, all), {}};
  std::deque<Tensor> tensors;
  const auto add = [&](std::vector<void*>& arguments, const Desc& desc) -> const Tensor& {
    arguments.push_back(tensors.emplace_back(random_tensor(desc, tensors.size())).data());
    return tensors.back();
  };
  std::vector<void*> plain;
  for (const Desc& desc : inputs) add(plain, desc);
  std::vector<void*> saving = plain;
  const Tensor& expected = add(plain, output);
  const Tensor& actual = add(saving, output);
  for (const Desc& desc : trial.derivative.saved) add(saving, desc);
  compile(program, options).run(plain);
  compile(trial.derivative.forward, options).run(saving);
  EXPECT_VALUES(actual.numbers(), expected.numbers());

  const Kernel backward = compile(trial.derivative.backward, options);
  EXPECT_EQ(backward.backend(), options.backend);
  for (int index = 0; index < std::ssize(saving); ++index) {
    if (!trial.is_read.emplace_back(backward.reads(index))) saving[index] = nullptr;
  }
  saving.push_back(plain.back());  // The output serves as its own gradient.
  std::vector<std::pair<const Tensor*, const Tensor*>> gradients;
  gradients.reserve(inputs.size());
  for (const Desc& desc : inputs) gradients.emplace_back(&add(saving, desc), &add(plain, desc));
  backward.run(saving);
  compile(gradient(program, all), options).run(plain);
  for (const auto& [mine, theirs] : gradients) EXPECT_VALUES(mine->numbers(), theirs->numbers(), 2e-3);
  return trial;
}

using Reads = std::vector<bool>;

TEST_P(Contract, SoftmaxGoesBackFromItsResultAlone) {
  const Desc x = f32({9, 70});
  for (const auto function : {softmax, log_softmax}) {
    const Formula formula = [&](const auto& v) { return function(v[0] * 0.5, {-1}); };
    EXPECT_EQ(try_derivative(formula, {x}, x, options()).is_read, (Reads{false, true}));
    // A rounded result will not do.
    const Reads is_read = try_derivative(formula, {x}, x.with_type(DType::bf16), options()).is_read;
    EXPECT_TRUE(is_read[0]);
    EXPECT_FALSE(is_read[1]);
    EXPECT_GE(is_read.size(), 4U);  // The largest value and the sum are saved.
  }
}

TEST_P(Contract, AFunctionGoesBackFromItsResultIfItsSlopeDoes) {
  const Desc x = f32({33});
  EXPECT_EQ(try_derivative([](const auto& v) { return tanh(v[0]); }, {x}, x, options()).is_read,
            (Reads{false, true}));
  EXPECT_EQ(try_derivative([](const auto& v) { return gelu(v[0]); }, {x}, x, options()).is_read,
            (Reads{true, false}));
}

TEST_P(Contract, NormsSaveOnlyTheirMoments) {
  for (const char* tag : {"nchw", "nhwc", "nChw16c"}) {
    const Desc x = f32({5, 24, 9, 11}, tag);
    for (const std::vector<int>& axes : {std::vector{0, 2, 3}, {2, 3}, {1}, {1, 2, 3}}) {
      const Formula norm = [&](const auto& v) { return layer_norm(v[0], axes, 1e-5) * v[1] + v[2]; };
      const Trial trial = try_derivative(norm, {x, f32({24}, "c"), f32({24}, "c")}, x, options());
      EXPECT_EQ(trial.is_read, (Reads{true, true, false, false, true, true, true})) << tag;
      for (const Desc& saved : trial.derivative.saved) EXPECT_LE(8 * count_of(saved), count_of(x));
    }
  }
}

TEST_P(Contract, AnExtremeOfWhatIsNotSavedIsNotSavedEither) {
  const Formula formula = [](const auto& v) { return reduce_max(reduce_sum(v[0], {2}), {1}) * 2; };
  EXPECT_TRUE(try_derivative(formula, {f32({4, 50, 3})}, f32({4, 1, 1}), options()).derivative.saved.empty());
}

TEST(Derivatives, SavedTensorsHaveTheRunTimeExtents) {
  const Desc x(DType::f32, {dynamic(0), dynamic(1)});
  const Derivative made =
      differentiate(program_of([](const auto& v) { return rms_norm(v[0], {1}, 1e-5); }, {x}, x), {0});
  ASSERT_EQ(made.saved.size(), 1U);
  EXPECT_EQ(made.saved[0].dims(), (Dims{dynamic(0), 1}));
  const Kernel backward = compile(made.backward);
  EXPECT_FALSE(backward.reads(4));
  EXPECT_TRUE(backward.reads(5));
  EXPECT_MENTIONS(refusal_of([&] { backward.reads(6); }), "no argument 6");
}

TEST_P(Contract, AGatedFunctionAndItsSlopeShareTheirWork) {
  const Tensor a = vector_of({-infinity, -90, -3, -0.5F, 0, 2, 40, infinity});
  const Tensor ones(a.desc(), {1});
  for (const Op op : {Op::silu, Op::gelu, Op::gelu_tanh, Op::mish}) {
    const Formula gated = [&](const auto& v) { return call(op, {v[0]}) * v[1]; };
    const Kernel kernel =
        compile(gradient(program_of(gated, {a.desc(), a.desc()}, a.desc()), {0, 1}), options());
    const Tensor da(a.desc());
    const Tensor db(a.desc());
    run(kernel, a, ones, ones, da, db);
    EXPECT_VALUES(db.values(), unary_result(op, a.values()), 3e-7);
    for (const char* name : {"silu(", "gelu(", "gelu_tanh(", "mish("})
      EXPECT_EQ(kernel.explain().find(name), std::string::npos);
  }
}

}  // namespace
}  // namespace eltjit::test

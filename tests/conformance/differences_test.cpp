// Gradients of whole programs in f64, against finite differences of the forward kernel.
#include "core/operators.hpp"
#include "tests/conformance/fixture.hpp"

#include <algorithm>
#include <numeric>

namespace eltjit::test {
namespace {

Desc f64(const Dims& dims, std::string_view tag) { return {DType::f64, dims, tag}; }

// The slope of the sum of output times `dz`, by each element of one input.
Numbers slopes_by(const Kernel& forward, const std::vector<Tensor>& inputs, const Tensor& varied,
                  const Tensor& dz) {
  constexpr long double step = 0x1p-20L;
  const Tensor z(dz.desc());
  std::vector<void*> arguments(inputs.size() + 1, z.data());
  std::ranges::transform(inputs, arguments.begin(), &Tensor::data);
  const Numbers weights = dz.numbers();
  const Numbers middle = varied.numbers();
  Numbers slopes;
  for (std::size_t i = 0; i < middle.size(); ++i) {
    const auto loss = [&](long double shift) {
      Numbers moved = middle;
      moved[i] += shift;
      varied.assign_numbers(moved);
      forward.run(arguments);
      return std::inner_product(weights.begin(), weights.end(), z.numbers().begin(), 0.0L);
    };
    slopes.push_back((loss(step) - loss(-step)) / (2 * step));
  }
  varied.assign_numbers(middle);
  return slopes;
}

// The gradients of all inputs come from one kernel.
void expect_right_gradients(const Program& program, const std::vector<Desc>& descs, const Desc& output,
                            float lowest = -3) {
  const Options options{Contract::GetParam()};
  std::vector<Tensor> inputs;
  std::vector<Tensor> gradients;
  std::vector<int> chosen;
  for (const Desc& desc : descs) {
    chosen.push_back(static_cast<int>(inputs.size()));
    inputs.emplace_back(desc, random_values(count_of(desc), inputs.size() + 1, lowest, 3));
    gradients.emplace_back(desc);
  }
  const Tensor dz = random_tensor(output, 9);
  std::vector<void*> arguments(2 * descs.size() + 1, dz.data());
  std::ranges::transform(inputs, arguments.begin(), &Tensor::data);
  std::ranges::transform(gradients, arguments.end() - std::ssize(descs), &Tensor::data);
  const Kernel forward = compile(program, options);
  const Kernel backward = compile(gradient(program, chosen), options);
  EXPECT_EQ(backward.backend(), Contract::GetParam());
  backward.run(arguments);
  for (const int k : chosen) {
    EXPECT_VALUES(gradients[k].numbers(), slopes_by(forward, inputs, inputs[k], dz), 1e-8, 4)
        << "by input " << k << " of\n"
        << forward.explain();
  }
}

void expect_right_gradients(const Formula& formula, const std::vector<Desc>& inputs, const Desc& output,
                            float lowest = -3) {
  expect_right_gradients(program_of(formula, inputs, output), inputs, output, lowest);
}

TEST_P(Contract, EveryOperatorsGradientInF64) {
  const Desc desc = f64({19}, "a");
  for (const core::Operator& known : core::operators()) {
    if (known.typing == core::Typing::logical || known.typing == core::Typing::shift) continue;
    const std::array positive{Op::sqrt, Op::rsqrt, Op::log, Op::log2, Op::log10, Op::log1p, Op::pow, Op::div};
    expect_right_gradients(
        [&](std::vector<Value> v) {
          if (known.op == Op::asin || known.op == Op::acos || known.op == Op::atanh || known.op == Op::tan)
            v[0] /= 4;
          if (known.op == Op::acosh) v[0] += 5;
          return call(known.op, v);
        },
        std::vector(known.arity(), desc), desc, std::ranges::count(positive, known.op) > 0 ? 0.2F : -3);
  }
}

TEST_P(Contract, GradientsOfReductionsAndTheirCompositions) {
  using Axes = detail::AxisList;
  using Reduce = Value (*)(const Value&, const Axes&);
  const std::array<Reduce, 9> all{reduce_sum,
                                  reduce_max,
                                  reduce_min,
                                  mean,
                                  softmax,
                                  log_softmax,
                                  logsumexp,
                                  [](const Value& x, const Axes& axes) { return layer_norm(x, axes, 1e-2); },
                                  [](const Value& x, const Axes& axes) { return rms_norm(x, axes, 1e-2); }};
  for (const auto& [tag, axes] : {std::pair("abc", Axes{-1}), {"aBc4b", {1}}, {"acb", {0, 2}}}) {
    const Desc x = f64({2, 5, 3}, tag);
    for (const Reduce reduce : all) {
      expect_right_gradients([&, &axes = axes](const auto& v) { return reduce(v[0], axes) * v[0]; }, {x}, x);
    }
  }
}

TEST_P(Contract, LayerNormsBackwardGivesAllThreeGradients) {
  const Desc rows = f64({4, 7}, "ab");
  const Desc columns = f64({7}, "a");
  expect_right_gradients([](const auto& v) { return layer_norm(v[0], {-1}, 1e-5) * v[1] + v[2]; },
                         {rows, columns, columns}, rows);
}

TEST_P(Contract, GradientsThroughBroadcastsSmallOutputsAndNestedReductions) {
  const Desc whole = f64({3, 5}, "ab");
  const Desc row = f64({3, 1}, "ab");
  const Desc column = f64({1, 5}, "ab");
  expect_right_gradients([](const auto& v) { return logsumexp(v[0] * v[1] + v[2], {1}) * v[1]; },
                         {whole, row, column}, row);
  expect_right_gradients([](const auto& v) { return reduce_sum(v[1], {1}) * v[0]; }, {whole, row}, whole);
  expect_right_gradients(
      [](const auto& v) {
        return softmax(softmax(v[0], {0}) * reduce_max(v[0] * v[1], {0, 1}), {1});
      },
      {whole, column}, whole);
  expect_right_gradients(
      [](const auto& v) {
        return tanh(v[1]) + 0 * mean(v[0], {0, 1});
      },
      {whole, row}, row);
}

TEST_P(Contract, AGradientThroughReductionsCanBeDifferentiatedAgain) {
  const Desc x = f64({3, 5}, "ab");
  for (const Formula& formula :
       {Formula([](const auto& v) { return softmax(v[0], {1}); }),
        Formula([](const auto& v) { return layer_norm(v[0], {1}, 0.1); }),
        Formula([](const auto& v) { return reduce_max(v[0], {0}) * v[0] * v[0]; })}) {
    expect_right_gradients(gradient(program_of(formula, {x}, x), {0}), {x, x}, x);
  }
}

}  // namespace
}  // namespace eltjit::test

// Reductions as nodes, and the gradients that go through them.
#include "core/operators.hpp"
#include "tests/core/helpers.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace eltjit::test {
namespace {

using Kind = core::Node::Kind;
using Function = std::function<Value(const Value&, const Value&)>;
using Data = std::vector<std::vector<double>>;

const Desc cube{DType::f64, {2, 3, 4}};
const Desc columns{DType::f64, {4}};
const Desc one_a_row{DType::f64, {2, 3, 1}};

Program program_of(const Function& function, const Desc& output = cube) {
  Program program;
  const Value x = program.input(cube);
  program.output(output, function(x, program.input(columns)));
  return program;
}

// How often a kernel must go over a row.
int sweeps(const Program& program) {
  const core::Problem problem = resolved(program);
  std::vector<int> waits;
  int most = 0;
  for (const core::Node& node : problem.nodes) {
    int wait = 0;
    for (const std::int32_t operand : node.operands) wait = std::max(wait, operand < 0 ? 0 : waits[operand]);
    if (node.axes == 7) most = std::max(most, wait + 1);
    waits.push_back(wait + (node.kind == Kind::reduction ? 1 : 0));
  }
  return most;
}

// Runs on `data`, adding any tensors that it lacks. Returns the outputs.
Data run(const Program& program, Data& data, Ties ties = Ties::first) {
  Data outputs;
  std::vector<void*> pointers;
  for (const core::Tensor& tensor : resolved(program).tensors) {
    std::vector<double> values(tensor.bytes / 8);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = 1.2 + std::sin(static_cast<double>(7 * i * i + i + 3 * pointers.size()));
    if (!tensor.is_written() && data.size() == pointers.size()) data.push_back(values);
    pointers.push_back(tensor.is_written() ? outputs.emplace_back(values).data()
                                           : data[pointers.size()].data());
  }
  compile(program, {.backend = Backend::scalar, .ties = ties}).run(pointers);
  return outputs;
}

void expect_finite_differences(const Program& program, double tolerance = 1e-6) {
  Data data;
  const Data gradients = run(gradient(program, {0, 1}), data);
  const auto loss = [&](std::size_t input, std::size_t element, double step) {
    Data moved = data;
    moved[input][element] += step;
    const Data outputs = run(program, moved);
    double total = 0;
    for (std::size_t output = 0; output < outputs.size(); ++output) {
      const std::vector<double>& weights = data[data.size() - outputs.size() + output];
      for (std::size_t i = 0; i < weights.size(); ++i) total += outputs[output][i] * weights[i];
    }
    return total;
  };
  for (std::size_t input = 0; input < 2; ++input) {
    for (std::size_t i = 0; i < data[input].size(); i += 3) {
      const double slope = (loss(input, i, 1e-6) - loss(input, i, -1e-6)) / 2e-6;
      EXPECT_NEAR(gradients[input][i], slope, tolerance * (1 + std::abs(slope))) << input << ", " << i;
    }
  }
}

Value batch_norm(const Value& x, const Value& gain) {
  const Value deviation = x - mean(x, {0, 1});
  return deviation * rsqrt(mean(deviation * deviation, {0, 1}) + 1e-5) * gain;
}

TEST(Reduction, NamesItsAxesInTheSpace) {
  const std::vector<int> listed{-1, 0};
  const core::Problem problem = resolved(program_of([&](auto& x, auto&) { return reduce_max(x, listed); }));
  EXPECT_EQ(problem.nodes.back().axis_set(), 5U);
  EXPECT_EQ(problem.nodes.back().axes, 2U);

  Program unit;
  unit.output(one_a_row, reduce_sum(unit.input(one_a_row), -1) + unit.index(2));
  EXPECT_EQ(std::ranges::count(resolved(unit).nodes, Kind::reduction, &core::Node::kind), 0);
  EXPECT_EQ(std::ranges::count(resolved(unit).nodes, Kind::index, &core::Node::kind), 0);
}

TEST(Reduction, BadAxesAreNamed) {
  const auto over = [](const Numbers& axes) {
    return resolved(program_of([&](auto& x, auto&) { return mean(x, axes); }));
  };
  EXPECT_INVALID(over({3}), "axis 3", "range");
  EXPECT_INVALID(over({-4}), "axis -4", "range");
  EXPECT_INVALID(over({64}), "mean", "axis 64", "range");
  EXPECT_INVALID(over({1, 1}), "axis 1", "twice");
  EXPECT_INVALID(over({2, -1}), "axis 2", "twice");
  EXPECT_PAST_LIMIT(over(Numbers(20)), "8");
  Program program;
  program.output(cube, program.index(3));
  EXPECT_INVALID(resolved(program), "index", "axis 3");
}

TEST(Reduction, AnOutputMayLackOnlyAxesAlongWhichItsValueIsConstant) {
  const auto over = [](int axis) {
    return program_of([=](auto& x, auto&) { return reduce_sum(x, axis); }, one_a_row);
  };
  EXPECT_EQ(resolved(over(2)).tensors.back().role, core::Role::sum);
  EXPECT_INVALID(resolved(over(1)), "output 0", "axis 2", "varies");
}

TEST(Reduction, CompositionsAndTheirGradientsAreShallow) {
  const std::vector<std::pair<Function, int>> cases{
      {[](auto& x, auto& y) { return softmax(x + y, {-1}); }, 3},
      {[](auto& x, auto& y) { return log_softmax(x + y, {-1}); }, 3},
      {[](auto& x, auto& y) { return layer_norm(x, {-1}, 1e-5) * y; }, 3},
      {[](auto& x, auto& y) { return rms_norm(x, {-1}, 1e-5) * y; }, 2},
      {batch_norm, 3}};
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Program program = program_of(cases[index].first);
    EXPECT_EQ(sweeps(program), cases[index].second) << index;
    EXPECT_EQ(sweeps(gradient(program, {0, 1})), cases[index].second) << index;
  }
}

TEST(Reduction, LayerNormOfAnyConstantRowIsZero) {
  const Desc rows{f32, {3, 777}};
  std::vector<float> x;
  for (const float value : {0.1F, 1234.567F, -3.3e7F}) x.insert(x.end(), 777, value);
  Program program;
  program.output(rows, layer_norm(program.input(rows), {-1}, 1e-5));
  compile(program).run(x.data(), x.data());
  EXPECT_EQ(x, std::vector<float>(x.size()));
}

TEST(Reduction, LogsumexpTakesInfinities) {
  constexpr float inf = std::numeric_limits<float>::infinity();
  const std::vector<float> x{-inf, -inf, inf, 1, -inf, 500};
  std::vector<float> z(3);
  Program program;
  program.output({f32, {3, 1}}, logsumexp(program.input({f32, {3, 2}}), {1}));
  compile(program).run(x.data(), z.data());
  EXPECT_EQ(z, std::vector<float>({-inf, inf, 500}));
}

TEST(Gradient, ThroughReductionsMatchesFiniteDifferencesToSecondOrder) {
  const std::vector<Function> functions{
      [](auto& x, auto& y) {
        return softmax(x * y, {0, 2});
      },
      [](auto& x, auto& y) { return log_softmax(x, {1}) * y; },
      [](auto& x, auto& y) { return logsumexp(x * y, {-1}); },
      [](auto& x, auto& y) { return layer_norm(x + y, {-1}, 1e-5) * y; },
      [](auto& x, auto& y) {
        return rms_norm(x, {1, 2}, y);
      },
      [](auto& x, auto& y) {
        return reduce_max(x * y, {0, 2}) * reduce_min(x, {1});
      },
      [](auto& x, auto& y) {
        return reduce_sum(y * y, {0, 1}) * x + reduce_max(y, {1, 2}) * mean(y, {2});
      },
      [](auto& x, auto& y) {
        return mean(sin(x - mean(x * y, {0})), {2}) * reduce_sum(mean(x, {1}), {0, 1});
      },
      batch_norm};
  for (std::size_t index = 0; index < functions.size(); ++index) {
    SCOPED_TRACE(index);
    const Program program = program_of(functions[index]);
    expect_finite_differences(program);
    expect_finite_differences(gradient(program, {0, 1}), 1e-5);
  }
}

TEST(Gradient, CountsASmallOutputOnceAndASumEverywhere) {
  Program program;
  const Value x = program.input(cube);
  const Value y = program.input(columns);
  const Value row = mean(x * y, {2});
  program.output(one_a_row, row);
  program.sum(one_a_row, row * row);
  program.output(columns, y * y);
  program.output(cube, row + y);
  expect_finite_differences(program);
}

TEST(Gradient, OfEveryOperatorIsRightInF64) {
  for (const core::Operator& known : core::operators()) {
    if (known.typing == core::Typing::logical || known.typing == core::Typing::shift) continue;
    SCOPED_TRACE(known.name);
    for (const double shift : {0.0, -2.3}) {
      const bool needs_positive =
          known.op == Op::pow || known.name.starts_with("log") || known.name.ends_with("sqrt");
      if (shift < 0 && needs_positive) continue;
      const bool needs_small =
          known.op == Op::asin || known.op == Op::acos || known.op == Op::atanh || known.op == Op::tan;
      expect_finite_differences(program_of([&](auto& x, auto& y) {
                                  const std::array<Value, 3> operands{needs_small ? (x + shift) / 8
                                                                      : known.op == Op::acosh ? x + 2
                                                                                              : x + shift,
                                                                      y, x * y};
                                  return call(known.op, std::span(operands).first(known.arity()));
                                }),
                                2e-8 * (known.arity() > 1 ? 10 : 1));
    }
  }
}

TEST(Gradient, OfAnExtremeGoesByTheRuleForTies) {
  Program program;
  program.output({DType::f64, {}}, reduce_max(program.input({DType::f64, {2, 2}, "ba"}), {0, 1}));
  const Program backward = gradient(program, {0});
  for (const double top : {5.0, std::nan("")}) {
    Data data{{1, top, top, 2}, {6}};  // In memory, (1, 0) comes before (0, 1).
    EXPECT_EQ(run(backward, data, Ties::first), Data({{0, 0, 6, 0}}));
    EXPECT_EQ(run(backward, data, Ties::second), Data({{0, 6, 0, 0}}));
    EXPECT_EQ(run(backward, data, Ties::split), Data({{0, 3, 3, 0}}));
  }
}

TEST(Gradient, PassesCastsBetweenFloatingTypesOnly) {
  for (const DType type : {DType::f16, DType::f8_e5m2, DType::s8, DType::s32, DType::boolean}) {
    Program program;
    program.output({DType::f64, {}}, cast(program.input({DType::f64, {}}), type) * 2.0);
    Data data{{1.3}, {3}};
    EXPECT_EQ(run(gradient(program, {0}), data), Data({{core::is_floating(type) ? 6.0 : 0.0}}));
  }
}

}  // namespace
}  // namespace eltjit::test

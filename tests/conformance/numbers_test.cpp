// NaN, zeros, rounding, and the operators' values.
#include "core/operators.hpp"
#include "ref/scalar_operators.hpp"
#include "tests/conformance/fixture.hpp"
#include "tests/support/emulator.hpp"

#include <cmath>

namespace eltjit::test {
namespace {

using Limits = std::numeric_limits<float>;

bool takes_floats(const core::Operator& known) {
  return known.typing != core::Typing::logical && known.typing != core::Typing::shift;
}

Values hard_values() {
  Values values{nan};
  for (const float value : {0.0F, Limits::denorm_min(), 1e-40F, Limits::min(), 1e-8F, 0.5F, 1.0F, 1.5F, 2.5F,
                            3.0F, 100.0F, 8388609.0F, 1e30F, Limits::max(), infinity}) {
    values.insert(values.end(), {value, -value});
  }
  return values;
}

TEST_P(Contract, MinAndMaxKeepNanAndOrderZeros) {
  const Tensor x = vector_of({nan, 7, 0.0F, -0.0F, -infinity});
  const Tensor y = vector_of({10, nan, -0.0F, 0.0F, infinity});
  EXPECT_VALUES(binary_result(Op::min, x, y, x.desc()), {nan, nan, -0.0F, -0.0F, -infinity});
  EXPECT_VALUES(binary_result(Op::max, x, y, x.desc()), {nan, nan, 0.0F, 0.0F, infinity});
}

TEST_P(Contract, ExactOperatorsMatchTheScalarMeaningOnHardValues) {
  const Values hard = hard_values();
  const std::int64_t count = std::ssize(hard);
  const Dims space{count, count, 3};
  const std::array<Tensor, 3> inputs{Tensor(f32({count, 1, 1}), hard), Tensor(f32({count, 1}), hard),
                                     Tensor(f32({3}), {-0.0F, 1, nan})};
  const Values x = spread(hard, {count, 1, 1}, space);
  const Values y = spread(hard, {1, count, 1}, space);
  const Values z = spread(inputs[2].values(), {1, 1, 3}, space);
  for (const core::Operator& known : core::operators()) {
    if (!known.is_exact() || !takes_floats(known)) continue;
    Program program;
    const std::array operands{program.input(inputs[0].desc()), program.input(inputs[1].desc()),
                              program.input(inputs[2].desc())};
    program.output(f32(space), call(known.op, std::span(operands).first(known.arity())));
    Values expected(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) expected[i] = ref::calculate(known.op, x[i], y[i], z[i]);
    EXPECT_VALUES(result(compile(program, options()), {inputs.data(), &inputs[1], &inputs[2]}, f32(space)),
                  expected)
        << known.name;
  }
}

// The tight bounds on generated code are in tests/math.
TEST_P(Contract, FunctionsFollowLibm) {
  Values x = hard_values();
  for (const float reach : {1e-3F, 1.0F, 6.0F, 120.0F}) {
    const Values more = random_values(scaled(20000), 1, -reach, reach);
    x.insert(x.end(), more.begin(), more.end());
  }
  for (const core::Operator& known : core::operators()) {
    if (known.is_exact() || known.arity() > 1) continue;
    // Far below zero, gelu is close in absolute terms only.
    const double floor = known.op == Op::gelu || known.op == Op::gelu_tanh ? 0.01 : 1e-36;

    EXPECT_VALUES(unary_result(known.op, x), each(known.op, x), 2e-6, floor) << known.name;
  }
}

TEST_P(Contract, ValuesByHand) {
  EXPECT_VALUES(unary_result(Op::round, {0.5F, 1.5F, 2.5F, -0.5F}), {0, 2, 2, -0.0F});
  EXPECT_VALUES(unary_result(Op::floor, {0.5F, -0.5F, -0.0F}), {0, -1, -0.0F});
  EXPECT_VALUES(unary_result(Op::relu, {-1, -0.0F, 2, nan}), {0, 0, 2, nan});
  EXPECT_VALUES(unary_result(Op::rsqrt, {4, 0, -0.0F, -1, infinity}), {0.5F, infinity, -infinity, nan, 0});
  EXPECT_VALUES(unary_result(Op::log, {1, 0, -1, infinity}), {0, -infinity, nan, infinity});
  EXPECT_VALUES(unary_result(Op::sigmoid, {0, -infinity, infinity}), {0.5F, 0, 1});
  EXPECT_VALUES(unary_result(Op::erf, {1, -infinity}), {0.8427008F, -1}, 1e-6);
  EXPECT_VALUES(unary_result(Op::hardsigmoid, {-4, 1.5F, 4}), {0, 0.75F, 1}, 1e-6);
  EXPECT_VALUES(unary_result(Op::hardswish, {-infinity, 1.5F, 4}), {0, 1.125F, 4}, 1e-6);
}

TEST_P(Contract, FunctionsInF64FollowLibm) {
  Numbers x{nan, 0, -0.0, infinity, -infinity, 1e-310L, -1e-200, 1e15, 1e300, -745, 709.7};
  for (const float reach : {1e-3F, 1.0F, 6.0F, 120.0F}) {
    for (const float value : random_values(scaled(300), 1, -reach, reach)) x.push_back(value * 1.0000001);
  }
  const Numbers all = tensor_of({DType::f64, {std::ssize(x)}}, x).numbers();
  for (const core::Operator& known : core::operators()) {
    if (known.is_exact() || (known.op == Op::atan2 && has_coarse_truth(known.op, DType::f64))) continue;
    x = all;
    std::erase_if(x, [&](long double value) {
      return is_misemulated(known.op, DType::f64, {GetParam()}, static_cast<double>(value));
    });
    const Numbers y(x.size(), 1.7);
    Numbers expected;
    for (const long double value : x)
      expected.push_back(ref::calculate(known.op, DType::f64, {value, 1.7, 0}));
    const double floor = known.op == Op::gelu || known.op == Op::gelu_tanh ? 1 : 1e-307;
    EXPECT_VALUES(
        operator_result(known.op, DType::f64, known.arity() == 1 ? std::vector(1, x) : std::vector{x, y}),
        expected, 1.2e-15, floor)
        << known.name;
  }
}

TEST_P(Contract, PowHasTheSpecialValuesOfC) {
  const Numbers x{0, 0, -2, -2, -2, 1, nan, -1, -0.0, -0.0, -infinity, -infinity, 0.5, 2, -1};
  const Numbers y{0.01, 0, 3, 0.5, -2, nan, 0, infinity, -3, 0.5, 3, 0.5, infinity, infinity, 1e30};
  const Numbers z{0, 1, -8, nan, 0.25, 1, 1, 1, -infinity, 0, -infinity, infinity, 0, infinity, 1};
  for (const DType type : {DType::f32, DType::f64}) {
    EXPECT_VALUES(operator_result(Op::pow, type, {x, y}), z);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const Formula power = [&](const auto& v) { return pow(v[0], static_cast<double>(y[i])); };
      EXPECT_VALUES(formula_result(power, {{type, {x[i]}}}, type), {z[i]})
          << x[i] << " to the constant " << y[i];
    }
  }
}

TEST_P(Contract, FunctionsKeepTheirAccuracyFarOutAndNearZero) {
  EXPECT_VALUES(unary_result(Op::sin, {5e5F, 1e10F, -0.0F, infinity}), {0.1778312F, -0.48750603F, -0.0F, nan},
                1e-6, 0);
  EXPECT_VALUES(unary_result(Op::cos, {1e10F, 0}), {0.87311962F, 1}, 1e-6, 0);
  EXPECT_VALUES(unary_result(Op::expm1, {-1e-8F, -0.0F, -infinity, 89}), {-1e-8F, -0.0F, -1, infinity});
  EXPECT_VALUES(unary_result(Op::log1p, {-1e-8F, -0.0F, -1, -2}), {-1e-8F, -0.0F, -infinity, nan});
  EXPECT_VALUES(unary_result(Op::elu, {100, -1, -infinity}), {100, -0.63212056F, -1}, 1e-6, 0);
  EXPECT_VALUES(unary_result(Op::mish, {1, 100, -infinity}), {0.86509839F, 100, -0.0F}, 1e-6, 0);
}

TEST_P(Contract, RoundingsAndRemaindersOfFloats) {
  for (const DType type : {DType::f32, DType::f64}) {
    const Numbers x{1.5, -1.5, -0.5, -0.0, infinity, nan};
    EXPECT_VALUES(operator_result(Op::trunc, type, {x}), {1, -1, -0.0, -0.0, infinity, nan});
    EXPECT_VALUES(operator_result(Op::ceil, type, {x}), {2, -1, -0.0, -0.0, infinity, nan});
    EXPECT_VALUES(operator_result(Op::sign, type, {x}), {1, -1, -1, -0.0, 1, nan});
    const std::vector<Numbers> pairs{{7.5, -7.5, 7.5, -6, 6, 1, -1, 0x1p100},
                                     {2, 2, -2, 3, -3, 0, infinity, 3}};
    EXPECT_VALUES(operator_result(Op::mod, type, pairs), {1.5, 0.5, -0.5, 0, -0.0, nan, infinity, 1});
    EXPECT_VALUES(operator_result(Op::floor_div, type, pairs),
                  {3, -4, -4, -2, -2, infinity, -1, 0x1p100L / 3}, 1e-7);
    EXPECT_VALUES(operator_result(Op::floor_div, type, {{1}, {0.1}}), {9});  // As in Python.
  }
}

TEST_P(Contract, TanhIsExactAtItsEndsAndNotFlatNearZero) {
  const Values exact{0.0F, -0.0F, nan, 1e-8F, 1e-40F};
  EXPECT_VALUES(unary_result(Op::tanh, exact), exact);
  EXPECT_VALUES(unary_result(Op::tanh, {100, infinity, -infinity}), {1, 1, -1});
}

TEST_P(Contract, TanhIsOddAndNeverBeyondOne) {
  Values x = random_values(scaled(50000), 1, 0, 12);
  x.push_back(8.51089F);
  const Values y = unary_result(Op::tanh, x);
  EXPECT_LE(*std::max_element(y.begin(), y.end()), 1);
  EXPECT_VALUES(unary_result(Op::tanh, each(Op::neg, x)), each(Op::neg, y));
}

TEST_P(Contract, OperationsAreRoundedAsWritten) {
  const auto evaluate = [](float input, Value (*expression)(const Value&)) {
    const Tensor x = vector_of({input});
    Program program;
    program.output(x.desc(), expression(program.input(x.desc())));
    return result(compile(program, options()), {&x}, x.desc());
  };
  EXPECT_VALUES(evaluate(1 + 0x1p-12F, [](const Value& x) { return x * x - 1.0F; }), {0x1p-11F});
  EXPECT_VALUES(evaluate(1 + 0x1p-12F, [](const Value& x) { return fma(x, x, -1.0F); }),
                {0x1p-11F + 0x1p-24F});
  EXPECT_VALUES(evaluate(-0.0F, [](const Value& x) { return x + 0.0F; }), {0.0F});
  EXPECT_VALUES(evaluate(infinity, [](const Value& x) { return x * 0.0F; }), {nan});
  EXPECT_VALUES(evaluate(1, [](const Value& x) { return x + 1e8F - 1e8F; }), {0});
  EXPECT_VALUES(evaluate(5, [](const Value& x) { return x / 3.0F; }), {5.0F / 3});
  EXPECT_VALUES(evaluate(0x1p-126F, [](const Value& x) { return x * 0.25F; }), {0x1p-128F});
}

TEST_P(Contract, AResultDoesNotDependOnItsPlaceOrTheLayout) {
  const Dims dims{1, 19, 3, 5};
  const Values x = random_values(count_of(f32(dims)), 1);
  for (const Op op : {Op::tanh, Op::exp, Op::gelu}) {
    Values one_by_one;
    for (const float value : x) one_by_one.push_back(unary_result(op, {value})[0]);
    for (const char* tag : {"nchw", "nhwc", "nChw16c"}) {
      const Tensor input(f32(dims, tag), x);
      EXPECT_VALUES(result(unary(op, input.desc(), f32(dims), options()), {&input}, f32(dims)), one_by_one)
          << tag;
    }
  }
}

}  // namespace
}  // namespace eltjit::test

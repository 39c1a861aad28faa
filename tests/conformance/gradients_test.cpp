// Gradients: against finite differences in double, on ties, and through broadcasts.
#include "core/operators.hpp"
#include "ref/scalar_operators.hpp"
#include "tests/conformance/fixture.hpp"

#include <cmath>
#include <numeric>

namespace eltjit::test {
namespace {

using Point = std::array<double, 3>;
using Function = std::function<double(const Point&)>;

constexpr std::int64_t points = 61;

Function derivative(const Function& function, int operand) {
  return [=](const Point& at) {
    constexpr double step = 1e-4;
    Point above = at;
    Point below = at;
    above[operand] += step;
    below[operand] -= step;
    return (function(above) - function(below)) / (2 * step);
  };
}

// The points below fall on the jumps of the last two, which are tried in f64.
bool is_differentiable(const core::Operator& known) {
  return known.typing != core::Typing::logical && known.typing != core::Typing::shift &&
         known.op != Op::mod && known.op != Op::floor_div;
}

// An operator, on points that keep away from its corners and jumps, and from where operands are equal.
class Sample {
 public:
  explicit Sample(const core::Operator& known) : op_(known.op), operands_(known.arity()) {
    const bool is_positive = op_ == Op::sqrt || op_ == Op::rsqrt || op_ == Op::log || op_ == Op::log2 ||
                             op_ == Op::log10 || op_ == Op::log1p || op_ == Op::pow;
    std::vector<Value> values;
    for (int k = 0; k < known.arity(); ++k) {
      Values column = random_values(points, k + 1, is_positive ? 0 : -8, 8);
      for (float& value : column) value = std::floor(value) / 2 + 0.125F * static_cast<float>(k + 1);
      for (float& value : column) {
        if (op_ == Op::asin || op_ == Op::acos || op_ == Op::atanh) value /= 5;
        if (op_ == Op::acosh) value += 5.5F;
      }
      inputs_.emplace_back(desc_, column);
      values.push_back(program_.input(desc_));
    }
    std::iota(operands_.begin(), operands_.end(), 0);
    program_.output(desc_, call(op_, values));
  }

  const std::vector<int>& operands() const { return operands_; }
  const Program& program() const { return program_; }
  Function function() const {
    return [op = op_](const Point& at) { return ref::true_value(op, at[0], at[1], at[2]); };
  }

  std::vector<const Tensor*> inputs_and(std::vector<const Tensor*> gradients) const {
    for (auto input = inputs_.rbegin(); input != inputs_.rend(); ++input)
      gradients.insert(gradients.begin(), &*input);
    return gradients;
  }

  Values values_of(const Function& function) const {
    std::vector<Point> all(points);
    for (const int k : operands_) {
      const Values column = inputs_[k].values();
      for (int i = 0; i < points; ++i) all[i][k] = column[i];
    }
    Values values;
    for (const Point& at : all) values.push_back(static_cast<float>(function(at)));
    return values;
  }

 private:
  Op op_;
  Desc desc_ = f32({points});
  std::vector<int> operands_;
  std::vector<Tensor> inputs_;
  Program program_;
};

TEST_P(Contract, FirstDerivativesMatchFiniteDifferences) {
  const Tensor dz = random_tensor(f32({points}), 7);
  for (const core::Operator& known : core::operators()) {
    if (!is_differentiable(known)) continue;
    const Sample sample(known);
    for (const int k : sample.operands()) {
      const Kernel kernel = compile(gradient(sample.program(), {k}), options());
      const Values slopes = sample.values_of(derivative(sample.function(), k));
      EXPECT_VALUES(result(kernel, sample.inputs_and({&dz}), dz.desc()), each(Op::mul, dz.values(), slopes),
                    1e-5)
          << known.name << " by operand " << k;
    }
  }
}

TEST_P(Contract, SecondDerivativesMatchFiniteDifferences) {
  const Tensor dz = random_tensor(f32({points}), 7);
  const Tensor ddx = random_tensor(dz.desc(), 8);
  const Values weights = each(Op::mul, dz.values(), ddx.values());
  for (const core::Operator& known : core::operators()) {
    if (!is_differentiable(known)) continue;
    const Sample sample(known);
    for (const int j : sample.operands()) {
      for (const int k : sample.operands()) {
        const Kernel kernel = compile(gradient(gradient(sample.program(), {j}), {k}), options());
        const Values bends = sample.values_of(derivative(derivative(sample.function(), j), k));
        EXPECT_VALUES(result(kernel, sample.inputs_and({&dz, &ddx}), dz.desc()),
                      each(Op::mul, weights, bends), 1e-4)
            << known.name << " by operands " << j << " and " << k;
      }
    }
  }
}

TEST_P(Contract, SharesOfAllOutputsAndSumsAdd) {
  const Dims space{5, 11};
  const Tensor x = random_tensor(f32(space), 1);
  const Tensor scale = random_tensor(f32({11}), 2);
  const Tensor dz = random_tensor(x.desc(), 3);
  const Tensor dsum = random_tensor(f32({5, 1}), 4);
  Program program;
  const Value input = program.input(x.desc());
  const Value shared = tanh(input * program.input(scale.desc()));
  program.output(x.desc(), shared * input);
  program.sum(dsum.desc(), exp(shared));
  const Tensor dx(x.desc());
  const Tensor dscale(scale.desc());
  run(compile(gradient(program, {0, 1}), options()), x, scale, dz, dsum, dx, dscale);

  const std::array columns{x.values(), spread(scale.values(), {1, 11}, space), dz.values(),
                           spread(dsum.values(), {5, 1}, space)};
  std::array<Values, 2> slopes;
  for (std::size_t i = 0; i < columns[0].size(); ++i) {
    const auto loss = [&](const Point& at) {
      return columns[2][i] * std::tanh(at[0] * at[1]) * at[0] +
             columns[3][i] * std::exp(std::tanh(at[0] * at[1]));
    };
    for (const int k : {0, 1})
      slopes[k].push_back(static_cast<float>(derivative(loss, k)({columns[0][i], columns[1][i]})));
  }
  EXPECT_VALUES(dx.values(), slopes[0], 1e-4);
  EXPECT_VALUES(dscale.values(), summed(slopes[1], {1, 11}, space), 1e-4);
}

TEST_P(Contract, AnInputWithNoInfluenceGetsZeros) {
  const Tensor x = vector_of({1, nan, infinity});
  Program program;
  program.output(x.desc(), program.input(x.desc()));
  program.input(x.desc());
  EXPECT_VALUES(result(compile(gradient(program, {1}), options()), {&x, &x, &x}, x.desc()), {0, 0, 0});
}

TEST_P(Contract, TiesGoWhereTheOptionSays) {
  // Equal, zeros of either sign, a NaN on either side, and NaN twice.
  const Tensor x = vector_of({3, 0.0F, -0.0F, nan, 1, nan});
  const Tensor y = vector_of({3, -0.0F, 0.0F, 1, nan, nan});
  const Desc& desc = x.desc();
  const Tensor dz(desc, {8});
  for (const Op op : {Op::min, Op::max}) {
    for (const auto& [ties, share] :
         {std::pair(Ties::first, 8.0F), {Ties::second, 0.0F}, {Ties::split, 4.0F}}) {
      const Tensor dx(desc);
      const Tensor dy(desc);
      run(binary_backward(op, desc, desc, desc, desc, desc, options(ties)), x, y, dz, dx, dy);
      EXPECT_VALUES(dx.values(), {share, share, share, 8, 0, 8});
      EXPECT_VALUES(each(Op::add, dx.values(), dy.values()), dz.values());
    }
  }
}

TEST_P(Contract, SharesOfATieAddUpToAnyGradient) {
  const Tensor dz = vector_of({0x1p-149F, 0x3p-149F, std::numeric_limits<float>::max(), infinity, 0.1F});
  const Desc& desc = dz.desc();
  const Tensor x(desc, {2});
  const Tensor dx(desc);
  const Tensor dy(desc);
  run(binary_backward(Op::min, desc, desc, desc, desc, desc, options(Ties::split)), x, x, dz, dx, dy);
  EXPECT_VALUES(each(Op::add, dx.values(), dy.values()), dz.values());
}

TEST_P(Contract, TheLoserGetsZeroEvenOfAnInfiniteGradient) {
  const Tensor dz = vector_of({infinity, nan});
  const Desc& desc = dz.desc();
  const Tensor x(desc, {1});
  const Tensor y(desc, {2});
  EXPECT_VALUES(
      result(binary_backward(Op::min, desc, desc, desc, std::nullopt, desc, options()), {&x, &y, &dz}, desc),
      {0, 0});
  EXPECT_VALUES(
      result(binary_backward(Op::max, desc, desc, desc, desc, std::nullopt, options()), {&x, &y, &dz}, desc),
      {0, 0});
}

TEST_P(Contract, SlopesWhereAFormulaWouldOverflowOrLeaveItsDomain) {
  const auto slope = [](const Formula& formula, float at, float g = 1) {
    const Tensor x = vector_of({at});
    const Tensor dz = vector_of({g});
    return result(compile(gradient(program_of(formula, {x.desc()}, x.desc()), {0}), options()), {&x, &dz},
                  x.desc());
  };
  EXPECT_VALUES(slope([](const auto& v) { return pow(v[0], 2); }, -2), {-4});
  EXPECT_VALUES(slope([](const auto& v) { return pow(v[0], 7); }, -2), {448}, 1e-6);
  EXPECT_VALUES(slope([](const auto& v) { return pow(v[0], 0); }, 0), {0});
  EXPECT_VALUES(slope([](const auto& v) { return elu(v[0]); }, 100), {1});
  EXPECT_VALUES(slope([](const auto& v) { return mish(v[0]); }, infinity), {1});
  EXPECT_VALUES(slope([](const auto& v) { return rsqrt(v[0]); }, 1e-30F, 0), {0}, 1e-30);
}

TEST_P(Contract, GradientsPassThroughFloatingCastsOnly) {
  const Tensor x = vector_of({0.3F, 2.6F});
  const Tensor dz = vector_of({0.1F, 7});
  const auto through = [&](DType type) {
    const Formula formula = [=](const auto& v) { return cast(v[0], type); };
    return result(compile(gradient(program_of(formula, {x.desc()}, x.desc()), {0}), options()), {&x, &dz},
                  x.desc());
  };
  for (const DType type : {DType::f64, DType::bf16, DType::f8_e4m3})
    EXPECT_VALUES(through(type), dz.values());
  for (const DType type : {DType::s32, DType::s8, DType::boolean}) EXPECT_VALUES(through(type), {0, 0});
}

TEST_P(Contract, AGradientTakesThePlacementOfItsInput) {
  const Tensor dz(f32({4, 4}), counting(16));
  const Tensor y(f32({4}).at_axis(0), {0});
  const Kernel kernel =
      binary_backward(Op::add, dz.desc(), y.desc(), dz.desc(), std::nullopt, f32({4}), options());
  EXPECT_VALUES(result(kernel, {&dz, &y, &dz}, f32({4})), {6, 22, 38, 54});
}

TEST_P(Contract, BothGradientsAreSummedWhenBothSidesAreBroadcast) {
  const Tensor x(f32({3, 1}), {0});
  const Tensor y(f32({1, 5}), {0});
  const Tensor dz(f32({3, 5}), counting(15));
  const Tensor dx(x.desc());
  const Tensor dy(y.desc());
  run(binary_backward(Op::add, x.desc(), y.desc(), dz.desc(), dx.desc(), dy.desc(), options()), x, y, dz, dx,
      dy);
  EXPECT_VALUES(dx.values(), {10, 35, 60});
  EXPECT_VALUES(dy.values(), {15, 18, 21, 24, 27});
}

}  // namespace
}  // namespace eltjit::test

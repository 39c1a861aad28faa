// Reductions as values: softmax, the norms, and extremes.
#include "tests/conformance/fixture.hpp"
#include "tests/support/bare_call.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>

namespace eltjit::test {
namespace {

const Formula row_softmax = [](const auto& v) { return softmax(v[0], {-1}); };
const Formula row_norm = [](const auto& v) { return layer_norm(v[0], {-1}, 1e-5); };

std::vector<int> axes_in(unsigned set) {
  std::vector<int> axes;
  for (int axis = 0; axis < max_rank; ++axis) {
    if ((set >> axis & 1U) != 0) axes.push_back(axis);
  }
  return axes;
}

TEST_P(Contract, SoftmaxOfLargeLogits) {
  const Tensor x = vector_of({89, 0});
  EXPECT_VALUES(formula_result(row_softmax, {&x}, x.desc()), {1, 2.2273639e-39}, 1e-5, 0);
  const Tensor y = vector_of({1e8, 1e8});
  EXPECT_VALUES(formula_result([](const auto& v) { return log_softmax(v[0], {0}); }, {&y}, y.desc()),
                {-0.693147, -0.693147}, 1e-6);
}

TEST_P(Contract, SoftmaxOfARowWhoseStartIsMasked) {
  Values logits(64, -infinity);
  logits.resize(66, 0);
  Numbers expected(64, 0);
  expected.resize(66, 0.5);
  const Tensor x = vector_of(logits);
  EXPECT_VALUES(formula_result(row_softmax, {&x}, x.desc()), expected);
}

TEST_P(Contract, AWhollyMaskedRowSpoilsNoOther) {
  const Tensor x(f32({4, 2}), {0, 0, -infinity, -infinity, 3, -infinity, nan, 1});
  EXPECT_VALUES(formula_result(row_softmax, {&x}, x.desc()), {0.5, 0.5, nan, nan, 1, 0, nan, nan});
  EXPECT_VALUES(formula_result([](const auto& v) { return logsumexp(v[0], {1}); }, {&x}, f32({4, 1})),
                {0.693147, -infinity, 3, nan}, 1e-6);
}

TEST_P(Contract, LayerNormOfALargeMeanAndOfAConstantRow) {
  const Tensor x = vector_of(counting(4, 40000));
  EXPECT_VALUES(formula_result(row_norm, {&x}, x.desc()), {-1.341635, -0.447212, 0.447212, 1.341635}, 1e-6);
  for (const auto& [length, value] : {std::pair(256, 1234.0F), std::pair(768, 0.1F)}) {
    const Tensor flat(f32({length}), {value});
    EXPECT_VALUES(formula_result(row_norm, {&flat}, flat.desc()), Numbers(length), 1e-9);
  }
}

TEST_P(Contract, AProbabilityNearOneKeepsItsLogarithm) {
  const Tensor x = vector_of({0, -18});
  EXPECT_VALUES(formula_result([](const auto& v) { return log_softmax(v[0], {0}); }, {&x}, x.desc()),
                {-1.522998e-8, -18}, 1e-6, 0);
  EXPECT_VALUES(formula_result([](const auto& v) { return logsumexp(v[0], {0}); }, {&x}, f32({1})),
                {1.522998e-8}, 1e-6, 0);
}

TEST_P(Contract, NormsWhoseSquaresOverflowGiveNanAndNotZeros) {
  const Tensor x = vector_of({1e20, -2e20, 3e20});
  EXPECT_VALUES(formula_result(row_norm, {&x}, x.desc()), {nan, nan, nan});
  EXPECT_VALUES(formula_result([](const auto& v) { return rms_norm(v[0], {0}, 1e-5); }, {&x}, x.desc()),
                {nan, nan, nan});
}

TEST_P(Contract, TheExtremesOfNoBooleans) {
  const Tensor none(Desc(DType::boolean, {0}));
  const Desc one(DType::boolean, {1});
  EXPECT_VALUES(formula_result([](const auto& v) { return reduce_max(v[0], {0}); }, {&none}, one), {0});
  EXPECT_VALUES(formula_result([](const auto& v) { return reduce_min(v[0], {0}); }, {&none}, one), {1});
}

TEST_P(Contract, ExtremesKeepNanInAnyPlaceAndOrderZeros) {
  for (const std::int64_t length : {4, 37}) {
    for (const char* tag : {"ab", "ba"}) {
      // Row i has the odd value in place i.
      const auto extremes = [&](auto reduce, float usual, float odd) {
        Values values(length * length, usual);
        for (std::int64_t i = 0; i < length; ++i) values[i * length + i] = odd;
        const Tensor x(f32({length, length}, tag), values);
        return formula_result([&](const auto& v) { return reduce(v[0], {1}); }, {&x}, f32({length, 1}));
      };
      for (const auto reduce : {reduce_max, reduce_min}) {
        EXPECT_VALUES(extremes(reduce, nan, 42), Numbers(length, nan));
        EXPECT_VALUES(extremes(reduce, 42, nan), Numbers(length, nan));
      }
      EXPECT_VALUES(extremes(reduce_max, -0.0F, 0.0F), Numbers(length, 0.0));
      EXPECT_VALUES(extremes(reduce_min, 0.0F, -0.0F), Numbers(length, -0.0));
    }
  }
}

TEST_P(Contract, PaddingTakesNoPartInAReduction) {
  for (const std::byte padding : {std::byte{0}, std::byte{0xff}}) {
    const Tensor x(f32({1, 17, 1, 1}, "nChw16c"));
    std::ranges::fill(x.bytes(), padding);
    x.assign(counting(17, -20));
    EXPECT_VALUES(formula_result([](const auto& v) { return reduce_max(v[0], {1}); }, {&x}, f32({})), {-4});
    EXPECT_VALUES(formula_result([](const auto& v) { return mean(v[0], {1}); }, {&x}, f32({})), {-12});
    EXPECT_VALUES(formula_result([](const auto& v) { return reduce_sum(v[0] * 0 + 1, {1}); }, {&x}, f32({})),
                  {17});
  }
}

TEST_P(Contract, AReductionOverAnyAxesOfAnyLayoutIsAValue) {
  const Dims space{3, 19, 5, 7};
  for (const char* tag : {"nchw", "nhwc", "nChw8c", "NChw16n16c"}) {
    const Tensor x = integer_tensor(f32(space, tag), 1);
    for (unsigned set = 1; set < 16; ++set) {
      std::array<std::int64_t, 4> dims{};
      for (unsigned axis = 0; axis < 4; ++axis) dims[axis] = (set >> axis & 1U) != 0 ? 1 : space[axis];
      const Values sums = summed(x.values(), dims, space);
      const Tensor z(x.desc());
      const Tensor statistic(f32(dims));
      Program p;
      const Value input = p.input(x.desc());
      const Value sum = reduce_sum(input, axes_in(set));
      p.output(z.desc(), input - sum);
      p.output(statistic.desc(), sum + 1);
      run(compile(p, options()), x, z, statistic);
      EXPECT_VALUES(z.values(), each(Op::sub, x.values(), spread(sums, dims, space)), 1e-9)
          << tag << ", axes " << set;
      EXPECT_VALUES(statistic.values(), each(Op::add, sums, Values(sums.size(), 1)))
          << tag << ", axes " << set;
      expect_zero_padding(z);
    }
  }
}

TEST_P(Contract, ReductionsNestOverDifferentAxes) {
  const Tensor x(f32({2, 3}), {1, 5, 2, 7, 0, 3});
  const Formula formula = [](const auto& v) {
    return reduce_sum(v[0] - reduce_max(v[0], {0}), {1}) * reduce_min(reduce_sum(v[0], {0}), {1}) + v[0];
  };
  EXPECT_VALUES(formula_result(formula, {&x}, x.desc()), {-34, -30, -33, -18, -25, -22});
}

TEST_P(Contract, NestedReductionsBetweenBlocksOfTwoSizes) {
  const Tensor x(f32({7, 26}, "Ab8a"), counting(182));
  const Formula formula = [](const auto& v) { return reduce_max(v[0] - reduce_sum(v[0], {0, 1}), {1}); };
  Numbers expected;
  for (int row = 0; row < 7; ++row) expected.push_back(26 * row + 25 - 181 * 91);
  EXPECT_VALUES(formula_result(formula, {&x}, f32({7, 1}, "Ab4a")), expected);
}

TEST_P(Contract, ColumnSumsAndTheirTotalFromBlockedAndPlainTensors) {
  const Dims space{2, 16};
  const Tensor x = integer_tensor(f32(space, "Ba4b"), 1);
  const Tensor y = integer_tensor(f32(space), 2);
  const Tensor columns(f32({1, 16}));
  const Tensor total(f32({}));
  Program p;
  const Value first = p.input(x.desc());
  const Value product = first * p.input(y.desc());
  p.sum(columns.desc(), product);
  p.sum(total.desc(), product);
  run(compile(p, options()), x, y, columns, total);
  const Values products = each(Op::mul, x.values(), y.values());
  EXPECT_VALUES(columns.values(), summed(products, {1, 16}, space), 1e-9);
  EXPECT_VALUES(total.values(), summed(products, {1, 1}, space), 1e-9);
}

TEST_P(Contract, AnEmptyReductionGivesItsIdentity) {
  for (const auto& [type, least, most] :
       {std::tuple<DType, long double, long double>(DType::f32, -infinity, infinity),
        {DType::s32, -0x1p31L, 0x1p31L - 1}}) {
    const Tensor x(Desc(type, {2, 0}));
    const Desc z(type, {2, 1});
    EXPECT_VALUES(formula_result([](const auto& v) { return reduce_sum(v[0], {1}) + 3; }, {&x}, z), {3, 3});
    EXPECT_VALUES(formula_result([](const auto& v) { return reduce_max(v[0], {1}); }, {&x}, z),
                  {least, least});
    EXPECT_VALUES(formula_result([](const auto& v) { return reduce_min(v[0], {1}); }, {&x}, z), {most, most});
  }
}

TEST_P(Contract, IntegerSumsAreExactAndF64SumsKeepTheirPrecision) {
  const Formula total = [](const auto& v) { return reduce_sum(v[0], {0}); };
  const Tensor large = tensor_of({DType::s32, {1001}}, {2147483647});
  EXPECT_VALUES(formula_result(total, {&large}, {DType::s64, {}}), {2147483647.0L * 1001});
  const Tensor odd = tensor_of({DType::s64, {1001}}, {0x1p53L + 1});
  EXPECT_VALUES(formula_result(total, {&odd}, {DType::s64, {}}), {(0x1p53L + 1) * 1001});
  const std::int64_t terms = scaled(300'000);
  const Tensor tenths = tensor_of({DType::f64, {terms}}, {0.1});
  EXPECT_VALUES(formula_result(total, {&tenths}, {DType::f64, {}}), {static_cast<long double>(terms) * 0.1},
                2e-14);
}

TEST_P(Contract, TheGradientOfAnExtremeGoesWhereTiesSay) {
  // In memory, the order of the ties is the other way round.
  const Tensor x(f32({2, 3}, "ba"), {1, 5, 5, 5, 0, 5});
  const Tensor dz(f32({}), {8});
  for (const auto& [ties, expected] : {std::pair(Ties::first, Values{0, 8, 0, 0, 0, 0}),
                                       {Ties::second, {0, 0, 0, 0, 0, 8}},
                                       {Ties::split, {0, 2, 2, 2, 0, 2}}}) {
    for (const Formula& formula : {Formula([](const auto& v) {
                                     return reduce_max(v[0], {1, 0});
                                   }),
                                   Formula([](const auto& v) {
                                     return -reduce_min(-v[0], {0, 1});
                                   })}) {
      const Program backward = gradient(program_of(formula, {x.desc()}, dz.desc()), {0});
      EXPECT_VALUES(result(compile(backward, options(ties)), {&x, &dz}, x.desc()), expected, 1e-9);
    }
  }
}

TEST_P(Contract, SoftmaxAndNormsRunInPlace) {
  for (const Formula& formula : {row_softmax, row_norm}) {
    for (const Dims& dims : {Dims{50, 7}, Dims{3, 5000}}) {
      const Tensor x = random_tensor(f32(dims), 1);
      const Numbers expected = formula_result(formula, {&x}, x.desc());
      run(compile(program_of(formula, {x.desc()}, x.desc()), options()), x, x);
      EXPECT_VALUES(x.numbers(), expected);
    }
  }
}

TEST_P(Generated, AFewLongRowsHaveTheSameBitsOnAnyThreads) {
  const Tensor x(f32({2, scaled(300'001)}), random_values(10007, 1));
  for (const Formula& formula : {row_softmax, row_norm}) {
    const Kernel kernel = compile(program_of(formula, {x.desc()}, x.desc()), options());
    const Tensor z(x.desc());
    call_function(kernel, std::array{x.data(), z.data()});
    const Values expected = z.values();
    const int usual_threads = omp_get_max_threads();
    for (const int threads : {2, 7, 16}) {
      omp_set_num_threads(threads);
      EXPECT_VALUES(result(kernel, {&x}, x.desc()), expected) << threads << " threads";
    }
    omp_set_num_threads(usual_threads);
    int most_tasks = 0;
    const auto counting_pool = [&](int count, auto task) {
      most_tasks = std::max(most_tasks, count);
      while (count > 0) task(--count);
    };
    kernel.run_on(counting_pool, x.data(), z.data());
    EXPECT_VALUES(z.values(), expected);
    EXPECT_GT(most_tasks, x.desc().dims()[1] > 300'000 ? 2 : -1);
  }
}

// Every row's total and every column's is needed before any element can be written.
TEST_P(Contract, IntermediateResultsMayOutgrowTheStack) {
  const Dims space{2, 150'000, 2};
  const Tensor x = integer_tensor(f32(space), 1);
  const Formula formula = [](const auto& v) {
    return v[0] + reduce_max(reduce_sum(v[0], {0}) * reduce_sum(v[0] + reduce_sum(v[0], {1}), {2}), {1});
  };
  const Program program = program_of(formula, {x.desc()}, x.desc());
  const Tensor expected(x.desc());
  compile(program, {Backend::scalar}).run(x.data(), expected.data());
  EXPECT_VALUES(result(compile(program, options()), {&x}, x.desc()), expected.values());
}

TEST_P(Contract, BadAxesAndOutputsOfVaryingValuesAreRefused) {
  const auto refusal = [](const Formula& formula, const Desc& z) {
    return refusal_of([&] { compile(program_of(formula, {f32({2, 3})}, z), options()); });
  };
  EXPECT_MENTIONS(refusal([](const auto& v) { return mean(v[0], {2}); }, f32({2, 3})), "axis 2");
  EXPECT_MENTIONS(refusal([](const auto& v) { return mean(v[0], {-3}); }, f32({2, 3})), "axis -3");
  EXPECT_MENTIONS(refusal([](const auto& v) { return mean(v[0], {1, -1}); }, f32({2, 3})), "twice");
  EXPECT_MENTIONS(refusal([](const auto& v) { return mean(v[0], {0}); }, f32({2, 1})), "axis 1");
}

}  // namespace
}  // namespace eltjit::test

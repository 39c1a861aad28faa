// The reductions that keep a tuple, and scans.
#include "tests/conformance/fixture.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace eltjit::test {
namespace {

using Reduce = Value (*)(const Value&, const detail::AxisList&);

Formula along(Reduce reduce, std::vector<int> axes) {
  return [=](const auto& v) { return reduce(v[0], axes); };
}

Desc s64(const Dims& dims) { return {DType::s64, dims}; }

Numbers variances_of(const Values& values, std::int64_t length) {
  Numbers variances;
  for (auto row = values.begin(); row != values.end(); row += length) {
    const long double mean = std::accumulate(row, row + length, 0.0L) / length;
    const auto add_square = [&](long double sum, float x) { return sum + (x - mean) * (x - mean); };
    variances.push_back(std::accumulate(row, row + length, 0.0L, add_square) / length);
  }
  return variances;
}

TEST_P(Contract, VarianceIsAccurateFarFromZeroAndAfterAnOutlier) {
  for (const std::int64_t length : {3, 49, 768, 20011}) {
    for (const char* tag : {"ab", "ba", "Ab4a"}) {
      Values values = random_values(3 * length, 1, 1e6, 1e6 + 8);
      values[length] = 3e6;
      std::fill_n(values.end() - length, length / 2, -1e6);
      const Tensor x(f32({3, length}, tag), values);
      EXPECT_VALUES(formula_result(along(variance, {1}), {&x}, f32({3, 1})), variances_of(values, length),
                    5e-6, 0);
    }
  }
}

TEST_P(Contract, VarianceOfARepeatedInfinityOrNanIsNan) {
  const auto of_largest = [](const auto& v) { return variance(reduce_max(v[0], {0}), {0}); };
  const Tensor x(f32({2, 3}), {infinity, nan, 1, 0, 0, 0});
  EXPECT_VALUES(formula_result(of_largest, {&x}, f32({1, 3})), {nan, nan, 0});
}

TEST_P(Contract, VarianceOfEqualElementsIsExactlyZero) {
  for (const std::int64_t length : {1, 7, 1001, 70001}) {
    for (const float value : {0.1F, 16777215.0F, -3e38F, 1e-42F}) {
      const Tensor x(f32({length, 3}), {value});
      EXPECT_VALUES(formula_result(along(variance, {0}), {&x}, f32({1, 3})), {0, 0, 0});
      EXPECT_VALUES(formula_result(along(variance, {0, 1}), {&x}, f32({1, 1})), {0});
    }
  }
}

TEST_P(Contract, NormsOfLongRowsLoseNothingFarFromZero) {
  const std::int64_t length = 4096;
  const Tensor x = vector_of(random_values(length, 2, 1e6, 1e6 + 8));
  const Values values = x.values();
  const long double mean = std::accumulate(values.begin(), values.end(), 0.0L) / length;
  Numbers expected;
  for (const float value : values)
    expected.push_back((value - mean) / std::sqrt(variances_of(values, length)[0]));
  EXPECT_VALUES(formula_result([](const auto& v) { return layer_norm(v[0], {0}, 0); }, {&x}, x.desc()),
                expected, 1e-6);
}

TEST_P(Contract, ArgmaxTakesTheFirstOfEqualsAndTheFirstNan) {
  constexpr std::int64_t length = 70;
  for (const char* tag : {"ab", "ba", "aB16b", "Ba8b"}) {
    // Row i has the odd value from place i on.
    const auto positions = [&](Reduce reduce, float usual, float odd) {
      Values values(length * length, usual);
      for (std::int64_t i = 0; i < length; ++i) std::fill_n(&values[i * length + i], length - i, odd);
      const Tensor x(f32({length, length}, tag), values);
      return formula_result(along(reduce, {1}), {&x}, s64({length, 1}));
    };
    const Values places = counting(length);
    EXPECT_VALUES(positions(argmax, -infinity, 2), Numbers(places.begin(), places.end())) << tag;
    EXPECT_VALUES(positions(argmin, 2, 1), Numbers(places.begin(), places.end())) << tag;
    for (const Reduce reduce : {argmax, argmin}) {
      EXPECT_VALUES(positions(reduce, infinity, nan), Numbers(places.begin(), places.end())) << tag;
      EXPECT_VALUES(positions(reduce, nan, infinity), Numbers(length)) << tag;
      EXPECT_VALUES(positions(reduce, -infinity, -infinity), Numbers(length)) << tag;
      EXPECT_VALUES(positions(reduce, -0.0F, 0.0F), Numbers(length)) << tag;
      EXPECT_VALUES(positions(reduce, 0.0F, -0.0F), Numbers(length)) << tag;
    }
  }
}

TEST_P(Contract, ArgmaxCountsInRowMajorOrderInAnyLayout) {
  for (const char* tag : {"nchw", "nhwc", "nChw8c"}) {
    Values values(12 * 5 * 7);
    values[400] = values[69] = values[105] = 1;
    const Tensor x(f32({1, 12, 5, 7}, tag), values);
    EXPECT_VALUES(formula_result(along(argmax, {1, 2, 3}), {&x}, s64({1, 1, 1, 1})), {69}) << tag;
  }
}

TEST_P(Contract, ReductionsOfNothing) {
  const Tensor none(f32({0}));
  EXPECT_VALUES(formula_result(along(argmax, {0}), {&none}, s64({1})), {-1});
  EXPECT_VALUES(formula_result(along(reduce_prod, {0}), {&none}, f32({1})), {1});
  EXPECT_VALUES(formula_result(along(reduce_any, {0}), {&none}, f32({1})), {0});
  EXPECT_VALUES(formula_result(along(reduce_all, {0}), {&none}, f32({1})), {1});
  EXPECT_VALUES(formula_result(along(variance, {0}), {&none}, f32({1})), {nan});
}

TEST_P(Contract, AnyAndAllCountNanAsTrue) {
  const Tensor x(f32({3, 2}), {0, -0.0F, nan, 0, 1e-30F, -2});
  EXPECT_VALUES(formula_result(along(reduce_any, {1}), {&x}, {DType::boolean, {3, 1}}), {0, 1, 1});
  EXPECT_VALUES(formula_result(along(reduce_all, {1}), {&x}, {DType::boolean, {3, 1}}), {0, 0, 1});
}

TEST_P(Contract, AProductOverflowsOnlyIfItsResultDoes) {
  const Tensor x(f32({4, 4096}), {0x1p100F, 0x1p-100F, -0x1p-140F, 0x1p70F, 0x1p70F, -1, 1, 1});
  EXPECT_VALUES(formula_result(along(reduce_prod, {1}), {&x}, f32({4, 1})), {1, 1, 1, 1});
  const Tensor odd(f32({4, 2}), {0, infinity, -0.0F, 3, 0x1p-100F, 0x1p-45F, -1e30F, 1e30F});
  EXPECT_VALUES(formula_result(along(reduce_prod, {1}), {&odd}, f32({4, 1})),
                {nan, -0.0, 0x1p-145, -infinity});
  const Tensor whole = tensor_of({DType::s32, {40}}, Numbers(40, -3));
  EXPECT_VALUES(formula_result(along(reduce_prod, {0}), {&whole}, s64({1})), {-6289078614652622815.0L});
}

TEST_P(Contract, TheGradientOfAProductIsRightAtZeros) {
  const Tensor x(f32({3, 3}), {2, 3, 4, 2, 0, 4, 0, 3, 0});
  const Tensor g(f32({3, 1}), {10});
  const Program backward = gradient(program_of(along(reduce_prod, {1}), {x.desc()}, g.desc()), {0});
  EXPECT_VALUES(result(compile(backward, options()), {&x, &g}, x.desc()),
                (Values{120, 80, 60, 0, 80, 0, 0, 0, 0}), 1e-7);
}

TEST_P(Contract, CumsumAndItsGradientAlongEachAxisOfAnyLayout) {
  const Dims dims{2, 19, 3, 37};
  for (const char* tag : {"nchw", "nhwc", "nChw8c"}) {
    const Tensor x = integer_tensor(f32(dims, tag), 3);
    for (std::int64_t axis = 3, stride = 1; axis >= 0; stride *= dims[axis--]) {
      Values up_to = x.values();
      Values from = up_to;
      for (std::int64_t i = 0, j = std::ssize(from) - 1; j >= 0; ++i, --j) {
        if (i / stride % dims[axis] == 0) continue;
        up_to[i] += up_to[i - stride];
        from[j] += from[j + stride];
      }
      const Program forward = program_of(along(cumsum, {static_cast<int>(axis)}), {x.desc()}, x.desc());
      EXPECT_VALUES(result(compile(forward, options()), {&x}, x.desc()), up_to, 1e-9) << tag << axis;
      EXPECT_VALUES(result(compile(gradient(forward, {0}), options()), {&x, &x}, x.desc()), from, 1e-9)
          << tag << axis;
    }
  }
}

TEST_P(Contract, CumsumIsFiniteBeforeAnInfinityAndInfiniteAfter) {
  Values values(5000, 1);
  values[1234] = infinity;
  Numbers expected(5000, infinity);
  std::iota(expected.begin(), expected.begin() + 1234, 1);
  const Tensor x = vector_of(values);
  EXPECT_VALUES(formula_result(along(cumsum, {0}), {&x}, x.desc()), expected);
}

TEST_P(Contract, CumsumTakesOneAxis) {
  EXPECT_MENTIONS(refusal_of([] {
                    program_of(along(cumsum, {0, 1}), {f32({2, 2})}, f32({2, 2}));
                  }),
                  "one axis, not 2");
}

// `formula_result` fails unless the backend itself runs these.
TEST_P(Generated, SinkhornStaysGeneratedAtAnyLength) {
  const Tensor x = random_tensor(f32({64, 64}), 4);
  for (const int steps : {40, 200}) {
    const Formula sinkhorn = [&](const auto& v) {
      Value logits = v[0];
      for (int step = 0; step < steps; ++step) logits -= logsumexp(logits, {step % 2});
      return reduce_sum(exp(logits), {0});
    };
    EXPECT_VALUES(formula_result(sinkhorn, {&x}, f32({1, 64})), Numbers(64, 1), 1e-4);
  }
}

TEST_P(Generated, AWideSoftmaxOverRunTimeExtentsStaysGenerated) {
  const Desc desc(DType::f64, {dynamic(0), dynamic(1), 768});
  const Kernel kernel = compile(program_of(along(softmax, {1, 2}), {desc}, desc), options());
  for (const std::int64_t rows : {1, 2, 3, 50}) {
    std::array<std::int64_t, 2> extents{3, rows};
    const Tensor x(desc.bind(extents), {7});
    run(kernel, std::array<void*, 3>{x.data(), x.data(), extents.data()});
    EXPECT_VALUES(x.numbers(), Numbers(count_of(x.desc()), 1.0L / (768 * rows)), 1e-15, 0);
  }
}

TEST_P(Generated, ReductionsOverEverySetOfAxesStayGenerated) {
  const Tensor x(f32({2, 2, 2, 2, 2, 2, 2}), {1});
  const Formula all_sums = [](const auto& v) {
    Value total = v[0];
    for (unsigned set = 1; set < 128; ++set) {
      std::vector<int> axes;
      for (int axis = 0; axis < 7; ++axis) {
        if ((set >> axis & 1U) != 0) axes.push_back(axis);
      }
      total += reduce_sum(v[0], axes);
    }
    return total;
  };
  EXPECT_VALUES(formula_result(all_sums, {&x}, x.desc()), Numbers(128, std::pow(3, 7)));
}

}  // namespace
}  // namespace eltjit::test

// Padding and windows. Each tensor lies against a guard page.
#include "tests/conformance/fixture.hpp"

namespace eltjit::test {
namespace {

Program pooling(const Desc& windows, const Value& outside,
                Value (*reduce)(const Value&, const detail::AxisList&)) {
  Program program;
  program.output(f32({windows.dims()[0], 1}), reduce(program.input(windows, outside), {1}));
  return program;
}

TEST_P(Contract, PaddingNeverWinsAMaximumAndNanComesThrough) {
  const Desc windows = f32({7}).pad(0, 1, 1).window(0, 3, 2);
  const Kernel kernel = compile(pooling(windows, -infinity, reduce_max), options());
  for (const Edge edge : {Edge::front, Edge::back}) {
    const Tensor x(f32({7}), {-3, -2, -5, -infinity, -infinity, -infinity, nan}, edge);
    EXPECT_VALUES(result(kernel, {&x}, f32({4, 1})), (Values{-2, -2, -infinity, nan}));
  }
}

TEST_P(Contract, AMaximumsGradientGoesToOneRealElement) {
  const Program program = pooling(f32({5}).pad(0, 1, 1).window(0, 3, 2), -infinity, reduce_max);
  const Kernel backward = compile(gradient(program, {0}), options());
  const Tensor dz(f32({3, 1}), {1, 10, 100});
  const Tensor x = vector_of({-1, -1, -3, nan, -2});
  EXPECT_VALUES(result(backward, {&x, &dz}, x.desc()), (Values{1, 0, 0, 110, 0}));
  const Tensor lowest = vector_of(Values(5, -infinity));
  EXPECT_VALUES(result(backward, {&lowest, &dz}, x.desc()), (Values{1, 10, 0, 100, 0}));
}

// PyTorch's ceil_mode pads further at the end, and that part never counts.
TEST_P(Contract, AveragesHavePyTorchsDivisors) {
  const Tensor x = vector_of(counting(6, 1));
  const Tensor ones = vector_of({1});
  for (const bool counts_padding : {false, true}) {
    const int counted = counts_padding ? 1 : 0;
    Program program;
    const Value sum = reduce_sum(program.input(x.desc().pad(0, 1, 2).window(0, 3, 2)), {1});
    const Desc line = Desc::strided(DType::f32, {6 + 2 * counted}, {0});
    const Value count = reduce_sum(program.input(line.pad(0, 1 - counted, 2 - counted).window(0, 3, 2)), {1});
    program.output(f32({4, 1}), sum / count);
    EXPECT_VALUES(result(compile(program, options()), {&x, &ones}, f32({4, 1})),
                  counts_padding ? Values{1, 3, 5, 3} : Values{1.5, 3, 5, 6});
  }
}

TEST_P(Contract, AWindowMayBeAsLongAsThePaddedAxisButNoLonger) {
  const Tensor x = vector_of({1, 2, 3});
  const Desc padded = x.desc().pad(0, 1, 1);
  EXPECT_VALUES(result(compile(pooling(padded.window(0, 5), 10, reduce_sum), options()), {&x}, f32({1, 1})),
                Values{26});
  EXPECT_MENTIONS(refusal_of([&] { padded.window(0, 6); }), "longer than axis 0, of extent 5");
  EXPECT_MENTIONS(refusal_of([&] { padded.window(0, 2, 0); }), "at least 1");
  EXPECT_MENTIONS(refusal_of([&] { copy(f32({5}), padded); }), "input");
}

TEST_P(Contract, ElementsBetweenWindowsGetNoGradient) {
  const Tensor x = vector_of(counting(9));
  const Tensor dz(f32({3, 1}), {1, 2, 3});
  const Program program = pooling(x.desc().window(0, 2, 3), 0, reduce_sum);
  EXPECT_VALUES(result(compile(gradient(program, {0}), options()), {&x, &dz}, x.desc()),
                (Values{1, 1, 0, 2, 2, 0, 3, 3, 0}));
}

TEST_P(Contract, ARunTimeExtentMayBeShorterThanTheBorders) {
  Program program;
  program.output(f32({dynamic(0), 1}),
                 reduce_sum(program.input(f32({dynamic(0)}).pad(0, 3, 3).window(0, 7), 100), {1}));
  const Kernel kernel = compile(program, options());
  for (std::int64_t length : {1, 2, 3, 6, 7, 40}) {
    for (const Edge edge : {Edge::front, Edge::back}) {
      const Tensor x(f32({length}), {1}, edge);
      const Tensor z(f32({length}), edge);
      run(kernel, std::array<void*, 3>{x.data(), z.data(), &length});
      Values expected;
      for (std::int64_t i = 0; i < length; ++i)
        expected.push_back(
            static_cast<float>(700 - 99 * (std::min(i + 4, length) - std::max<std::int64_t>(i - 3, 0))));
      EXPECT_VALUES(z.values(), expected) << length;
    }
  }
}

Program depthwise(const Desc& x, const Desc& weights, const Desc& z) {
  Program program;
  const Value patches = program.input(x.pad(2, 1, 1).pad(3, 1, 1).window(2, 3, 2).window(3, 3, 2));
  program.output(z.at_axis(0), reduce_sum(patches * program.input(weights), {4, 5}));
  return program;
}

// The padded channels hold NaN, and `result` checks the zeros in the output's.
TEST_P(Contract, ADepthwiseConvolutionAndItsGradientsAreTheSameInEveryLayout) {
  const Dims image{2, 24, 9, 21}, half{2, 24, 5, 11};
  const Tensor weights = integer_tensor(f32({1, 24, 1, 1, 3, 3}, "aBcdef16b"), 1);
  const Values x = integer_tensor(f32(image), 2).values(), w = weights.values(),
               dz = integer_tensor(f32(half), 3).values();
  Values z(dz.size()), dx(x.size()), dw(w.size());
  for (std::int64_t i = 0; i < std::ssize(z) * 9; ++i) {
    const std::int64_t point = i / 9, plane = point / 55;
    const std::int64_t row = point / 11 % 5 * 2 + i % 9 / 3 - 1, column = point % 11 * 2 + i % 3 - 1;
    if (row < 0 || row >= 9 || column < 0 || column >= 21) continue;
    const std::int64_t from = (plane * 9 + row) * 21 + column, tap = plane % 24 * 9 + i % 9;
    z[point] += x[from] * w[tap];
    dx[from] += dz[point] * w[tap];
    dw[tap] += dz[point] * x[from];
  }
  const auto without_signed_zeros = [](const Values& values) {
    return each(Op::add, values, Values(values.size()));
  };
  for (const char* tag : {"nChw16c", "nhwc", "nchw"}) {
    const Tensor input(f32(image, tag), x, Edge::front), given(f32(half, tag), dz);
    const Program program = depthwise(input.desc(), weights.desc(), given.desc());
    EXPECT_VALUES(without_signed_zeros(result(compile(program, options()), {&input, &weights}, given.desc())),
                  z)
        << tag;
    for (const int chosen : {0, 1}) {
      const Values found = result(compile(gradient(program, {chosen}), options()), {&input, &weights, &given},
                                  (chosen == 0 ? input : weights).desc());
      EXPECT_VALUES(without_signed_zeros(found), chosen == 0 ? dx : dw) << tag;
    }
  }
}

TEST_P(Generated, AWindowsGradientRunsOnThreads) {
  const Tensor x(f32({1, 64, 112, 112}, "nChw16c"));
  const Tensor weights(f32({1, 64, 1, 1, 3, 3}, "aBcdef16b"));
  const Tensor dz(f32({1, 64, 56, 56}, "nChw16c"));
  int most_tasks = 0;
  compile(gradient(depthwise(x.desc(), weights.desc(), dz.desc()), {0}), options())
      .run_on([&](int count, auto /*task*/) { most_tasks = std::max(most_tasks, count); },
              static_cast<void*>(nullptr), weights.data(), dz.data(), x.data());
  EXPECT_GT(most_tasks, 1);
}

}  // namespace
}  // namespace eltjit::test

// Layouts and broadcasts.
#include "tests/conformance/fixture.hpp"

namespace eltjit::test {
namespace {

TEST_P(Contract, BlockedTimesChannels) {
  const std::vector<Dims> shapes{{1, 16, 2, 2}, {1, 16, 1, 1}, {2, 17, 1, 1},
                                 {3, 1, 2, 3},  {2, 40, 7, 7}, {1, 72, 5, 3}};
  for (const Dims& dims : shapes) {
    const Tensor x = random_tensor(f32(dims, "nChw16c"), 1);
    const Tensor y = random_tensor(f32({dims[0], dims[1]}, "nc"), 2);
    const Values scales = spread(y.values(), {dims[0], dims[1], 1, 1}, dims);
    for (const Op op : arithmetic) {
      EXPECT_VALUES(binary_result(op, x, y, x.desc()), each(op, x.values(), scales));
      EXPECT_VALUES(binary_result(op, y, x, x.desc()), each(op, scales, x.values()));
    }
  }
}

TEST_P(Contract, BlockedElementsLieWhereTheTagSays) {
  const Tensor x(f32({1, 5, 1, 2}), counting(10, 1));
  const Tensor z(f32({1, 5, 1, 2}, "nChw4c"));
  run(copy(x.desc(), z.desc(), options()), x, z);
  const auto* memory = static_cast<const float*>(z.data());
  EXPECT_VALUES(Values{memory, memory + 16}, {1, 3, 5, 7, 2, 4, 6, 8, 9, 0, 0, 0, 10, 0, 0, 0});
}

TEST_P(Contract, NamedTagsPlaceByLetterWhereDimsWouldAlsoFitAtTheEnd) {
  const Dims dims{16, 16, 16, 16};
  const Tensor x(f32(dims, "nChw16c"), {1});
  const Tensor y(f32({16, 16}, "nc"), counting(256));
  EXPECT_VALUES(binary_result(Op::mul, x, y, x.desc()), spread(y.values(), {16, 16, 1, 1}, dims));
}

TEST_P(Contract, PartialBlockPlusScalar) {
  const Tensor x = random_tensor(f32({8, 15, 5, 7}, "nChw8c"), 1);
  const Tensor y(f32({}), {2.5F});
  EXPECT_VALUES(binary_result(Op::add, x, y, x.desc()),
                each(Op::add, x.values(), Values(count_of(x.desc()), 2.5F)));
}

TEST_P(Contract, NanInPaddingGoesNowhere) {
  const Dims dims{2, 17, 3, 3};
  const Tensor x(f32(dims, "nChw16c"), counting(7, 1));
  EXPECT_VALUES(x.rest(), Values(270, nan));
  Program program;
  const Value value = program.input(x.desc());
  const Tensor successor(x.desc());
  const Tensor quotient(x.desc());
  const Tensor total(f32({2, 1, 3, 3}));
  program.output(x.desc(), value + 1.0F);
  program.output(x.desc(), value / value);  // NOLINT(misc-redundant-expression)
  program.sum(total.desc(), value);
  run(compile(program, options()), x, successor, quotient, total);

  const Values ones(count_of(x.desc()), 1);
  EXPECT_VALUES(successor.values(), each(Op::add, x.values(), ones));
  EXPECT_VALUES(quotient.values(), ones);
  EXPECT_VALUES(total.values(), summed(x.values(), {2, 1, 3, 3}, dims));
  expect_zero_padding(successor);
  expect_zero_padding(quotient);
}

TEST_P(Contract, BroadcastOnBothSidesKeepsTheOperandsInOrder) {
  const Tensor x = random_tensor(f32({180, 1}), 1);
  const Tensor y = random_tensor(f32({1, 256}), 2);
  const Dims space{180, 256};
  EXPECT_VALUES(binary_result(Op::sub, x, y, f32(space)),
                each(Op::sub, spread(x.values(), {180, 1}, space), spread(y.values(), {1, 256}, space)));
}

TEST_P(Contract, RankEightWithAlternateAxesBroadcast) {
  const Dims space{2, 3, 2, 3, 2, 3, 2, 3};
  const Tensor x = random_tensor(f32({2, 1, 2, 1, 2, 1, 2, 1}, "hgfedcba"), 1);
  const Tensor y = random_tensor(f32({3, 1, 3, 1, 3, 1, 3}), 2);
  EXPECT_VALUES(binary_result(Op::div, x, y, f32(space)),
                each(Op::div, spread(x.values(), x.desc().dims(), space),
                     spread(y.values(), {1, 3, 1, 3, 1, 3, 1, 3}, space)));
}

TEST_P(Contract, CopiesBetweenAnyTwoLayouts) {
  const Dims dims{3, 19, 3, 5};
  std::vector descs{Desc::strided(DType::f32, dims, {900, 40, 12, 2})};
  for (const char* tag :
       {"nchw", "nhwc", "dcba", "nChw4c", "nChw8c", "nChw16c", "nChw32c", "NChw16n16c", "ABcd4b8a2b"}) {
    descs.push_back(f32(dims, tag));
  }
  for (const Desc& from : descs) {
    const Tensor x(from, counting(count_of(from)));
    for (const Desc& to : descs) {
      const Kernel kernel = copy(from, to, options());
      EXPECT_VALUES(result(kernel, {&x}, to), counting(count_of(from))) << kernel.explain();
    }
  }
}

TEST_P(Contract, ShortInnerAxes) {
  for (const Desc& desc : {f32({2, 24, 7, 7}, "nchw"), f32({2, 3, 9, 11}, "nhwc")}) {
    const Dims& dims = desc.dims();
    const Tensor x = random_tensor(desc, 1);
    const Tensor y = random_tensor(f32({dims[1]}, "c"), 2);
    EXPECT_VALUES(binary_result(Op::sub, x, y, desc),
                  each(Op::sub, x.values(), spread(y.values(), {1, dims[1], 1, 1}, dims)));
  }
}

TEST(DefaultBackend, IsTheBestThatCanRun) {
  const Desc x = f32({128, 1536, 8, 8}, "nChw8c");
  const Desc y = f32({128, 1536, 1, 1}, "nChw8c");
  const std::array order{Backend::avx512, Backend::avx2, Backend::onednn, Backend::scalar};
  EXPECT_EQ(binary(Op::mul, x, y, x).backend(), *std::find_if(order.begin(), order.end(), can_run));
}

TEST(DefaultBackend, ServesBlocksThatDoNotDivideEachOther) {
  const Tensor x(f32({2, 25, 3}, "aBc6b"), counting(150));
  const Tensor z(f32({2, 25, 3}, "aBc8b"));
  copy(x.desc(), z.desc()).run(x.data(), z.data());
  EXPECT_VALUES(z.values(), counting(150));
  expect_zero_padding(z);
}

}  // namespace
}  // namespace eltjit::test

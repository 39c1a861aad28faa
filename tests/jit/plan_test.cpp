// Boxes and tiles.
#include "tests/jit/plans.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace eltjit::jit {
namespace {

using List = std::vector<std::int64_t>;

List extents(const Nest& nest) {
  List all;
  for (const Loop& loop : nest.loops) all.push_back(loop.length());
  return all;
}

List strides(const Nest& nest, int tensor) {
  List all;
  for (const Loop& loop : nest.loops) all.push_back(loop.strides[tensor].constant());
  return all;
}

void expect_unsupported(const core::Problem& problem) {
  try {
    generate(problem, {});
    ADD_FAILURE() << "no error";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Error::Code::unsupported) << error.what();
  }
}

TEST(Plan, TheHeadlineIsThreeLoopsWithTheScaleConstantInTheMiddle) {
  const Nest nest = first_nest(scaled_by_channel({2, 64, 7, 7}, "nChw16c"));
  EXPECT_EQ(extents(nest), (List{8, 49, 16}));
  EXPECT_EQ(strides(nest, 0), (List{784, 16, 1}));
  EXPECT_EQ(strides(nest, 1), (List{16, 0, 1}));
}

TEST(Plan, EqualLayoutsMergeIntoOneLoop) {
  for (const char* layout : {"nchw", "nhwc", "nChw8c", "NChw16n16c"}) {
    const Desc x = f32({16, 32, 3, 5}, layout);
    EXPECT_EQ(extents(first_nest(product(x, x, x))), List{7680}) << layout;
  }
}

TEST(Plan, APartialBlockIsASecondNestThatZeroesItsOwnPadding) {
  const std::vector<Nest> nests = nests_of(scaled_by_channel({1, 24, 5, 5}, "nChw16c"));
  ASSERT_EQ(nests.size(), 2U);
  EXPECT_EQ(extents(nests[1]), (List{25, 8}));
  EXPECT_TRUE(contains(nests[1].padded(), 2));
}

TEST(Plan, BoxesCoverTheSpaceOnce) {
  const core::Problem problem =
      product(f32({19, 37, 3, 2}, "NChw4n8c"), f32({19, 37, 3, 2}, "nChw32c"), f32({19, 37, 3, 2}, "nhwc"));
  std::vector<int> visits(std::size_t{19} * 37 * 3 * 2);
  for (const Box& box :
       cover_space(space_of(problem, nullptr), argument_tensors(problem, nullptr), 0b111, 0b1111)) {
    for (std::int64_t point = 0; point < points_in(box.loops); ++point) {
      Size offset = box.start[2];
      std::int64_t rest = point;
      for (const Loop& loop : box.loops) {
        offset += loop.strides[2] * (rest % loop.length());
        rest /= loop.length();
      }
      ++visits.at(offset.constant());
    }
  }
  EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), std::ssize(visits));
}

TEST(Plan, ThreeChannelsFoldIntoWholeVectors) {
  const Desc x = f32({1, 3, 32, 32}, "nhwc");
  EXPECT_EQ(first_nest(product(x, f32({3}, "c"), x)).tiling, Tiling::folded);
}

TEST(Plan, TensorsThatDisagreeOnTheFastestAxisAreTransposed) {
  const Desc x = f32({1, 64, 8, 8}, "nhwc");
  EXPECT_EQ(first_nest(product(x, f32({1, 64, 8, 8}, "nchw"), x)).tiling, Tiling::transposed);
}

TEST(Plan, TilesZeroThePaddingBesideThemInAnyTiling) {
  const Dims dims{2, 12, 20, 20};
  for (const char* layout : {"nchw", "nhwc", "nChw4c"}) {
    const std::vector<Nest> nests =
        nests_of(product(f32(dims, layout), f32(dims, layout), f32(dims, "nChw32c")));
    ASSERT_EQ(nests.size(), 1U) << layout;
    EXPECT_EQ(nests[0].zeroed, only(2)) << layout;
  }
}

TEST(Plan, ALongFoldIsLeftOutInL2WhereTheRowSaysSo) {
  const auto tiling = [](std::int64_t channels, std::int64_t width, Isa isa) {
    return first_nest(scaled_by_channel({1, channels, 7, width}, "nchw"), tuned_for(CpuKind::amd_zen, isa))
        .tiling;
  };
  EXPECT_EQ(tiling(512, 7, Isa::avx512), Tiling::rows);
  EXPECT_EQ(tiling(512, 7, Isa::avx2), Tiling::folded);
  EXPECT_EQ(tiling(512, 3, Isa::avx512), Tiling::folded);
  EXPECT_EQ(tiling(64, 7, Isa::avx512), Tiling::folded);
  EXPECT_EQ(tiling(65536, 7, Isa::avx512), Tiling::folded);
}

TEST(Plan, BlocksThatDoNotDivideAreUnsupported) {
  const Desc x = f32({1, 24, 2, 2}, "nChw8c");
  expect_unsupported(product(x, f32({1, 24, 2, 2}, "nChw3c"), x));
}

TEST(Plan, TooManyBoxesOrInstructionsSpendTheBudget) {
  Program vectors;
  Value total = 0;
  for (int axis = 0; axis < max_rank; ++axis) total += vectors.input(f32({31}, "a2a2a2a").at_axis(axis));
  vectors.sum({DType::f32, {31, 31, 31, 31, 1, 1, 1, 1}}, total);
  expect_unsupported(core::resolve(vectors, {}));

  const auto long_chain = [](Value x) {
    for (int step = 0; step < 4000; ++step) x = tanh(x);
    return x;
  };
  expect_unsupported(core::resolve(mapping(f32({15, 15}, "ab2a2a2b2b"), long_chain), {}));
  EXPECT_NO_THROW(generate(core::resolve(mapping(f32({1000, 1001}, "ab"), long_chain), {}), {}));
}

}  // namespace
}  // namespace eltjit::jit

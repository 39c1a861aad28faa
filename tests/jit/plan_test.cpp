#include "jit/plan/plan.hpp"

#include "tests/jit/plans.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace eltjit::jit {
namespace {

using List = std::vector<std::int64_t>;

List extents(const Nest& nest) {
  List all;
  for (const Loop& loop : nest.loops) all.push_back(loop.extent);
  return all;
}

List strides(const Nest& nest, int tensor) {
  List all;
  for (const Loop& loop : nest.loops) all.push_back(loop.strides[tensor]);
  return all;
}

Pass only_pass(const core::Problem& problem, const Target& target = {}) {
  const Plan plan = make_plan(problem, target);
  EXPECT_EQ(plan.passes.size(), 1U);
  return plan.passes.at(0);
}

Nest first_nest(const core::Problem& problem, const Target& target = {}) {
  return only_pass(problem, target).regions.at(0).nests.at(0);
}

core::Problem sum_of(const Desc& x, const std::vector<Desc>& sums) {
  Program program;
  const Value value = program.input(x);
  for (const Desc& sum : sums) program.sum(sum, value);
  return core::resolve(program, {});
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
  const Pass pass = only_pass(scaled_by_channel({1, 24, 5, 5}, "nChw16c"));
  ASSERT_EQ(pass.regions.size(), 2U);
  const Nest& partial = pass.regions[1].nests.at(0);
  EXPECT_EQ(extents(partial), (List{25, 8}));
  EXPECT_TRUE(contains(partial.padded(), 2));
}

TEST(Plan, BoxesCoverTheSpaceOnce) {
  const core::Problem problem =
      product(f32({19, 37, 3, 2}, "NChw4n8c"), f32({19, 37, 3, 2}, "nChw32c"), f32({19, 37, 3, 2}, "nhwc"));
  std::vector<int> visits(std::size_t{19} * 37 * 3 * 2);
  for (const Box& box : cover_space(problem, 0b111, ~AxisSet{0})) {
    for (std::int64_t point = 0; point < box.points(); ++point) {
      std::int64_t offset = box.start[2];
      std::int64_t rest = point;
      for (const Loop& loop : box.loops) {
        offset += rest % loop.extent * loop.strides[2];
        rest /= loop.extent;
      }
      ++visits.at(offset);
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
    const Pass pass = only_pass(product(f32(dims, layout), f32(dims, layout), f32(dims, "nChw32c")));
    ASSERT_EQ(pass.regions.size(), 1U) << layout;
    EXPECT_EQ(pass.regions[0].nests.at(0).zeroed, only(2)) << layout;
  }
}

TEST(Plan, BlocksThatDoNotDivideAreUnsupported) {
  const Desc x = f32({1, 24, 2, 2}, "nChw8c");
  try {
    make_plan(product(x, f32({1, 24, 2, 2}, "nChw3c"), x), {});
    FAIL() << "no error";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Error::Code::unsupported);
  }
}

TEST(Plan, WorkOnBroadcastInputsIsStaged) {
  const Desc x = f32({2, 64, 14, 14}, "nhwc");
  Program program;
  const Value activations = program.input(x);
  program.output(x, activations * sigmoid(program.input(f32({2, 64}, "nc"))));
  const Region region = only_pass(core::resolve(program, {})).regions.at(0);
  ASSERT_EQ(region.nests.size(), 2U);
  EXPECT_EQ(region.nests[0].body->written, only(staged_tensor));
  EXPECT_EQ(region.nests[0].points() * 14 * 14, region.nests[1].points());
  EXPECT_EQ(region.nests[1].body->read, only(0) | only(staged_tensor));
}

TEST(Plan, BothGradientsShareAPassWhereOneSideIsBroadcast) {
  const Desc x = f32({2, 32, 7, 7}, "nChw16c");
  const Desc y = f32({2, 32}, "nc");
  EXPECT_EQ(
      make_plan(core::resolve(core::binary_backward_program(Op::mul, x, y, x, x, y), {}), {}).passes.size(),
      1U);
}

TEST(Plan, EachSetOfSummedAxesTakesAPass) {
  const Desc rows = f32({6, 1}, "ab");
  EXPECT_EQ(make_plan(sum_of(f32({6, 5}, "ab"), {rows, f32({1, 5}, "ab"), rows}), {}).passes.size(), 2U);
}

TEST(Plan, ALongSumToFewElementsIsCutIntoChunksForThreads) {
  for (const std::int64_t kept : {1, 3, 1024, 3072}) {
    const Plan plan = make_plan(sum_of(f32({1000003, kept}, "ab"), {f32({1, kept}, "ab")}), {});
    ASSERT_EQ(plan.passes.size(), 2U) << kept;
    EXPECT_GT(plan.passes[0].max_tasks, 2) << kept;
    EXPECT_LE(plan.workspace_bytes, 64 << 10) << kept;
  }
}

TEST(Plan, OnlyLongSumsAreFlushed) {
  const auto is_flushed = [](std::int64_t length) {
    return only_pass(sum_of(f32({length, 8}, "ab"), {f32({1, 8}, "ab")})).regions.at(0).flush.has_value();
  };
  EXPECT_FALSE(is_flushed(49));
  EXPECT_TRUE(is_flushed(10000));
}

TEST(Plan, OnlyLongBodiesAndWideVectorsPrefetchALongRun) {
  const Desc x = f32({64, 1 << 20}, "ab");
  EXPECT_TRUE(first_nest(product(x, x, x)).prefetches.empty());
  EXPECT_EQ(first_nest(product(x, x, x), {Isa::avx512}).prefetches.size(), 3U);
  EXPECT_EQ(first_nest(core::resolve(core::unary_program(Op::tanh, x, x), {})).prefetches.size(), 2U);
}

TEST(Plan, AShortBodyTakesTwoLinesAtATimeFromMemory) {
  const core::Problem large = scaled_by_channel({32, 256, 56, 56}, "nChw16c");
  EXPECT_EQ(first_nest(large, {Isa::avx2}).interleave, 4);
  EXPECT_EQ(first_nest(large, {Isa::avx512}).interleave, 2);
  EXPECT_EQ(first_nest(scaled_by_channel({1, 64, 7, 7}, "nChw16c"), {Isa::avx512}).interleave, 4);
}

TEST(Plan, InputsPastL2AreLoadedWithoutMasks) {
  EXPECT_EQ(first_nest(scaled_by_channel({1, 64, 3, 4}, "nchw"), {Isa::avx512}).unmasked, 0U);
  EXPECT_EQ(first_nest(scaled_by_channel({64, 1024, 3, 4}, "nchw"), {Isa::avx512}).unmasked, only(0));
}

TEST(Plan, ALongFoldIsLeftOutInL2) {
  const auto tiling = [](std::int64_t channels, std::int64_t width, Isa isa) {
    return first_nest(scaled_by_channel({1, channels, 7, width}, "nchw"), {isa}).tiling;
  };
  EXPECT_EQ(tiling(512, 7, Isa::avx512), Tiling::rows);
  EXPECT_EQ(tiling(512, 7, Isa::avx2), Tiling::folded);
  EXPECT_EQ(tiling(512, 3, Isa::avx512), Tiling::folded);
  EXPECT_EQ(tiling(64, 7, Isa::avx512), Tiling::folded);
  EXPECT_EQ(tiling(65536, 7, Isa::avx512), Tiling::folded);
}

TEST(Plan, ThreadsAndStreamingStoresWaitForLargeTensors) {
  const Pass small = only_pass(scaled_by_channel({1, 64, 7, 7}, "nChw16c"));
  const Pass cached = only_pass(scaled_by_channel({1, 256, 56, 56}, "nChw16c"));
  const Pass large = only_pass(scaled_by_channel({32, 256, 56, 56}, "nChw16c"));
  EXPECT_EQ(small.max_tasks, 1);
  EXPECT_GT(cached.max_tasks, 1);
  EXPECT_EQ(cached.streamed, 0U);
  EXPECT_EQ(large.streamed, only(2));
}

}  // namespace
}  // namespace eltjit::jit

// What the rows of the tuning table make of tensors past L2.
#include "tests/jit/plans.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

namespace eltjit::jit {
namespace {

// With the caches that an Ice Lake Xeon reports.
Target xeon() {
  Target target = tuned_for(CpuKind::intel_server, Isa::avx512);
  target.l2_bytes = 1280 << 10;
  target.last_cache_bytes = 48 << 20;
  return target;
}

core::Problem main_job(std::int64_t mebibytes) {
  return scaled_by_channel({mebibytes, 256, 32, 32}, "nChw16c");
}

bool has_streams(const core::Problem& problem) {
  return std::ranges::any_of(nests_of(problem, xeon()),
                             [](const Nest& nest) { return nest.streams.length() == 4; });
}

TEST(Traffic, AServerWalksFourStreamsWithPrefetchesOnceTheDataLeavesL2) {
  EXPECT_FALSE(has_streams(scaled_by_channel({1, 64, 32, 32}, "nChw16c")));
  const Nest nest = first_nest(main_job(4), xeon());
  EXPECT_EQ(nest.streams.length(), 4);
  EXPECT_EQ(nest.streams.strides[0], 1 << 18);
  EXPECT_EQ(nest.prefetches.size(), 2U);
}

TEST(Traffic, ChainsNarrowTypesAndSumsGetStreamsToo) {
  const Desc x = f32({8, 256, 56, 56}, "nChw16c");
  const Desc narrow = x.with_type(DType::bf16);
  EXPECT_TRUE(has_streams(core::resolve(mapping(x, [](const Value& v) { return relu(v * v + 1); }), {})));
  EXPECT_TRUE(has_streams(product(narrow, narrow, narrow)));
  EXPECT_TRUE(has_streams(sum_of(x, {f32({8, 256}, "nc")})));
}

std::vector<Nest> nests_of_batch_norm(const Dims& dims) {
  const auto normalise = [](const Value& v) { return layer_norm(v, {0, 2, 3}, 1e-5); };
  std::vector<Nest> nests;
  for (const Pass& pass : passes_of(core::resolve(mapping(f32(dims, "nhwc"), normalise), {}), xeon()))
    std::ranges::copy(nests_of(pass), std::back_inserter(nests));
  return nests;
}

TEST(Traffic, ALargeNormReadsItsInputTwiceAndTheSecondTimeFromTheEnd) {
  const auto is_reversed = [](const Nest& nest) { return nest.loops[0].is_reversed; };
  const std::vector<Nest> nests = nests_of_batch_norm({32, 256, 28, 28});
  std::set<const Body*> readers;
  for (const Nest& nest : nests) {
    if (contains(nest.body->read, 0)) readers.insert(nest.body.get());
    if (nest.body->accumulated != 0) {
      EXPECT_FALSE(is_reversed(nest));
    }
  }
  EXPECT_EQ(readers.size(), 2U);
  EXPECT_TRUE(is_reversed(nests.back()));
  EXPECT_TRUE(std::ranges::none_of(nests_of_batch_norm({8, 64, 14, 14}), is_reversed));
}

TEST(Traffic, StoresStreamOnlyPastTheShareOfTheLastCache) {
  EXPECT_EQ(first_nest(main_job(4), xeon()).streamed, 0U);
  EXPECT_EQ(first_nest(main_job(8), xeon()).streamed, only(2));
  Target zen = tuned_for(CpuKind::amd_zen);
  EXPECT_EQ(first_nest(main_job(8), zen).streamed, 0U);
  zen.last_cache_sharers = 128;
  EXPECT_EQ(first_nest(main_job(8), zen).streamed, only(2));
}

TEST(Traffic, DenseOutputsStreamInEveryLayoutAndTiling) {
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    for (const char* layout : {"nchw", "nhwc", "nChw4c", "nChw8c", "nChw16c"}) {
      const Nest nest = first_nest(scaled_by_channel({32, 512, 28, 28}, layout), {isa});
      EXPECT_EQ(nest.streamed, only(2)) << layout;
      EXPECT_EQ(nest.stream_bytes, vector_bytes(isa)) << layout;
    }
    EXPECT_EQ(first_nest(scaled_by_channel({32, 3, 448, 448}, "nhwc"), {isa}).streamed, only(2));
    EXPECT_EQ(first_nest(scaled_by_channel({256, 2048, 7, 7}, "nchw"), {isa}).streamed, only(2));
  }
}

TEST(Traffic, OnZenOnlyLongBodiesAndWideVectorsPrefetchALongRun) {
  const Desc x = f32({64, 1 << 20}, "ab");
  const Target avx2 = tuned_for(CpuKind::amd_zen);
  EXPECT_TRUE(first_nest(product(x, x, x), avx2).prefetches.empty());
  EXPECT_EQ(first_nest(product(x, x, x), tuned_for(CpuKind::amd_zen, Isa::avx512)).prefetches.size(), 3U);
  EXPECT_EQ(first_nest(core::resolve(core::unary_program(Op::tanh, x, x), {}), avx2).prefetches.size(), 2U);
}

TEST(Traffic, OnZenABodyThatDoesNotPrefetchTakesTwoStreamsFromMemory) {
  const Target avx2 = tuned_for(CpuKind::amd_zen);
  EXPECT_EQ(first_nest(main_job(64), avx2).streams.length(), 2);
  EXPECT_EQ(first_nest(main_job(4), avx2).streams.length(), 1);
  EXPECT_EQ(first_nest(main_job(64), tuned_for(CpuKind::amd_zen, Isa::avx512)).streams.length(), 1);
}

TEST(Traffic, AShortBodyTakesTwoLinesAtATimeFromMemory) {
  EXPECT_EQ(first_nest(main_job(64), {Isa::avx2}).interleave, 4);
  EXPECT_EQ(first_nest(main_job(64), {Isa::avx512}).interleave, 2);
  EXPECT_EQ(first_nest(scaled_by_channel({1, 64, 7, 7}, "nChw16c"), {Isa::avx512}).interleave, 4);
}

TEST(Traffic, OnZenInputsPastL2AreLoadedWithoutMasks) {
  const Target zen = tuned_for(CpuKind::amd_zen, Isa::avx512);
  EXPECT_EQ(first_nest(scaled_by_channel({1, 64, 3, 4}, "nchw"), zen).unmasked, 0U);
  EXPECT_EQ(first_nest(scaled_by_channel({64, 1024, 3, 4}, "nchw"), zen).unmasked, only(0));
}

}  // namespace
}  // namespace eltjit::jit

// Stages, phases and the variants for run-time extents.
#include "tests/jit/plans.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <string>

namespace eltjit::jit {
namespace {

using Names = std::vector<std::string>;

// Without the nests that only clear and flush accumulators.
Names purposes_of(const Pass& pass) {
  Names names;
  for (const Nest& nest : nests_of(pass)) {
    const std::string purpose = nest.body->purpose;
    if (purpose.find("partial") == std::string::npos) names.push_back(purpose);
  }
  return names;
}

Program layer_norm_of(const Desc& x, const Desc& columns) {
  Program program;
  const Value normalised = layer_norm(program.input(x), {-1}, 1e-5F);
  const Value scaled = normalised * program.input(columns);
  program.output(x, scaled + program.input(columns));
  return program;
}

TEST(Phases, WorkOnBroadcastInputsIsStaged) {
  const Desc x = f32({2, 64, 14, 14}, "nhwc");
  Program program;
  const Value activations = program.input(x);
  program.output(x, activations * sigmoid(program.input(f32({2, 64}, "nc"))));
  const std::vector<Nest> nests = nests_of(core::resolve(program, {}));
  ASSERT_EQ(nests.size(), 2U);
  EXPECT_EQ(points_in(nests[0].loops) * 14 * 14, points_in(nests[1].loops));
  EXPECT_EQ(nests[1].body->read, only(0) | nests[0].body->written);
}

TEST(Phases, SoftmaxSweepsEachBlockThriceAndKeepsItsExponentials) {
  const std::vector<Pass> passes = passes_of(softmax_of(f32({1024, 768}, "ab")));
  ASSERT_EQ(passes.size(), 1U);
  EXPECT_EQ(purposes_of(passes[0]), (Names{"reduce", "finish", "reduce", "finish", "compute"}));
  const Nest last = nests_of(passes[0]).back();
  EXPECT_FALSE(contains(last.body->read, 0));
  EXPECT_LE(points_in(last.loops), 2 * Tuning::block_points);
}

TEST(Phases, ALongRowsMomentsTakeOneSweepAndAShortRowsTwo) {
  const auto sweeps = [](std::int64_t length) {
    const Pass pass =
        passes_of(core::resolve(layer_norm_of(f32({1024, length}, "ab"), f32({length}, "a")), {})).at(0);
    return std::ranges::count(purposes_of(pass), "reduce");
  };
  EXPECT_EQ(sweeps(768), 1);
  EXPECT_EQ(sweeps(64), 2);
}

TEST(Phases, AChainOfReductionsTakesLinearWork) {
  const auto longest_body = [](int steps) {
    const Program program = mapping(f32({64, 64}, "ab"), [&](Value x) {
      for (int step = 0; step < steps; ++step) x -= logsumexp(x, {step % 2});
      return x;
    });
    int cost = 0;
    for (const Pass& pass : passes_of(core::resolve(program, {}))) {
      for (const Nest& nest : nests_of(pass)) cost = std::max(cost, nest.body->cost);
    }
    return cost;
  };
  EXPECT_EQ(longest_body(60), longest_body(20));
}

TEST(Verify, FindsAReadBeforeItsWriteAndAnOutputLeftOut) {
  const core::Problem problem = softmax_of(f32({1024, 768}, "ab"));
  for (const bool drops_first : {true, false}) {
    Plan plan = plan_of(problem);
    std::vector<Step>& steps = plan.variants[0].passes[0].root.steps[0].region()->steps;
    steps.erase(drops_first ? steps.begin() : steps.end() - 1);
    EXPECT_THROW(verify(plan, problem, nullptr), Error);
  }
}

TEST(Phases, NoNormOverAdjacentAxesOutgrowsTheStack) {
  for (const Dims& dims : {Dims{1 << 20, 64}, Dims{4096, 50257}, Dims{3, 1 << 24}, Dims{1 << 16, 4096}}) {
    const Desc x = f32(dims, "ab");
    const Program forward = layer_norm_of(x, f32({dims[1]}, "a"));
    for (const Isa isa : {Isa::avx2, Isa::avx512}) {
      EXPECT_FALSE(generate(softmax_of(x), {isa}).run_order.outgrows_stack) << dims[0];
      EXPECT_FALSE(generate(core::resolve(forward, {}), {isa}).run_order.outgrows_stack) << dims[0];
    }
  }
}

TEST(Phases, LayerNormsBackwardReadsTheMemoryOnce) {
  const Program backward = gradient(layer_norm_of(f32({4096, 768}, "ab"), f32({768}, "a")), {0, 1, 2});
  const std::vector<Pass> passes = passes_of(core::resolve(backward, {}));
  ASSERT_EQ(passes.size(), 2U);
  EXPECT_GE(passes[0].tasks.count(nullptr), 8);
  for (const Nest& nest : nests_of(passes[1])) EXPECT_EQ(nest.body->read & 0b1111U, 0U);
}

TEST(Phases, SoDoesInstanceNormsThoughItsGainsKeepSomeOfTheRowsAxes) {
  const Desc x = f32({16, 64, 28, 28}, "nChw16c");
  Program forward;
  const Value normalised = layer_norm(forward.input(x), {2, 3}, 1e-5F);
  forward.output(x, normalised * forward.input(f32({64}, "c")));
  const std::vector<Pass> passes = passes_of(core::resolve(gradient(forward, {0, 1}), {}));
  ASSERT_EQ(passes.size(), 2U);
  for (const Nest& nest : nests_of(passes[1])) EXPECT_EQ(nest.body->read & 0b111U, 0U);
}

TEST(Phases, BothGradientsShareAPassWhereOneSideIsBroadcast) {
  const Desc x = f32({2, 32, 7, 7}, "nChw16c");
  const Desc y = f32({2, 32}, "nc");
  EXPECT_EQ(passes_of(core::resolve(core::binary_backward_program(Op::mul, x, y, x, x, y), {})).size(), 1U);
}

TEST(Phases, RowAndColumnSumsShareOneThreadedSweepInEitherOrder) {
  const Desc rows = f32({8192, 1}, "ab");
  const Desc columns = f32({1, 768}, "ab");
  for (const std::vector<Desc>& sums : {std::vector{rows, columns}, std::vector{columns, rows}}) {
    const std::vector<Pass> passes = passes_of(sum_of(f32({8192, 768}, "ab"), sums));
    ASSERT_EQ(passes.size(), 2U);
    EXPECT_GE(passes[0].tasks.count(nullptr), 16);
    for (const Nest& nest : nests_of(passes[1])) EXPECT_FALSE(contains(nest.body->read, 0));
  }
}

TEST(Phases, ALongSumToFewElementsIsCutIntoChunksForThreads) {
  for (const std::int64_t kept : {1, 3, 1024, 3072}) {
    const Plan plan = plan_of(sum_of(f32({1000003, kept}, "ab"), {f32({1, kept}, "ab")}));
    ASSERT_EQ(plan.variants[0].passes.size(), 2U) << kept;
    EXPECT_GT(plan.variants[0].passes[0].tasks.count(nullptr), 2) << kept;
    EXPECT_LE(plan.variants[0].workspace_bytes.constant(), rooms[0].chunk_bytes) << kept;
  }
}

TEST(Phases, PartialResultsAreClearedUnlessEachVectorOfThemIsApart) {
  const auto is_cleared = [](const char* layout) {
    Program program;
    const Value first = program.input(f32({2, 16}, layout));
    program.sum(f32({1, 16}, "ab"), first * program.input(f32({2, 16}, "ab")));
    const Nest nest = nests_of(core::resolve(program, {})).at(0);
    return nest.body->accumulated == 0;
  };
  EXPECT_FALSE(is_cleared("ab"));
  EXPECT_TRUE(is_cleared("Ba4b"));
}

TEST(Phases, ChunksDoNotCutRowsIntoScraps) {
  const Pass pass = passes_of(sum_of(f32({72, 24, 1024}, "abc"), {f32({1, 24, 1}, "abc")})).at(0);
  EXPECT_GT(pass.tasks.count(nullptr), 8);
  for (const Nest& nest : nests_of(pass)) {
    if (contains(nest.body->read, 0)) {
      EXPECT_EQ(nest.loops.back().length(), 1024);
    }
  }
}

TEST(Phases, OnlyLongSumsAreFlushed) {
  const auto is_flushed = [](std::int64_t length) {
    return std::ranges::any_of(nests_of(sum_of(f32({length, 8}, "ab"), {f32({1, 8}, "ab")})),
                               [](const Nest& nest) { return !nest.flushes.empty(); });
  };
  EXPECT_FALSE(is_flushed(49));
  EXPECT_TRUE(is_flushed(10000));
}

TEST(Phases, GroupsOfEightChannelsFillVectorsOfSixteen) {
  for (const char* layout : {"nChw16c", "nhwc"}) {
    const Desc x = f32({64, 256, 7, 7}, layout).split(1, 32);
    const Program program = mapping(x, [](const Value& v) { return layer_norm(v, {2, 3, 4}, 1e-5F); });
    for (const Nest& nest : nests_of(core::resolve(program, {}), {Isa::avx512})) {
      if (contains(nest.body->read, 0)) {
        EXPECT_EQ(nest.loops.back().length() % 16, 0) << layout;
      }
    }
  }
}

TEST(Variants, OnlyRowsOfRunTimeLengthNeedGuardsOnIt) {
  const Plan lengths = plan_of(softmax_of({DType::f32, {dynamic(0), 12, dynamic(1)}}));
  ASSERT_EQ(lengths.variants.size(), 3U);
  EXPECT_EQ(text_of(lengths.variants[0].guards.at(0).size), "d1");
  EXPECT_TRUE(lengths.variants[2].guards.empty());
  for (const Variant& variant : lengths.variants) EXPECT_EQ(variant.workspace_bytes, 0);
}

TEST(Variants, TheHeadlineKeepsItsThreeLoopsAndStreamsOnlyWhenLarge) {
  const Desc x = f32({dynamic(0), 64, dynamic(1), dynamic(2)}, "nChw16c");
  const Plan plan = plan_of(product(x, f32({dynamic(0), 64}, "nc"), x), tuned_for(CpuKind::amd_zen));
  const Nest nest = nests_of(plan.variants.at(0).passes.at(0)).at(0);
  ASSERT_EQ(nest.loops.size(), 3U);
  EXPECT_EQ(text_of(nest.loops[0].extent), "4*d0");
  EXPECT_EQ(text_of(nest.loops[1].extent), "d2*d1");
  EXPECT_EQ(plan.variants.front().passes[0].streamed, 0U);
  EXPECT_EQ(plan.variants.back().passes[0].streamed, only(2));
}

}  // namespace
}  // namespace eltjit::jit

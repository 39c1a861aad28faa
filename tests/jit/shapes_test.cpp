#include "jit/operators/narrowing.hpp"
#include "jit/vector/places.hpp"
#include "tests/jit/plans.hpp"

#include <gtest/gtest.h>

namespace eltjit::jit {
namespace {

const Target avx2{Isa::avx2};
const Target avx512{Isa::avx512};
const Target vbmi{.isa = Isa::avx512, .has_vbmi = true};

Nest copying(const Desc& from, const Desc& to, const Target& target) {
  return first_nest(core::resolve(core::copy_program(from, to), {}), target);
}

// Of z = formula(x, y).
template <class Formula>
int lane_bytes(DType type, Formula formula, std::optional<DType> result = {}) {
  Program program;
  const Desc desc(type, {4096});
  const Value x = program.input(desc);
  program.output(desc.with_type(result.value_or(type)), formula(x, program.input(desc)));
  return first_nest(core::resolve(program, {})).body->lane_bytes;
}

Places every(int step, int count) {
  Places places;
  for (int lane = 0; lane < count; ++lane) places.add({0, std::int64_t{lane} * step});
  return places;
}

TEST(Narrowing, BytesStayBytesWhereSaturationCannotTell) {
  using V = const Value&;
  EXPECT_EQ(lane_bytes(DType::s8, [](V x, V y) { return x + y; }), 1);
  EXPECT_EQ(lane_bytes(DType::s8, [](V x, V y) { return clamp(x - y, -5, 100); }), 1);
  EXPECT_EQ(lane_bytes(DType::u8, [](V x, V y) { return select(x > y, x - y, 7); }), 1);
  EXPECT_EQ(lane_bytes(
                DType::u8, [](V x, V y) { return x < y; }, DType::boolean),
            1);
  EXPECT_EQ(lane_bytes(DType::boolean, [](V x, V y) { return x & ~y; }), 1);
  EXPECT_EQ(lane_bytes(DType::s8, [](V x, V y) { return x + y - y; }), 4);
  EXPECT_EQ(lane_bytes(
                DType::u8, [](V x, V y) { return x + y > x; }, DType::boolean),
            4);
  EXPECT_EQ(lane_bytes(DType::s8, [](V x, V /*y*/) { return x + 0.5F; }), 4);
  EXPECT_EQ(lane_bytes(DType::s8, [](V x, V /*y*/) { return x - 200; }), 4);
}

TEST(Narrowing, ACopyKeepsItsStoredLanesUnlessItMustSaturate) {
  const auto first = [](const Value& x, const Value& /*y*/) { return x; };
  EXPECT_EQ(lane_bytes(DType::bf16, first), 2);
  EXPECT_EQ(lane_bytes(DType::f8_e4m3, first), 1);
  EXPECT_EQ(lane_bytes(DType::f8_e5m2, first), 4);
}

TEST(Narrowing, OnlyABodyWithNothingNarrowerHasLanesOfEightBytes) {
  const auto larger = [](const Value& x, const Value& y) { return select(x > y, x, y); };
  EXPECT_EQ(lane_bytes(DType::f64, larger), 8);
  EXPECT_EQ(lane_bytes(DType::f64, larger, DType::f32), 4);
}

TEST(Narrowing, IndicesAreComputedInThirtyTwoBitsWhileTheyFit) {
  const auto type_of_scaled_index = [](std::int64_t factor) {
    Program program;
    program.output(Desc(DType::s64, {1024}), program.index(0) * factor);
    const core::Problem problem = core::resolve(program, {});
    return working_types(problem)[problem.tensors[0].value];
  };
  EXPECT_EQ(type_of_scaled_index(1 << 21), Type::s32);
  EXPECT_EQ(type_of_scaled_index(1 << 22), Type::s64);
}

TEST(Routes, NearPlacesArePermutedAndDistantOnesMovedInTurn) {
  using Kind = Route::Kind;
  EXPECT_EQ(load_route(VectorUnit(vbmi), 1, every(3, 64)).kind, Kind::windows);
  EXPECT_EQ(load_route(VectorUnit(avx2), 1, every(3, 32)).kind, Kind::quad_windows);
  EXPECT_EQ(load_route(VectorUnit(avx2), 4, every(-1, 8)).kind, Kind::windows);
  EXPECT_EQ(load_route(VectorUnit(avx512), 4, every(100, 16)).kind, Kind::runs);
  EXPECT_EQ(store_route(VectorUnit(avx512), 2, every(2, 16)).kind, Kind::windows);
  EXPECT_EQ(store_route(VectorUnit(avx2), 2, every(2, 8)).kind, Kind::runs);
}

TEST(Routes, WindowsHoldEveryPlaceAndReachPastNone) {
  for (const int step : {-5, -1, 2, 3, 17}) {
    const Places places = every(step, 11);
    const Windows windows(places, Readable().with(places), 16);
    const auto [first, last] = std::ranges::minmax(places.all(), {}, &Place::offset);
    for (const Place place : places.all()) {
      const Place start = windows.start(windows.of(place));
      EXPECT_TRUE(first.offset <= start.offset && start.offset <= place.offset) << step;
      EXPECT_LE(start.offset + windows.width(), last.offset + 1) << step;
    }
  }
}

TEST(Shapes, BytesAreTransposedAsTheyAreStored) {
  const Desc x(DType::s8, {384, 320}, "ab");
  for (const Target& target : {avx2, avx512}) {
    const Nest nest = copying(x, Desc(DType::s8, x.dims(), "ba"), target);
    EXPECT_EQ(nest.body->lane_bytes, 1);
    EXPECT_EQ(nest.transposed, only(0));
    EXPECT_EQ(nest.loops.end()[-2].step % quad_bytes, 0);
  }
}

TEST(Shapes, AnImageIsReadOnceForAllItsPlanes) {
  const Dims dims{1, 3, 224, 224};
  const Nest nest = copying(Desc(DType::u8, dims, "nhwc"), f32(dims, "nchw"), vbmi);
  EXPECT_EQ(nest.loops.end()[-2].step, 3);
  EXPECT_EQ(nest.transposed, 0U);
}

TEST(Shapes, VectorsRunThroughAsManyShortLoopsAsFillThem) {
  const Dims dims{100, 2, 3};
  EXPECT_EQ(copying(f32(dims, "acb"), f32(dims, "abc"), avx512).vector_loops, 3);
}

TEST(Shapes, AFoldAndATransposeCombine) {
  const Dims dims{8, 72, 7};
  const Nest nest = copying(f32(dims, "cba"), f32(dims, "abc"), avx512);
  EXPECT_EQ(nest.vector_loops, 2);
  EXPECT_EQ(nest.transposed, only(0));
}

}  // namespace
}  // namespace eltjit::jit

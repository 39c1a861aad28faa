#include "jit/lower/routine.hpp"

#include "jit/generate.hpp"
#include "jit/lower/masks.hpp"
#include "tests/jit/plans.hpp"

#include <gtest/gtest.h>

namespace eltjit::jit {
namespace {

std::vector<Primitive> scheduled(const Routine& routine) {
  std::vector<Primitive> primitives;
  for (const std::int32_t id : schedule(routine))
    primitives.push_back(routine.code.instructions()[id].primitive);
  return primitives;
}

TEST(VectorCode, EqualInstructionsMerge) {
  VectorCode code;
  const Vec one = Vec{&code}.constant(1);
  const Vec two = one.constant(2);
  const std::int32_t sum = (one + two).id;
  for (int filler = 0; filler < 1000; ++filler) one.bits(filler);
  EXPECT_EQ((one + two).id, sum);
  EXPECT_NE((one - two).id, sum);
}

TEST(Schedule, InvariantsLeaveTheirLoopAndDeadCodeGoes) {
  RoutineBuilder builder(32, true);
  builder.enter(Scope::Kind::counted, 10, {32, 0, 32}, only(0) | only(2));
  const Vec x = builder.read(Primitive::load, 0, 0, 32);
  const Vec scale = sqrt(builder.read(Primitive::broadcast, 1, 0, 4));
  to_int(x);
  builder.write(Primitive::store, 2, 0, 32, x * scale);
  builder.leave();
  using enum Primitive;
  EXPECT_EQ(scheduled(builder.finish()), (std::vector{broadcast, sqrt, enter, load, mul, store, leave}));
}

TEST(Masks, AComparisonJoinsTheBitwiseOperationsThatUseIt) {
  RoutineBuilder builder(64, true);
  const Vec x = builder.read(Primitive::load, 0, 0, 64);
  const Vec is_low = compare(x, Compare::le, x.constant(0));
  const Vec kept = and_not(is_low, x);
  builder.write(Primitive::store, 1, 0, 64, and_not(x, kept | is_low));
  Routine routine = builder.finish();
  fuse_comparisons(routine.code);
  using enum Primitive;
  EXPECT_EQ(scheduled(routine), (std::vector{load, keep_where, set_where, bit_and_not, store}));
  EXPECT_EQ(static_cast<Compare>(routine.code.instructions()[kept.id].immediate), Compare::not_le);
}

TEST(Generate, TheHeadlineFitsAPageOnBothIsas) {
  for (const Isa isa : {Isa::avx2, Isa::avx512}) {
    for (const Dims& dims : {Dims{1, 64, 7, 7}, Dims{32, 256, 56, 56}, Dims{32, 72, 28, 28}}) {
      EXPECT_LE(generate(scaled_by_channel(dims, "nChw16c"), {isa}).bytes.size(), 4096U);
    }
  }
}

}  // namespace
}  // namespace eltjit::jit

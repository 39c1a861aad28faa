#include "jit/lower/routine.hpp"

#include "jit/generate.hpp"
#include "tests/jit/plans.hpp"

#include <gtest/gtest.h>

namespace eltjit::jit {
namespace {

std::vector<Primitive> scheduled(const Routine& routine) {
  std::vector<Primitive> primitives;
  for (const std::int32_t id : running_order(routine))
    primitives.push_back(routine.code.instructions()[id].primitive);
  return primitives;
}

TEST(VectorCode, EqualInstructionsMerge) {
  VectorCode code({});
  const Vec one = Vec{&code}.constant(1);
  const Vec two = one.constant(2);
  const std::int32_t sum = (one + two).id;
  for (int filler = 0; filler < 1000; ++filler) one.bits(filler);
  EXPECT_EQ((one + two).id, sum);
  EXPECT_NE((one - two).id, sum);
}

TEST(Schedule, InvariantsLeaveTheirLoopAndDeadCodeGoes) {
  RoutineBuilder builder({}, true);
  builder.enter({Scope::Kind::counted, 10}, only(0) | only(2));
  const Vec x = builder.read(Primitive::load, Type::f32, 0, 0, 32);
  const Vec scale = sqrt(builder.read(Primitive::broadcast, Type::f32, 1, 0, 4));
  to_int(x);
  builder.write(Primitive::store, 2, 0, 32, x * scale);
  builder.leave();
  using P = Primitive;
  EXPECT_EQ(scheduled(builder.finish()),
            (std::vector{P::broadcast, P::sqrt, P::enter, P::load, P::mul, P::store, P::leave}));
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

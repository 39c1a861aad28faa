// `uniform`: its generator, and what its values depend on.
#include "ref/random.hpp"

#include "tests/conformance/fixture.hpp"

#include <algorithm>

namespace eltjit::test {
namespace {

// The known answers that Random123 publishes for threefry2x32, each pair of words with the first one low.
TEST(Threefry, GivesThePublishedAnswers) {
  constexpr std::uint64_t ones = ~std::uint64_t{0};
  constexpr std::uint64_t key = 0x03707344'13198a2e;
  constexpr std::uint64_t counter = 0x85a308d3'243f6a88;
  EXPECT_EQ(ref::threefry(0, 0), 0x99ba4efe'6b200159U);
  EXPECT_EQ(ref::threefry(ones, ones), 0xbb002be7'1cb996fcU);
  EXPECT_EQ(ref::threefry(key, counter), 0x483df7a0'c4923a9cU);
}

TEST_P(Contract, UniformDependsOnlyOnTheSeedAndTheRowMajorPosition) {
  const Dims dims{3, 19, 5, 7};
  for (const std::int64_t seed : {std::int64_t{0}, std::int64_t{-5}, std::int64_t{0x03707344'13198a2e}}) {
    Values expected(count_of(f32(dims)));
    for (std::int64_t i = 0; i < std::ssize(expected); ++i) expected[i] = ref::uniform(seed, i);
    const Tensor given = tensor_of({DType::s64, {}}, {static_cast<long double>(seed)});
    for (const char* tag : {"nchw", "nhwc", "nChw16c"}) {
      const Desc z = f32(dims, tag);
      Program constant;
      constant.output(z, constant.uniform(seed));
      EXPECT_VALUES(result(compile(constant, options()), {}, z), expected) << tag;
      Program loaded;
      loaded.output(z, loaded.uniform(loaded.input(given.desc())));
      EXPECT_VALUES(result(compile(loaded, options()), {&given}, z), expected) << tag;
    }
  }
  EXPECT_EQ(ref::uniform(0, 0), 0x6b2001p-24F);
}

TEST_P(Contract, DropoutsGradientMakesTheSameMaskAgain) {
  const Tensor x(f32({scaled(100), 1000}), {1});
  const Tensor seed = tensor_of({DType::s32, {}}, {42});
  Program p;
  const Value input = p.input(x.desc());
  p.output(x.desc(), select(p.uniform(p.input(seed.desc())) < 0.25F, 0, input * 2));
  const Values kept = result(compile(p, options()), {&x, &seed}, x.desc());
  EXPECT_NEAR(static_cast<double>(std::ranges::count(kept, 0.0F)) / kept.size(), 0.25, 0.03);
  EXPECT_VALUES(result(compile(gradient(p, {0}), options()), {&x, &seed, &x}, x.desc()), kept);
  EXPECT_MENTIONS(refusal_of([&] { p.uniform(input); }), "f32");
}

}  // namespace
}  // namespace eltjit::test

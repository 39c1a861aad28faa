// Slices, splits, negative strides and dynamic values: what they mean, and what `run` demands of them.
#include "core/single_ops.hpp"
#include "tests/core/helpers.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

namespace eltjit::test {
namespace {

using Floats = std::vector<float>;

constexpr std::int64_t n = dynamic(0);
constexpr std::int64_t m = dynamic(1);
const Desc blocked{f32, {2, 24, 3}, "nCw16c"};

// Where the elements of a view lie, in row-major order.
Floats offsets(const Desc& view) {
  Floats places(1024);
  std::iota(places.begin(), places.end(), -512.0F);
  const Desc plain{f32, view.dims()};
  Floats result(plain.bytes() / sizeof(float));
  copy(view, plain, {.backend = Backend::scalar}).run(&places[512], result.data());
  return result;
}

TEST(Views, NegativeStridesCountFromElementZero) {
  const Desc flipped = Desc::strided(f32, {2, 3}, {-4, 1});
  EXPECT_EQ(flipped.bytes(), 28U);
  EXPECT_EQ(offsets(flipped), Floats({0, 1, 2, -4, -3, -2}));
  EXPECT_EQ(offsets(flipped.slice(0, 1, 1).slice(-1, 1, 2)), Floats({-3, -2}));
  EXPECT_EQ(resolved(core::fill_program(flipped)).tensors[1].first_byte, -16);
  EXPECT_INVALID(fill(Desc::strided(f32, {2, 3}, {-2, 1})), "overlaps itself");
  EXPECT_PAST_LIMIT(Desc::strided(f32, {2}, {INT64_MIN}), "2^47");
}

TEST(Views, ASliceIsPartOfTheWholeTensor) {
  const Floats whole = offsets(blocked);
  for (const auto& [start, count] : {std::pair{0, 16}, {16, 8}, {5, 13}, {23, 1}, {24, 0}}) {
    const Desc part = blocked.slice(0, 1, 1).slice(1, start, count);
    EXPECT_EQ(offsets(part),
              Floats(whole.begin() + (24 + start) * 3, whole.begin() + (24 + start + count) * 3));
    EXPECT_EQ(part.bytes(), count == 0 ? 0 : blocked.bytes());
    EXPECT_TRUE(detail::is_slice(part));
  }
  EXPECT_EQ(blocked.slice(1, 0, 24), blocked);
  EXPECT_EQ(blocked.slice(1, 3, 20).slice(1, 14, 2), blocked.slice(1, 17, 2));
  EXPECT_NE(blocked.slice(1, 1, 2), blocked.slice(1, 2, 2));
  EXPECT_NE(blocked.slice(1, 0, 20), Desc(f32, {2, 20, 3}, "nCw16c"));
}

TEST(Views, OnlyASliceThatEndsTheAxisWritesPadding) {
  const Desc channels{f32, {1, 5}, "nC4c"};
  const float one = 1;
  Floats z(8, 9);
  fill(channels.slice(1, 3, 1)).run(&one, z.data());
  EXPECT_EQ(z, Floats({9, 9, 9, 1, 9, 9, 9, 9}));
  fill(channels.slice(1, 4, 1)).run(&one, z.data());
  EXPECT_EQ(z, Floats({9, 9, 9, 1, 1, 0, 0, 0}));
}

TEST(Views, ASplitKeepsEachElementInItsPlace) {
  const Desc nested{f32, {4, 32}, "AB4b2a4b"};
  for (const Desc& desc : {blocked, nested, nested.slice(1, 8, 16), Desc::strided(f32, {2, 24}, {1, -3})}) {
    for (const std::int64_t rest : {1, 2, 4, 8}) {
      const Desc parts = desc.split(1, desc.dims()[1] / rest);
      EXPECT_EQ(offsets(parts), offsets(desc)) << rest;
      EXPECT_EQ(parts.bytes(), desc.bytes());
    }
    EXPECT_EQ(offsets(desc.split(0, 2)), offsets(desc));
  }
  EXPECT_EQ(offsets(nested.split(1, 1)), offsets(nested));
  EXPECT_EQ(Desc(f32, {n, 12}).split(1, 3), Desc(f32, {n, 3, 4}));
  EXPECT_EQ(Desc(f32, {24}, "c").split(0, 3), Desc(f32, {3, 8}).at_axis(1));
}

TEST(Views, BadRequestsAreNamed) {
  EXPECT_INVALID(blocked.slice(3, 0, 1), "slice", "axis 3");
  EXPECT_INVALID(blocked.slice(1, 20, 5), "5 from 20", "24");
  EXPECT_INVALID(blocked.slice(1, -1, 5), "-1");
  EXPECT_INVALID(blocked.slice(1, INT64_MAX, INT64_MAX), "24");
  EXPECT_INVALID(blocked.slice(1, 0, n), "block", "dynamic");
  EXPECT_INVALID(blocked.split(1, 5), "24", "5");
  EXPECT_INVALID(blocked.split(1, 0), "24", "0");
  EXPECT_INVALID(blocked.split(1, 2), "12", "16");
  EXPECT_INVALID(blocked.slice(1, 2, 8).split(1, 2), "into a block");
  EXPECT_INVALID(Desc(f32, {n}).split(0, 2), "dynamic(0)");
  EXPECT_PAST_LIMIT(Desc(f32, Numbers(8, 2)).split(0, 2), "rank 9");
}

TEST(Views, RunRefusesTwoSlicesJustIfTheyMeet) {
  std::mt19937 random(1);
  const std::array wholes{Desc{f32, {3, 11}, "aB4b"}, Desc{f32, {5, 13}, "AB2b2a2b"},
                          Desc::strided(f32, {4, 6}, {-1, 5})};
  const auto any_slice = [&](Desc desc) {
    for (const int axis : {0, 1})
      desc = desc.slice(axis, static_cast<std::int64_t>(random() % (desc.dims()[axis] - 1)), 2);
    return desc;
  };
  const Options scalar{.backend = Backend::scalar};
  for (int trial = 0; trial < 150; ++trial) {
    const std::array parts{any_slice(wholes[trial % 3]), any_slice(wholes[trial % 3])};
    const std::array<std::size_t, 2> starts{128, 128 + (trial % 2 == 0 ? 0 : random() % 12)};
    std::array touched{Floats(384, 9), Floats(384, 9)};
    const float one = 1;
    Program program;
    for (const int i : {0, 1}) {
      fill(parts[i], scalar).run(&one, &touched[i][starts[i]]);
      program.output(parts[i], 1);
    }
    bool meet = false;
    for (std::size_t i = 0; i < touched[0].size(); ++i)
      meet = meet || (touched[0][i] != 9 && touched[1][i] != 9);
    const auto run = [&] { compile(program, scalar).run(&touched[0][starts[0]], &touched[0][starts[1]]); };
    EXPECT_EQ(static_cast<bool>(fails(Error::Code::invalid_argument, {"overlaps"}, run)), meet) << trial;
  }
}

TEST(Dynamic, BindGivesTheConstantDesc) {
  for (const std::int64_t first : {0, 1, 5}) {
    EXPECT_EQ(Desc(f32, {n, 17, m, n}, "nChw16c").bind({first, 3}),
              Desc(f32, {first, 17, 3, first}, "nChw16c"));
    EXPECT_EQ(Desc::strided(f32, {n, 4}, {m, 1}).bind({first, -9}), Desc::strided(f32, {first, 4}, {-9, 1}));
    EXPECT_EQ(Desc(f32, {2, 9, 4}).slice(1, m, n).bind({first, 3}), Desc(f32, {2, 9, 4}).slice(1, 3, first));
  }
  EXPECT_EQ(Desc(f32, {1, 40, n}, "nCw16c").slice(1, 19, 4).bind({7}),
            Desc(f32, {1, 40, 7}, "nCw16c").slice(1, 19, 4));
  EXPECT_EQ(Desc(f32, {n, m}).slice(0, 1, 2).bind({5, 7}), Desc(f32, {5, 7}).slice(0, 1, 2));
  EXPECT_EQ(blocked.bind({}), blocked);
}

TEST(Dynamic, BadRequestsAreNamed) {
  const Desc rows{f32, {n, m}};
  EXPECT_PAST_LIMIT(dynamic(16), "15");
  EXPECT_PAST_LIMIT(dynamic(-1), "15");
  EXPECT_INVALID(rows.bytes(), "dynamic(0)", "bound");
  EXPECT_INVALID(rows.bind({2}), "dynamic(1)");
  EXPECT_INVALID(rows.bind({2, -3}), "dynamic(1)", "-3");
  EXPECT_INVALID(rows.slice(0, 2, 2).bind({3, 3}), "2 from 2", "3");
  EXPECT_PAST_LIMIT(rows.bind({1 << 30, 1 << 30}), "2^47");
  EXPECT_INVALID(Desc(f32, {2, n}, "nC16c"), "block", "axis 1");
  EXPECT_INVALID(copy({f32, {n}}, {f32, {m}}), "dynamic(0)", "dynamic(1)");
  EXPECT_INVALID(copy({f32, {4}}, {f32, {n}}), "dynamic(0)", "4");
  const Desc cube{f32, {2, n, m}};
  EXPECT_PAST_LIMIT(Desc::strided(f32, cube.dims(), cube.strides()), "2^47");
}

TEST(Dynamic, ABoundProblemIsTheConstantOne) {
  const auto problem_of = [](const Desc& rows, const Desc& columns) {
    Program program;
    const Value x = program.input(rows);
    program.output(rows, x - mean(x, {1}) + program.index(0));
    program.sum(columns, x);
    return resolved(program);
  };
  const Desc rows = Desc(f32, {n, 9}).slice(1, 2, m);
  const Desc columns{f32, {m}};
  for (const Numbers& values : {Numbers{3, 5}, Numbers{1, 5}, Numbers{3, 1}, Numbers{1, 1}}) {
    EXPECT_EQ(core::describe(core::bind(problem_of(rows, columns), values.data())),
              core::describe(problem_of(rows.bind(values), columns.bind(values))));
  }
}

TEST(Dynamic, RunChecksTheValuesBeforeItWrites) {
  const Kernel kernel = copy({f32, {n, m}}, Desc::strided(f32, {n, m}, {dynamic(2), 1}));
  Floats x(32, 1);
  Floats z(32);
  const auto run = [&](float* to, Numbers values) { kernel.run(x.data(), to, values.data()); };
  EXPECT_INVALID(kernel.run(x.data(), z.data()), "3 arguments", "dynamic");
  EXPECT_INVALID(kernel.run(x.data(), z.data(), nullptr), "argument 2", "null");
  EXPECT_INVALID(kernel.run(x.data(), z.data(), std::array{2, 3, 3}.data()), "argument 2", "int64_t");
  EXPECT_INVALID(run(z.data(), {2, -3, 3}), "axis 1", "-3");
  EXPECT_INVALID(run(nullptr, {2, 3, 3}), "argument 1", "null");
  EXPECT_INVALID(run(z.data(), {2, 3, 2}), "overlaps itself");
  EXPECT_INVALID(run(z.data(), {2, 3, 0}), "overlaps itself");
  EXPECT_INVALID(run(&x[5], {2, 3, 3}), "overlaps argument 0");
  EXPECT_INVALID(run(&x[8], {2, 3, -4}), "overlaps argument 0");
  EXPECT_INVALID(run(x.data(), {2, 3, 4}), "overlaps argument 0");
  EXPECT_PAST_LIMIT(run(z.data(), {INT64_MAX, INT64_MAX, 1}), "2^47");
  EXPECT_PAST_LIMIT(run(z.data(), {1 << 23, 1 << 23, 1 << 23}), "argument 0", "2^47");
  EXPECT_PAST_LIMIT(run(z.data(), {2, 3, INT64_MIN}), "argument 1", "2^47");
  Numbers values{1, 2, 2};
  EXPECT_INVALID(kernel.run(x.data(), static_cast<void*>(&values[1]), values.data()),
                 "overlaps the dynamic values");
  EXPECT_EQ(z, Floats(32));

  run(nullptr, {0, 3, 0});
  run(x.data(), {2, 3, 3});
  run(&x[6], {2, 3, 3});
  run(&z[3], {2, 2, -3});
  run(&z[6], {1, 1, INT64_MAX});
  EXPECT_EQ(Floats(z.begin(), z.begin() + 8), Floats({1, 1, 0, 1, 1, 0, 1, 0}));
}

TEST(Dynamic, ASliceMayStartAnywhereWithinItsAxis) {
  const Kernel append = fill(Desc(f32, {2, 3}).slice(1, n, 1));
  Floats cache(6);
  const auto run = [&](float value, std::int64_t position) { append.run(&value, cache.data(), &position); };
  run(1, 0);
  run(2, 2);
  EXPECT_INVALID(run(3, 3), "output 0", "1 from 3", "extent 3");
  EXPECT_INVALID(run(3, -1), "from -1");
  EXPECT_EQ(cache, Floats({1, 0, 2, 1, 0, 2}));
}

}  // namespace
}  // namespace eltjit::test

// Computed indices: tables, scatters and requirements. Each tensor lies against a guard page.
#include "tests/conformance/fixture.hpp"
#include "tests/support/bare_call.hpp"

#include <algorithm>

namespace eltjit::test {
namespace {

constexpr std::int64_t extent = 5, count = 37;
const Numbers stray_indices{-1, extent, 0x1p32L + 1, -0x1p63L};

// All are 2, but for one.
Tensor indices_with(long double stray) {
  Numbers numbers(count, 2);
  numbers[20] = stray;
  return tensor_of({DType::s64, {count}}, numbers);
}

TEST_P(Contract, AStrayIndexIsReportedBeforeAnythingIsWritten) {
  Program program;
  const Table table = program.table(f32({extent}));
  program.output(f32({count}), table.at({program.input({DType::s64, {count}})}));
  const Kernel kernel = compile(program, options());
  for (const long double stray : stray_indices) {
    for (const Edge edge : {Edge::front, Edge::back}) {
      const Tensor x(f32({extent}), counting(extent, 1), edge), z(f32({count}), {9}),
          indices = indices_with(stray);
      EXPECT_MENTIONS(
          refusal_of([&] { run(kernel, x, indices, z); }),
          "index " + std::to_string(static_cast<std::int64_t>(stray)) + " is outside axis 0, of extent 5");
      EXPECT_VALUES(z.values(), Values(count, 9));
      call_function(kernel, std::array{x.data(), indices.data(), z.data()});
      Values expected(count, 3);
      expected[20] = 0;
      EXPECT_VALUES(z.values(), expected);
    }
  }
}

TEST_P(Contract, AStrayIndexOfARowGivesOutside) {
  Program program;
  const Table table = program.table(f32({extent, 19}));
  program.output(f32({count, 19}), table.at({program.input({DType::s64, {count, 1}}), program.index(1)}, -7));
  const Tensor x(f32({extent, 19}), {1});
  Values expected(count * 19, 1);
  std::fill_n(expected.begin() + 20L * 19, 19, -7);
  for (const long double stray : stray_indices) {
    const Tensor indices = indices_with(stray);
    EXPECT_VALUES(result(compile(program, options()), {&x, &indices}, f32({count, 19})), expected);
  }
}

TEST_P(Contract, AScatterSkipsOrReportsAStrayIndex) {
  Program program;
  program.scatter_add(f32({extent}), {program.input({DType::s64, {count}})}, 1);
  const Kernel kernel = compile(program, options());
  for (const long double stray : stray_indices) {
    const Tensor z(f32({extent}), {9}), indices = indices_with(stray);
    EXPECT_MENTIONS(refusal_of([&] { run(kernel, indices, z); }), "of output 0");
    EXPECT_VALUES(z.values(), Values(extent, 9));
    call_function(kernel, std::array{indices.data(), z.data()});
    EXPECT_VALUES(z.values(), (Values{0, 0, count - 1, 0, 0}));
  }
}

// In bf16, adding 1 to 256 changes nothing.
TEST_P(Contract, EqualIndicesAllAddAndAreRoundedOnce) {
  const Desc bins(DType::bf16, {3});
  for (const Numbers& pattern : {Numbers{1}, Numbers{1, 1, 0, 1}}) {
    Numbers numbers(4000);
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = pattern[i % pattern.size()];
    const Tensor indices = tensor_of({DType::s32, {4000}}, numbers);
    Program program;
    program.scatter_add(bins, {program.input(indices.desc())}, 1.0F);
    EXPECT_VALUES(result(compile(program, options()), {&indices}, bins),
                  as_stored(DType::bf16, pattern.size() == 1 ? Values{0, 4000, 0} : Values{1000, 3000, 0}));
  }
}

TEST_P(Contract, TheLastOfEqualIndicesWinsAndTakesTheGradient) {
  const Tensor indices = tensor_of({DType::s32, {2, 2}, "ba"}, {3, 0, 0, 3});
  const Tensor x(f32({2, 2}, "ba"), counting(4, 1)), z(f32({4}), {9}), dz = vector_of({10, 20, 30, 40});
  Program program;
  const Value index = program.input(indices.desc());
  program.scatter(z.desc(), {index}, program.input(x.desc()));
  run(compile(program, options()), indices, x, z);
  EXPECT_VALUES(z.values(), (Values{3, 9, 9, 4}));
  EXPECT_VALUES(result(compile(gradient(program, {1}), options()), {&indices, &x, &dz}, x.desc()),
                (Values{0, 0, 10, 40}));
}

TEST_P(Contract, ATablesGradientAddsTheRowsThatWereRead) {
  const Tensor words(f32({3, 2}), {0}), ids = tensor_of({DType::s64, {3, 1}}, {2, 0, 2}),
                                        dz(f32({3, 2}), counting(6, 1));
  Program program;
  const Table table = program.table(words.desc());
  program.output(dz.desc(), table.at({program.input(ids.desc()), program.index(1)}));
  EXPECT_VALUES(result(compile(gradient(program, {0}), options()), {&words, &ids, &dz}, words.desc()),
                (Values{3, 4, 0, 0, 6, 8}));
}

TEST_P(Contract, ARequirementFailsWithItsMessage) {
  Program program;
  const Value x = program.input(f32({3}));
  program.require(x != 0, "a divisor is 0");
  program.output(f32({3}), 1 / x);
  const Kernel kernel = compile(program, options());
  const Tensor good = vector_of({1, 2, 4}), bad = vector_of({1, 2, 0}), z(f32({3}), {9});
  EXPECT_MENTIONS(refusal_of([&] { run(kernel, bad, z); }), "a divisor is 0");
  EXPECT_VALUES(z.values(), Values(3, 9));
  EXPECT_VALUES(result(kernel, {&good}, z.desc()), (Values{1, 0.5, 0.25}));
}

TEST_P(Contract, IndicesMustBeIntegersAndOneForEachAxis) {
  Program program;
  const Table table = program.table(f32({2, 2}));
  EXPECT_MENTIONS(refusal_of([&] { table.at({0}); }), "2");
  EXPECT_MENTIONS(refusal_of([&] { table.at({0, program.input(f32({2}))}); }), "f32");
}

}  // namespace
}  // namespace eltjit::test

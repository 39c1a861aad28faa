// What a kernel reads and writes, and what it leaves alone.
#include "tests/conformance/fixture.hpp"

namespace eltjit::test {
namespace {

TEST_P(Contract, TailsStopAtEitherGuardPage) {
  for (const DType type : common_types) {
    for (const std::int64_t count : {1, 2, 3, 5, 7, 9, 15, 17, 31, 33, 63, 65, 127}) {
      for (const Edge edge : {Edge::front, Edge::back}) {
        const Desc desc(type, {count});
        const Tensor x = random_tensor(desc, 1, edge);
        const Tensor y = random_tensor(desc, 2, edge);
        const Tensor z(desc, edge);
        run(binary(Op::add, desc, desc, desc, options()), x, y, z);
        EXPECT_VALUES(z.values(), as_stored(type, each(Op::add, x.values(), y.values()))) << count;
      }
    }
  }
}

TEST_P(Contract, InPlaceOnEitherOperandOrBoth) {
  for (const Desc& desc : {f32({77}), f32({2, 17, 3, 3}, "nChw16c"), Desc(DType::bf16, {5, 9}, "ba")}) {
    const Kernel kernel = binary(Op::sub, desc, desc, desc, options());
    for (const bool into_first : {true, false}) {
      const Tensor x = random_tensor(desc, 1);
      const Tensor y = random_tensor(desc, 2);
      const Values expected = as_stored(desc.type(), each(Op::sub, x.values(), y.values()));
      const Tensor& z = into_first ? x : y;
      run(kernel, x, y, z);
      EXPECT_VALUES(z.values(), expected);
      expect_zero_padding(z);
    }
    const Tensor x = random_tensor(desc, 3);
    run(kernel, x, x, x);
    EXPECT_VALUES(x.values(), Values(count_of(desc)));
  }
}

TEST_P(Contract, OutputsMaySwapTheirInputs) {
  const Tensor x(f32({1000}), counting(1000));
  const Tensor y(x.desc(), counting(1000, -1000));
  Program program;
  const Value first = program.input(x.desc());
  program.output(x.desc(), program.input(x.desc()));
  program.output(x.desc(), first);
  run(compile(program, options()), x, y, x, y);
  EXPECT_VALUES(x.values(), counting(1000, -1000));
  EXPECT_VALUES(y.values(), counting(1000));
}

TEST_P(Contract, SumsSeeAnInputAsItWasBeforeAnOutputReplacedIt) {
  const Dims dims{37, 41};
  const Tensor x = integer_tensor(f32(dims), 1);
  const Tensor rows(f32({37, 1}));
  const Tensor columns(f32({1, 41}));
  const Values before = x.values();
  Program program;
  const Value value = program.input(x.desc());
  program.output(x.desc(), value + value);
  program.sum(rows.desc(), value);
  program.sum(columns.desc(), value);
  run(compile(program, options()), x, x, rows, columns);
  EXPECT_VALUES(x.values(), each(Op::add, before, before));
  EXPECT_VALUES(rows.values(), summed(before, {37, 1}, dims));
  EXPECT_VALUES(columns.values(), summed(before, {1, 41}, dims));
}

TEST_P(Contract, AnOutputOverABroadcastInputIsRefused) {
  const Tensor y(f32({2, 2}), counting(4));
  const Tensor shared(y.desc(), counting(4));
  EXPECT_THROW(run(binary(Op::add, f32({2}), y.desc(), y.desc(), options()), shared, y, shared), Error);
  EXPECT_VALUES(shared.values(), counting(4));
}

TEST_P(Contract, GapsOfAStridedOutputKeepTheirBytes) {
  for (const DType type : common_types) {
    for (const Dims& strides : {Dims{40, 1}, Dims{70, 2}, Dims{1, 6}}) {
      const Tensor x(f32({5, 33}), counting(100));
      const Tensor z(Desc::strided(type, {5, 33}, strides));
      const Values gaps = z.rest();
      run(copy(x.desc(), z.desc(), options()), x, z);
      EXPECT_VALUES(z.values(), x.values());
      EXPECT_VALUES(z.rest(), gaps);
    }
  }
}

TEST_P(Contract, InterleavedViewsOfOneBuffer) {
  const Tensor pairs(f32({50, 2}), counting(100));
  const Desc view = Desc::strided(DType::f32, {50}, {2});
  auto* even = static_cast<float*>(pairs.data());
  run(unary(Op::neg, view, view, options()), std::array<void*, 2>{even, even + 1});
  Values expected = counting(100);
  for (std::size_t i = 0; i < expected.size(); i += 2) expected[i + 1] = -expected[i];
  EXPECT_VALUES(pairs.values(), expected);
}

TEST_P(Contract, InputsMayOverlapThemselvesAndEachOther) {
  const Tensor series(f32({6}), {1, 2, 4, 8, 16, 32});
  const Desc windows = Desc::strided(DType::f32, {3, 3}, {1, 1});
  const Tensor z(f32({3, 3}));
  auto* start = static_cast<float*>(series.data());
  run(binary(Op::add, windows, windows, z.desc(), options()),
      std::array<void*, 3>{start, start + 1, z.data()});
  EXPECT_VALUES(z.values(), {3, 6, 12, 6, 12, 24, 12, 24, 48});
}

TEST_P(Contract, AnUnreadInputMayBeNull) {
  const Tensor x(f32({9}), counting(9));
  const Tensor z(x.desc());
  Program program;
  exp(program.input(x.desc()));
  program.output(z.desc(), program.input(x.desc()));
  run(compile(program, options()), std::array<void*, 3>{nullptr, x.data(), z.data()});
  EXPECT_VALUES(z.values(), counting(9));
}

TEST_P(Contract, AnEmptySpaceWritesNothing) {
  const Desc empty = f32({0, 2});
  const Tensor y(f32({2}), {1, 2});
  const Tensor bystander(f32({64}), {7});
  run(binary(Op::add, empty, y.desc(), empty, options()), Tensor(empty), y, bystander);
  EXPECT_VALUES(bystander.values(), Values(64, 7));
}

TEST_P(Contract, RankZeroIsOneElement) {
  EXPECT_VALUES(binary_result(Op::mul, {f32({}), {3}}, {f32({}), {5}}, f32({})), {15});
}

}  // namespace
}  // namespace eltjit::test

// Negative strides, slices and splits. Expected values come from the whole tensors' logical order.
#include "tests/conformance/fixture.hpp"

#include <algorithm>
#include <cmath>

namespace eltjit::test {
namespace {

float* element(const Tensor& tensor, std::int64_t offset) {
  return static_cast<float*>(tensor.data()) + offset;
}

// Of an N x C x rest tensor: calls `visit(place in the whole, place in the slice)`.
template <class Visit>
void for_each_in_slice(const Dims& whole, std::int64_t start, std::int64_t count, Visit visit) {
  const std::int64_t rest = count_of(f32(whole)) / whole[0] / whole[1];
  for (std::int64_t n = 0; n < whole[0]; ++n) {
    for (std::int64_t i = 0; i < count * rest; ++i)
      visit((n * whole[1] + start) * rest + i, n * count * rest + i);
  }
}

TEST_P(Contract, NegativeStridesReverseInputsAndOutputs) {
  for (const Edge edge : {Edge::front, Edge::back}) {
    for (const std::int64_t length : {1, 5, 16, 67}) {
      const Tensor x(f32({3, length}), counting(3 * length), edge);
      for (const auto& [rows, columns] : {std::pair(1, -1), {-1, 1}, {-1, -1}}) {
        const Desc flipped = Desc::strided(DType::f32, {3, length}, {rows * length, columns});
        const std::int64_t origin = (rows < 0 ? 2 * length : 0) + (columns < 0 ? length - 1 : 0);
        Values expected;
        for (std::int64_t i = 0; i < 3 * length; ++i) {
          const std::int64_t offset = origin + i / length * rows * length + i % length * columns;
          expected.push_back(static_cast<float>(offset));
        }
        const Tensor read(x.desc(), edge);
        run(copy(flipped, x.desc(), options()), std::array<void*, 2>{element(x, origin), read.data()});
        EXPECT_VALUES(read.values(), expected);
        const Tensor written(x.desc(), edge);
        run(copy(x.desc(), flipped, options()), std::array<void*, 2>{x.data(), element(written, origin)});
        EXPECT_VALUES(written.values(), expected);
      }
    }
  }
}

TEST_P(Contract, ASliceIsReadAndWrittenInItsWholeTensor) {
  const Dims dims{2, 43, 3, 5};
  for (const char* tag : {"nchw", "nhwc", "nChw8c", "nChw16c"}) {
    const Tensor whole(f32(dims, tag), counting(count_of(f32(dims))));
    for (const auto& [start, count] :
         {std::pair(0, 16), {16, 5}, {32, 11}, {0, 1}, {16, 0}, {3, 7}, {13, 30}, {41, 2}}) {
      SCOPED_TRACE(testing::Message() << tag << " from " << start << " for " << count);
      const Desc slice = whole.desc().slice(1, start, count);
      const Tensor part(f32({2, count, 3, 5}, tag));
      // One that starts inside a block may fall back.
      const bool is_inside = !slice.blocks().empty() && start % 8 != 0;
      if (is_inside && is_generated(GetParam())) continue;

      Values expected(count_of(part.desc()));
      Values merged(count_of(whole.desc()), -1);
      for_each_in_slice(dims, start, count, [&](std::int64_t there, std::int64_t here) {
        merged[there] = expected[here] = static_cast<float>(there);
      });
      run(copy(slice, part.desc(), options()), whole, part);
      EXPECT_VALUES(part.values(), expected);
      expect_zero_padding(part);

      const Tensor target(whole.desc(), {-1});
      run(copy(part.desc(), slice, options()), part, target);
      EXPECT_VALUES(target.values(), merged);
      const Values padding = target.rest();
      EXPECT_VALUES(padding, Values(padding.size(), start + count == dims[1] ? 0 : nan));
    }
  }
}

TEST_P(Contract, BlockedChannelsConcatenateThroughSlices) {
  const Dims dims{2, 45, 3, 5};
  const Tensor joined(f32(dims, "nChw16c"));
  Values expected(count_of(joined.desc()));
  // Last to first, so that a slice that wrote past its end would show.
  for (const auto& [start, count] : {std::pair(32, 13), {21, 11}, {16, 5}, {0, 16}}) {
    const Tensor part = random_tensor(f32({2, count, 3, 5}, "nChw16c"), start);
    const Values values = part.values();
    for_each_in_slice(dims, start, count,
                      [&](std::int64_t there, std::int64_t here) { expected[there] = values[here]; });
    const Desc slice = joined.desc().slice(1, start, count);
    if (start % 16 == 0) {
      run(copy(part.desc(), slice, options()), part, joined);
    } else {
      copy(part.desc(), slice).run(part.data(), joined.data());
    }
  }
  EXPECT_VALUES(joined.values(), expected);
  expect_zero_padding(joined);
}

TEST_P(Contract, TwoHalvesOfOneBufferAreInputAndOutput) {
  const Tensor both(f32({2, 6}), counting(12));
  run(unary(Op::neg, both.desc().slice(1, 3, 3), both.desc().slice(1, 0, 3), options()), both, both);
  EXPECT_VALUES(both.values(), {-3, -4, -5, 3, 4, 5, -9, -10, -11, 9, 10, 11});
  const Kernel shifted = unary(Op::neg, both.desc().slice(1, 2, 3), both.desc().slice(1, 0, 3), options());
  EXPECT_MENTIONS(refusal_of([&] { run(shifted, both, both); }), "overlap");
}

TEST_P(Contract, ASplitAxisMakesGroups) {
  for (const char* tag : {"nchw", "nhwc", "nChw8c", "nChw16c"}) {
    for (const auto& [channels, groups] : {std::pair(32, 2), {32, 8}, {32, 32}, {24, 6}, {64, 1}}) {
      const Tensor x = integer_tensor(f32({2, channels, 3, 5}, tag), 1);
      const Desc grouped = x.desc().split(1, groups);
      const Formula formula = [](const auto& v) { return v[0] + reduce_sum(v[0], {2, 3, 4}); };
      const Dims space{2, groups, channels / groups * 15};
      const Values sums = spread(summed(x.values(), {2, groups, 1}, space), {2, groups, 1}, space);
      EXPECT_VALUES(result(compile(program_of(formula, {grouped}, grouped), options()), {&x}, x.desc()),
                    each(Op::add, x.values(), sums), 1e-9)
          << tag << ", " << channels << " in " << groups;
    }
  }
}

TEST_P(Contract, TheGradientOfASliceLandsInThatSlice) {
  const Tensor x(f32({2, 4}), counting(8));
  const Tensor dz(f32({2, 2}), {1});
  const Tensor dx(x.desc(), {-1});
  const Program program =
      program_of([](const auto& v) { return v[0] * v[0]; }, {x.desc().slice(1, 1, 2)}, dz.desc());
  run(compile(gradient(program, {0}), options()), x, dz, dx);
  EXPECT_VALUES(dx.values(), {-1, 2, 4, -1, -1, 10, 12, -1});
}

}  // namespace
}  // namespace eltjit::test

// Sizes and strides past 32 bits, and sums past f32's integers.
#include "tests/conformance/fixture.hpp"

#include <algorithm>

namespace eltjit::test {
namespace {

// The inputs are mostly pages that were never written, which read as zeros and take no memory.
TEST_P(Contract, MoreThanTwoToThe31Elements) {
  constexpr std::int64_t count = (std::int64_t{1} << 31) + 17;
  const std::array<std::int64_t, 5> marked{0, count / 2, count - 18, count - 17, count - 1};
  const std::array memory{GuardedMemory(count), GuardedMemory(count), GuardedMemory(count)};
  const auto [x, y, z] = std::array{memory[0].at(Edge::back, count), memory[1].at(Edge::back, count),
                                    memory[2].at(Edge::back, count)};
  for (const std::int64_t i : marked) {
    x[i] = std::byte{3};
    y[i] = std::byte{4};
  }
  z[count - 2] = std::byte{9};
  const Desc desc(DType::u8, {count});
  run(binary(Op::add, desc, desc, desc, options()), std::array<void*, 3>{x.data(), y.data(), z.data()});
  for (const std::int64_t i : marked) EXPECT_EQ(z[i], std::byte{7}) << i;
  EXPECT_EQ(std::count(z.begin(), z.end(), std::byte{0}), count - std::ssize(marked));
}

// x86's gathers take signed 32-bit offsets.
TEST_P(Contract, ATableOfOverTwoToThe31Bytes) {
  constexpr std::int64_t count = (std::int64_t{1} << 31) + 5;
  const GuardedMemory memory(4 * count);
  auto* const x = reinterpret_cast<float*>(memory.at(Edge::back, 4 * count).data());
  const Numbers places{0, 1 << 29, (1 << 30) + 1, count - 1};
  for (std::size_t i = 0; i < places.size(); ++i) x[static_cast<std::int64_t>(places[i])] = 1.0F + i;
  for (const std::int64_t extent : {count, count / 2}) {
    const Tensor indices = tensor_of({extent == count ? DType::s64 : DType::s32, {4}}, places);
    const Tensor z(f32({4}));
    Program program;
    const Table table = program.table(f32({extent}));
    program.output(z.desc(), table.at({program.input(indices.desc())}, -1));
    run(compile(program, options()), std::array<void*, 3>{x, indices.data(), z.data()});
    EXPECT_VALUES(z.values(), (Values{1, 2, 3, extent == count ? 4.0F : -1.0F}));
  }
}

TEST_P(Contract, PositionsAndRunningSumsPastF32sIntegers) {
  constexpr std::int64_t count = 1 << 25;
  const Tensor x(f32({count}), {1});
  const Tensor sums(x.desc());
  run(compile(program_of([](const auto& v) { return cumsum(v[0], 0); }, {x.desc()}, x.desc()), options()), x,
      sums);
  EXPECT_EQ(static_cast<const float*>(sums.data())[count - 1], 0x1p25F);
  static_cast<float*>(x.data())[count - 3] = 2;
  EXPECT_VALUES(formula_result([](const auto& v) { return argmax(v[0], 0); }, {&x}, {DType::s64, {1}}),
                {count - 3});
}

// Only the pages that hold elements are ever touched.
class SparseMatrix {
 public:
  SparseMatrix(const Dims& dims, const Dims& strides)
      : desc_(Desc::strided(DType::f32, dims, strides)), memory_(desc_.bytes()) {}

  const Desc& desc() const { return desc_; }
  float* data() const { return reinterpret_cast<float*>(memory_.at(Edge::back, desc_.bytes()).data()); }
  float& operator[](std::int64_t i) const {
    return data()[i / desc_.dims()[1] * desc_.strides()[0] + i % desc_.dims()[1] * desc_.strides()[1]];
  }

 private:
  Desc desc_;
  GuardedMemory memory_;
};

TEST_P(Contract, StridesPastFourGiB) {
  constexpr std::int64_t far = (std::int64_t{1} << 30) + 3;
  const Dims dims{19, 21};
  const Values values = counting(count_of(f32(dims)));
  const Tensor dense(f32(dims), values);
  for (const Dims& strides : {Dims{far, 1}, Dims{1, far}, Dims{2, far}, Dims{far / 4, 1}, Dims{3, far / 4}}) {
    const SparseMatrix sparse(dims, strides);
    run(copy(dense.desc(), sparse.desc(), options()), std::array<void*, 2>{dense.data(), sparse.data()});
    for (std::int64_t i = 0; i < std::ssize(values); ++i) ASSERT_EQ(sparse[i], values[i]);

    for (const Dims& kept : {dims, Dims{19, 1}, Dims{1, 21}}) {
      const Tensor z(f32(kept));
      Program program;
      program.sum(z.desc(), program.input(sparse.desc()));
      run(compile(program, options()), std::array<void*, 2>{sparse.data(), z.data()});
      EXPECT_VALUES(z.values(), summed(values, kept, dims));
    }
  }
}

TEST_P(Contract, FiftyMillionOnesAddUp) {
  constexpr std::int64_t terms = 51'200'000;
  std::vector<float> ones(3 * terms, 1);
  const Tensor z(f32({3}));
  Program program;
  program.sum(z.desc(), program.input(f32({terms, 3})));
  run(compile(program, options()), std::array<void*, 2>{ones.data(), z.data()});
  EXPECT_VALUES(z.values(), Values(3, terms));
}

TEST_P(Generated, ASumOfMoreThanTwoToThe32Terms) {
  constexpr std::int64_t side = 70'000;
  const Tensor x(f32({side, 1}), {1});
  const Tensor y(f32({1, side}), {1});
  Program program;
  const Value rows = program.input(x.desc());
  program.sum(f32({}), rows * program.input(y.desc()));
  EXPECT_VALUES(result(compile(program, options()), {&x, &y}, f32({})), {static_cast<float>(side * side)},
                1e-5);
}

TEST_P(Generated, ALargeBatchTimesBlockedScales) {
  const Desc desc = f32({128, 1536, 8, 8}, "nChw8c");
  const Tensor y(f32({128, 1536, 1, 1}, "nChw8c"), counting(1009));
  const Tensor x(desc, {2});
  const Values doubled = each(Op::add, y.values(), y.values());
  EXPECT_VALUES(binary_result(Op::mul, x, y, desc), spread(doubled, y.desc().dims(), desc.dims()));
}

}  // namespace
}  // namespace eltjit::test

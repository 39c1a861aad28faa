// What `run` and `function` refuse, and what they allow.
#include "dispatch/overlap.hpp"
#include "tests/dispatch/helpers.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/tensor.hpp"

#include <array>
#include <numeric>
#include <random>
#include <set>
#include <utility>

namespace eltjit::test {
namespace {

class Arguments : public testing::Test {
 protected:
  float* at(int offset) { return memory_.data() + offset; }

  template <class... Pointers>
  testing::AssertionResult refuses(const Kernel& kernel, const std::string& part, Pointers... pointers) {
    const Values before = memory_;
    testing::AssertionResult result = fails([&] { kernel.run(pointers...); }, part);
    if (result) result = fails([&] { kernel.run_on([](int, auto) {}, pointers...); }, part);
    return memory_ == before ? result : testing::AssertionFailure() << "memory was written";
  }

 private:
  Values memory_ = counting(64);
};

TEST_F(Arguments, CountTypeConstAndNullAreChecked) {
  for (const Backend backend : backends()) {
    const Kernel add = adder(4, {backend});
    EXPECT_TRUE(refuses(add, "takes 3 arguments", at(0), at(8)));
    EXPECT_TRUE(refuses(add, "given 4", at(0), at(8), at(16), at(24)));
    EXPECT_TRUE(refuses(add, "given 0"));
    EXPECT_TRUE(refuses(add, "given 2", std::array<void*, 2>{at(0), at(8)}));
    EXPECT_TRUE(refuses(add, "(input 1) is null", at(0), nullptr, at(16)));
    EXPECT_TRUE(refuses(add, "(output 0) is null", at(0), at(8), nullptr));
    EXPECT_TRUE(refuses(add, "size 8", reinterpret_cast<double*>(at(0)), at(8), at(16)));
    EXPECT_TRUE(refuses(add, "size 1", at(0), at(8), reinterpret_cast<std::uint8_t*>(at(16))));
    EXPECT_TRUE(refuses(add, "const", at(0), at(8), static_cast<const float*>(at(16))));
    EXPECT_TRUE(refuses(add, "const", at(0), at(8), static_cast<const void*>(at(16))));
    EXPECT_TRUE(fails([&] { add.function<float, float>(); }, "takes 3 arguments"));
    EXPECT_TRUE(fails([&] { add.function<float, short, float>(); }, "size 2"));
    EXPECT_TRUE(fails([&] { add.function<float, float, const float>(); }, "const"));
  }
}

TEST_F(Arguments, UntypedPointersPass) {
  adder(4).run(static_cast<void*>(at(1)), reinterpret_cast<const char*>(at(8)),
               reinterpret_cast<std::byte*>(at(16)));
  EXPECT_EQ(*at(16), 9);
}

TEST_F(Arguments, WhatIsNeverTouchedMayBeNullOrOverlap) {
  for (const Backend backend : backends()) {
    Program program;
    program.input(floats({4}));
    program.output(floats({4}), -program.input(floats({4})));
    const Kernel negate = compile(program, {backend});
    negate.run(nullptr, at(1), at(8));
    negate.run(at(17), at(2), at(16));
    EXPECT_EQ(*at(8), -1);
    EXPECT_EQ(*at(16), -2);
    EXPECT_NO_THROW(adder(0, {backend}).run(nullptr, nullptr, nullptr));
  }
}

TEST_F(Arguments, AnOutputOverlapsOnlyInPlace) {
  for (const Backend backend : backends()) {
    const Desc square = floats({2, 2});
    EXPECT_TRUE(refuses(adder(4, {backend}), "overlaps argument 0", at(0), at(8), at(3)));
    EXPECT_TRUE(refuses(adder(4, {backend}), "overlaps argument 1", at(0), at(8), at(5)));
    EXPECT_TRUE(
        refuses(binary(Op::add, floats({2}), square, square, {backend}), "overlaps", at(0), at(8), at(0)));
    EXPECT_TRUE(refuses(copy(square, Desc(DType::f32, {2, 2}, "ba"), {backend}), "overlaps", at(0), at(0)));
    EXPECT_TRUE(refuses(copy(square, square.with_type(DType::s8), {backend}), "overlaps", at(0),
                        static_cast<void*>(at(0))));
    const Kernel both = binary_backward(Op::mul, square, square, square, square, square, {backend});
    EXPECT_TRUE(refuses(both, "overlaps argument 3", at(0), at(4), at(8), at(8), at(8)));
    const Kernel summed =
        binary_backward(Op::mul, floats({2}), square, square, floats({2}), square, {backend});
    EXPECT_TRUE(refuses(summed, "overlaps argument 0", at(0), at(4), at(8), at(0), at(16)));
  }
  adder(4).run(at(0), at(1), at(5));  // Inputs overlap each other, and the output is a neighbour.
  EXPECT_EQ(*at(5), 1);
  adder(4).run(at(20), at(20), at(20));
  EXPECT_EQ(*at(20), 40);
}

TEST_F(Arguments, InterleavedViewsAreAllowed) {
  const Desc columns = Desc::strided(DType::f32, {3, 2}, {6, 1});
  const Kernel add = binary(Op::add, columns, columns, columns);
  EXPECT_TRUE(refuses(add, "overlaps", at(0), at(2), at(3)));
  EXPECT_TRUE(refuses(add, "overlaps", at(0), at(2), at(5)));
  add.run(at(0), at(2), at(4));
  EXPECT_EQ(*at(17), 13 + 15);
}

TEST_F(Arguments, AMovedFromKernelIsAnError) {
  Kernel kernel = adder(4);
  const Kernel taker = std::move(kernel);
  EXPECT_TRUE(refuses(kernel, "moved from", at(0), at(4), at(8)));  // NOLINT(bugprone-use-after-move)
}

struct View {
  core::Tensor tensor;
  std::set<std::int64_t> bytes;
};

View random_view(std::mt19937& random) {
  const auto upto = [&](int last) { return static_cast<int>(random() % last) + 1; };
  View view;
  core::Tensor& tensor = view.tensor;
  tensor.type = std::array{DType::f32, DType::f16, DType::u8}[random() % 3];
  tensor.dims = {upto(4), upto(4), upto(3), 1, 1, 1, 1, 1};
  tensor.strides = {upto(40), upto(12), upto(5) - 1};
  const int block = upto(3);
  if (block > 1) tensor.blocks = {{1, block}};
  tensor.padded_axes = block > 1 ? 1U << 1 : 0;
  const int size = core::size_of(tensor.type);
  for (int i = 0; i < tensor.dims[0]; ++i) {
    for (int j = 0; j * block < tensor.dims[1]; ++j) {
      for (int k = 0; k < tensor.dims[2]; ++k) {
        const std::int64_t offset = i * tensor.strides[0] + j * tensor.strides[1] + k * tensor.strides[2];
        for (int byte = 0; byte < block * size; ++byte) view.bytes.insert(offset * size + byte);
      }
    }
  }
  return view;
}

TEST(Overlap, AgreesWithAListOfEveryByte) {
  std::mt19937 random(1);
  int overlapping = 0;
  constexpr int cases = 10000;
  for (int i = 0; i < cases; ++i) {
    const View a = random_view(random);
    const View b = random_view(random);
    const int distance = static_cast<int>(random() % 121) - 60;
    const bool expected =
        std::ranges::any_of(b.bytes, [&](auto byte) { return a.bytes.contains(byte + distance); });
    ASSERT_EQ(dispatch::provably_overlap(a.tensor, b.tensor, distance), expected) << "case " << i;
    overlapping += expected ? 1 : 0;
  }
  EXPECT_GT(overlapping, cases / 10);
  EXPECT_LT(overlapping, cases - cases / 10);
}

template <std::size_t... Index>
void call_with(const Kernel& kernel, float* values, std::index_sequence<Index...> /*indices*/) {
  kernel.function<std::remove_pointer_t<decltype(values + Index)>...>()(values + Index...);
}

template <std::size_t Count>
void expect_arguments_in_order(Backend backend) {
  Program program;
  Value total = 1.0F;
  for (std::size_t i = 1; i < Count; ++i) total += program.input(floats({1})) * static_cast<float>(i);
  program.output(floats({1}), total);
  Values values = counting(Count, 1);
  const float expected = std::inner_product(values.begin(), values.end() - 1, values.begin(), 1.0F);
  call_with(compile(program, {backend}), values.data(), std::make_index_sequence<Count>());
  EXPECT_EQ(values.back(), expected) << Count << " arguments";
}

TEST(Function, TakesArgumentsFromRegistersAndTheStackOnEveryBackend) {
  for (const Backend backend : backends()) {
    expect_arguments_in_order<1>(backend);
    expect_arguments_in_order<6>(backend);
    expect_arguments_in_order<7>(backend);
    expect_arguments_in_order<32>(backend);
  }
}

}  // namespace
}  // namespace eltjit::test

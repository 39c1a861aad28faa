#include "dispatch/inspect.hpp"
#include "dispatch/kernel_state.hpp"
#include "tests/dispatch/helpers.hpp"

#include <functional>
#include <set>
#include <thread>

namespace eltjit::test {
namespace {

const void* identity(const Kernel& kernel) { return &detail::KernelAccess::state(kernel); }

Kernel scaler(float factor) {
  Program program;
  program.output(floats({4}), program.input(floats({4})) * factor);
  return compile(program);
}

TEST(Cache, CountsHitsMissesAndEvictions) {
  const EmptyCache cache;
  const CacheStats before = cache_stats();
  const Kernel first = adder(7);
  EXPECT_EQ(identity(adder(7)), identity(first));
  std::thread([&] { EXPECT_EQ(identity(adder(7)), identity(first)); }).join();
  adder(8);
  EXPECT_EQ(cache_stats().hits - before.hits, 2);
  EXPECT_EQ(cache_stats().misses - before.misses, 2);
  EXPECT_EQ(cache_stats().kernels, 2);
  EXPECT_GT(cache_stats().bytes, 2 * 4096);

  set_cache_capacity(0);
  EXPECT_EQ(cache_stats().evictions - before.evictions, 2);
  EXPECT_NE(identity(adder(7)), identity(first));
  EXPECT_EQ(cache_stats().kernels, 0);
  EXPECT_EQ(cache_stats().bytes, 0);
}

TEST(Cache, TellsApartAllThatShapesAKernel) {
  const Desc x = floats({4, 4});
  const Desc y = floats({4});
  const std::vector<std::function<Kernel()>> requests{
      [&] { return binary(Op::min, x, y, x); },
      [&] { return binary(Op::min, y, x, x); },
      [&] { return binary(Op::max, x, y, x); },
      [&] { return binary(Op::min, x, y.at_axis(0), x); },
      [&] { return binary(Op::min, x, y.with_type(DType::u8), x); },
      [&] {
        return binary(Op::min, x, y, Desc(DType::f32, {4, 4}, "ba"));
      },
      [&] { return binary(Op::min, x, y, x, {Backend::scalar}); },
      [&] { return unary(Op::tanh, x, x); },
      [&] { return unary(Op::tanh, x, x, {.accuracy = Accuracy::fast}); },
      [&] { return unary_backward(Op::tanh, x, x, x); },
      [&] { return copy(x, x); },
      [&] { return fill(x); },
      [&] { return binary_backward(Op::min, x, x, x, x, x); },
      [&] { return binary_backward(Op::min, x, x, x, x, x, {.ties = Ties::split}); },
      [&] { return binary_backward(Op::min, x, x, x, x, std::nullopt); },
      [&] { return binary_backward(Op::min, x, x, x, std::nullopt, x); },
      [] { return scaler(0.0F); },
      [] { return scaler(-0.0F); },
  };
  const EmptyCache cache;
  std::vector<const void*> kernels(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) kernels[i] = identity(requests[i]());
  EXPECT_EQ(std::set(kernels.begin(), kernels.end()).size(), requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) EXPECT_EQ(identity(requests[i]()), kernels[i]) << i;
}

TEST(Cache, StaysWithinItsCapacityAndKeepsWhatIsInUse) {
  constexpr std::size_t capacity = 100 << 10;
  const EmptyCache cache(capacity);
  const Kernel favourite = adder(1000);
  for (int size = 1; size < 200; ++size) {
    adder(size);
    ASSERT_LE(cache_stats().bytes, capacity);
    ASSERT_EQ(identity(adder(1000)), identity(favourite));
  }
  EXPECT_GT(cache_stats().bytes, capacity / 2);
}

TEST(Cache, EvictedCodeLivesExactlyAsLongAsItsKernels) {
  const EmptyCache cache;
  std::optional<Kernel> kernel = adder(3);
  std::thread([] { adder(3); }).join();
  const auto function = kernel->function<const float, const float, float>();
  set_cache_capacity(0);
  const Kernel other = adder(4);
  EXPECT_TRUE(adds_through(function, 3));

  const void* page = dispatch::machine_code(*kernel).instructions.data();
  kernel.reset();
  // Pages that are already open for writing are used first.
  std::vector<Kernel> successors{adder(5)};
  while (dispatch::machine_code(successors.back()).instructions.data() != page) {
    ASSERT_LT(successors.size(), 4096U) << "the page is never used again";
    successors.push_back(adder(5));
  }
  EXPECT_TRUE(adds(successors.back(), 5));
}

TEST(CodeMemory, KeepsCodeOfEverySizeApart) {
  std::vector<std::unique_ptr<jit::Code>> held(7);
  for (int i = 0; i < 100; ++i) {
    const std::size_t size = i == 50 ? 9 << 20 : 1 + i * 7919 % 90000;
    held[i * i % held.size()] = std::make_unique<jit::Code>(std::vector<std::uint8_t>(size, size % 251));
    for (const auto& code : held) {
      if (!code) continue;
      const auto bytes = code->bytes();
      ASSERT_EQ(std::ranges::count(bytes, bytes.size() % 251), bytes.size());
    }
  }
}

}  // namespace
}  // namespace eltjit::test

// Counts allocations, and makes each in turn fail.
#include "tests/dispatch/helpers.hpp"

#include <cstdlib>
#include <limits>
#include <new>

namespace {

constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();
thread_local std::int64_t allocations = 0;
thread_local std::int64_t first_failure = never;
thread_local std::int64_t last_failure = never;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  const std::int64_t number = allocations++;
  if (number >= first_failure && number <= last_failure) throw std::bad_alloc();
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace eltjit::test {
namespace {

TEST(Allocation, AHitAndARunNeedNone) {
  const Desc x = Desc::strided(DType::f32, {4}, {3});
  std::vector<float> memory(12);
  Program program;
  program.output(x, program.input(x) * 2.0F);
  const auto use = [&] {
    const Kernel add = binary(Op::add, x, x, x);
    if (add.backend() <= Backend::avx2) add.run(memory.data(), &memory[1], &memory[2]);
    compile(program);
    fill(x);
    binary_backward(Op::mul, x, x, x, x, std::nullopt);
  };
  use();
  const std::int64_t before = allocations;
  use();
  EXPECT_EQ(allocations, before);
}

TEST(Allocation, NorDoesARunWithExtentsOrAWorkspaceOnTheStack) {
  const Desc x = floats({dynamic(0), dynamic(1)});
  Program program;
  program.output(x, softmax(program.input(x), {-1}));
  const Kernel kernel = compile(program);
  if (kernel.backend() > Backend::avx2) GTEST_SKIP() << "fallbacks allocate";
  std::vector<float> data(threaded_size);
  const std::int64_t before = allocations;
  for (const std::int64_t rows : {1, 2, 1024}) {
    const std::array<std::int64_t, 2> extents{rows, threaded_size / rows};
    kernel.run_on(in_reverse, data.data(), data.data(), extents.data());
    kernel.function<float, float, const std::int64_t>()(data.data(), data.data(), extents.data());
    EXPECT_FLOAT_EQ(data.back(), 1.0F / extents[1]);
  }
  EXPECT_EQ(allocations, before);
}

TEST(Allocation, AFailureOfAWorkspaceIsAnErrorBeforeAnyWrite) {
  const Desc x = floats({2, 1 << 17});
  const Kernel kernel = compile(crossed_reductions(x));
  std::vector<float> data(2 << 17, 2);
  const auto run_short_of_memory = [&] {
    first_failure = last_failure = allocations;
    kernel.run(data.data(), data.data());
  };
  EXPECT_TRUE(fails(run_short_of_memory, "memory", Error::Code::out_of_memory));
  first_failure = never;
  EXPECT_EQ(std::ranges::count(data, 2.0F), data.size());
}

// Returns whether the making got as far as allocation number `first`.
bool make_with_failures(const Options& options, std::int64_t first, bool keeps_failing) {
  const EmptyCache cache;
  const Desc x = floats({37});
  std::optional<Kernel> kernel;
  std::optional<Error::Code> code;
  allocations = 0;
  first_failure = first;
  last_failure = keeps_failing ? never : first;
  try {
    kernel = binary(Op::add, x, x, x, options);
  } catch (const Error& error) {
    code = error.code();
  }
  first_failure = never;
  const bool has_failed = allocations > first;

  EXPECT_TRUE(kernel ? adds(*kernel, 37) : code == Error::Code::out_of_memory) << "allocation " << first;
  EXPECT_TRUE(adds(adder(37, options), 37));
  EXPECT_EQ(adder(37, options).backend(), adder(38, options).backend());
  EXPECT_EQ(cache_stats().kernels, 2);
  set_cache_capacity(0);
  EXPECT_EQ(cache_stats().bytes, 0);
  return has_failed;
}

TEST(Allocation, AFailureGivesAKernelOrAnErrorAndLeavesTheCacheSound) {
  for (const Options& options : {Options{}, Options{Backend::scalar}}) {
    for (const bool keeps_failing : {false, true}) {
      std::int64_t first = 0;
      while (make_with_failures(options, first, keeps_failing)) ++first;
      EXPECT_GT(first, 10);
    }
  }
}

}  // namespace
}  // namespace eltjit::test

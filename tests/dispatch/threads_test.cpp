// Meant for ThreadSanitizer, which cannot see into OpenMP: all threads here are the test's own.
#include "tests/dispatch/helpers.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/tensor.hpp"

#include <random>
#include <thread>

namespace eltjit::test {
namespace {

template <class Task>
void on_threads(int count, const Task& task) {
  std::vector<std::jthread> threads(count);
  for (int i = 0; i < count; ++i) threads[i] = std::jthread(task, i);
}

TEST(Threads, SixteenMakeRunDropAndEvictAtOnce) {
  constexpr int threads = 16;
  constexpr int rounds = 400;
  const std::vector<Backend> all = backends();
  const EmptyCache cache;
  const CacheStats before = cache_stats();
  on_threads(threads, [&](int seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < rounds; ++round) {
      const std::int64_t size = 1 + random() % 12;
      const Kernel add = adder(size, {all[random() % all.size()]});
      if (random() % 32 == 0) set_cache_capacity(random() % 300000);
      if (random() % 32 == 0) {
        EXPECT_TRUE(contains(add.explain(), "backend"));
      }
      ASSERT_TRUE(adds(add, size));
      ASSERT_TRUE(adds_through(add.function<const float, const float, float>(), size));
      const CacheStats stats = cache_stats();
      ASSERT_LE(stats.bytes, stats.capacity);
    }
  });
  const CacheStats after = cache_stats();
  EXPECT_EQ(after.hits + after.misses - before.hits - before.misses, threads * rounds);
  EXPECT_GT(after.hits, before.hits);
  EXPECT_GT(after.evictions, before.evictions);
}

TEST(Threads, HundredsShareOneKernel) {
  const EmptyCache cache;
  const Kernel first = adder(5);
  const std::uint64_t misses = cache_stats().misses;
  for (int wave = 0; wave < 20; ++wave) on_threads(16, [](int) { EXPECT_TRUE(adds(adder(5), 5)); });
  EXPECT_EQ(cache_stats().misses, misses);
}

TEST(Threads, ACallersPoolGivesTheBitsOfOneThread) {
  const Tensor x(floats({1024, 1024}), random_values(9973, 1));
  Program program;
  program.sum(floats({1024, 1}), program.input(x.desc()));
  program.output(x.desc(), -program.input(x.desc()));
  for (const Backend backend : generated_backends()) {
    const Kernel kernel = compile(program, {backend});
    const std::array sums{Tensor(floats({1024, 1})), Tensor(floats({1024, 1}))};
    const std::array outputs{Tensor(x.desc()), Tensor(x.desc())};
    kernel.function<void, void, void, void>()(x.data(), x.data(), sums[0].data(), outputs[0].data());
    int tasks = 0;
    const auto pool = [&](int count, auto task) {
      tasks += count;
      on_threads(count, task);
    };
    kernel.run_on(pool, x.data(), x.data(), sums[1].data(), outputs[1].data());
    EXPECT_GT(tasks, 1);
    EXPECT_EQ(difference(sums[1].values(), sums[0].values()), "");
    EXPECT_EQ(difference(outputs[1].values(), outputs[0].values()), "");
  }
}

}  // namespace
}  // namespace eltjit::test

// Kernels whose extents come at run time, and workspaces that outgrow the stack, through every way to run
// them.
#include "tests/dispatch/helpers.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/bare_call.hpp"

#include <utility>

namespace eltjit::test {
namespace {

TEST(Extents, FollowTheMostTensorsThatAKernelTakes) {
  const Desc x = floats({dynamic(15)});
  Program program;
  Value total;
  for (int i = 0; i < 31; ++i) total += program.input(x);
  program.sum(floats({}), total);
  for (const Backend backend : backends()) {
    const Kernel kernel = compile(program, {backend});
    for (const std::int64_t size : {0, 5, is_generated(backend) ? 1 << 17 : 300}) {
      std::vector<float> ones(size + 1, 1);
      std::array<std::int64_t, 16> extents{};
      extents[15] = size;
      float sum = -1;
      std::vector<void*> arguments(31, ones.data());
      arguments.insert(arguments.end(), {&sum, extents.data()});
      kernel.run(arguments);
      EXPECT_EQ(std::exchange(sum, -1), 31 * size);
      kernel.run_on(in_reverse, arguments);
      EXPECT_EQ(std::exchange(sum, -1), 31 * size);
      call_function(kernel, arguments);
      EXPECT_EQ(sum, 31 * size);
    }
  }
}

TEST(Extents, DecideHowManyTasksARunIsWorth) {
  const Desc x = floats({dynamic(0)});
  for (const Backend backend : generated_backends()) {
    const Kernel add = binary(Op::add, x, x, x, {backend});
    const auto tasks_for = [&](std::int64_t size) {
      int tasks = 0;
      const auto pool = [&](int count, auto task) { in_reverse(tasks = count, task); };
      EXPECT_TRUE(adds_through([&](auto... pointers) { add.run_on(pool, pointers..., &size); }, size));
      return tasks;
    };
    EXPECT_EQ(tasks_for(1000), 0);
    EXPECT_GT(tasks_for(threaded_size / 4), 1);
    EXPECT_GT(tasks_for(4 * threaded_size), tasks_for(threaded_size / 4));
  }
}

TEST(Workspace, PastTheStackBoundComesFromTheHeapAndRulesOutAFunction) {
  constexpr std::int64_t side = 1 << 17;
  const Desc x = floats({2, side});
  std::vector<float> data(2 * side, 1);
  std::fill_n(data.begin(), side, 3.0F);
  for (const Backend backend : generated_backends()) {
    const Kernel kernel = compile(crossed_reductions(x), {backend});
    EXPECT_TRUE(fails([&] { kernel.function<void, void>(); }, "outgrow the stack", Error::Code::unsupported));
    EXPECT_TRUE(contains(kernel.explain(), "no function pointer"));
    for (const bool has_pool : {false, true}) {
      std::vector<float> z(data.size());
      has_pool ? kernel.run_on(in_reverse, data.data(), z.data()) : kernel.run(data.data(), z.data());
      EXPECT_EQ(std::count(z.begin(), z.begin() + side, 3.0F), side);
      EXPECT_EQ(std::count(z.begin() + side, z.end(), 5.0F), side);
    }
  }
}

}  // namespace
}  // namespace eltjit::test

// What a run does to the host's threads, and how it shares its work among many.
#include "dispatch/execute.hpp"
#include "dispatch/inspect.hpp"
#include "tests/dispatch/helpers.hpp"
#include "tests/dispatch/processes.hpp"
#include "tests/support/backends.hpp"

#include <eltjit/eltjit.h>

#include <omp.h>
#include <pthread.h>

#include <filesystem>
#include <set>

namespace eltjit::test {
namespace {

using Threads = std::set<std::filesystem::path>;

Threads threads() { return {std::filesystem::directory_iterator("/proc/self/task"), {}}; }

// Sizes that are worth a few threads, and all.
void add_alternately() {
  for (int round = 0; round < 5; ++round) {
    for (const std::int64_t size : {1 << 16, 1 << 17, 1 << 18, 1 << 20}) ASSERT_TRUE(adds(adder(size), size));
  }
}

void with_many_threads(const std::function<void()>& work) {
  if (generated_backends().empty()) GTEST_SKIP() << "only generated code uses threads";
  in_new_process([&] {
    omp_set_num_threads(many_threads);
    work();
  });
}

TEST(OpenMp, ThreadsStartOnlyWhereTheyPayAndNeverNest) {
  with_many_threads([] {
    omp_set_max_active_levels(4);
    const std::size_t before = threads().size();
    EXPECT_TRUE(adds(adder(1000), 1000));
    EXPECT_EQ(threads().size(), before);
#pragma omp parallel num_threads(2)
    {
      EXPECT_EQ(dispatch::system_info().threads, 1);
      EXPECT_TRUE(adds(adder(threaded_size), threaded_size));
    }
    EXPECT_EQ(threads().size(), before + 1);
    EXPECT_TRUE(adds(adder(threaded_size), threaded_size));
    EXPECT_EQ(threads().size(), before + many_threads - 1);
  });
}

TEST(OpenMp, TheHostsThreadsAndTheirStateOutliveRunsOfAnySize) {
  with_many_threads([] {
    static thread_local bool is_marked = false;
#pragma omp parallel
    is_marked = true;
    const Threads before = threads();
    add_alternately();
    EXPECT_EQ(threads(), before);
    int marked = 0;
#pragma omp parallel reduction(+ : marked)
    marked += is_marked ? 1 : 0;
    EXPECT_EQ(marked, many_threads);
  });
}

TEST(OpenMp, NoThreadStartsInsideARegionOfOne) {
  with_many_threads([] {
    const Threads before = threads();
#pragma omp parallel if (false)
    {
      EXPECT_EQ(dispatch::system_info().threads, 1);
      add_alternately();
      EXPECT_EQ(threads(), before);
    }
  });
}

// Whether a thread that does `work` ends by the `pthread_exit` in it, with its destructors run.
bool exits_cleanly(const std::function<void()>& work) {
  struct Visit {
    const std::function<void()>& work;
    bool was_unwound = false;
    bool went_on = false;
  } visit{work};
  const auto start = [](void* erased) -> void* {
    const auto mark = [](Visit* it) { it->was_unwound = true; };
    const std::unique_ptr<Visit, decltype(mark)> own(static_cast<Visit*>(erased));
    own->work();
    own->went_on = true;
    return nullptr;
  };
  pthread_t thread{};
  return pthread_create(&thread, nullptr, start, &visit) == 0 && pthread_join(thread, nullptr) == 0 &&
         visit.was_unwound && !visit.went_on;
}

TEST(Pool, MayEndItsThread) {
  if (generated_backends().empty()) GTEST_SKIP() << "only generated code uses the pool";
  std::vector<float> data(threaded_size);
  std::array<void*, 3> pointers{data.data(), data.data(), data.data()};
  const Kernel add = adder(threaded_size);
  EXPECT_TRUE(exits_cleanly([&] { add.run_on([](int, auto) { pthread_exit(nullptr); }, pointers); }));

  eltjit_desc* x = nullptr;
  eltjit_kernel* kernel = nullptr;
  ASSERT_EQ(eltjit_desc_create(ELTJIT_F32, 1, &threaded_size, nullptr, &x), ELTJIT_OK);
  ASSERT_EQ(eltjit_binary(ELTJIT_OP_ADD, x, x, x, nullptr, &kernel), ELTJIT_OK);
  const auto end_thread = [](void*, int, eltjit_task, void*) { pthread_exit(nullptr); };
  EXPECT_TRUE(exits_cleanly([&] { eltjit_kernel_run_on(kernel, end_thread, nullptr, 3, pointers.data()); }));
  eltjit_kernel_destroy(kernel);
  eltjit_desc_destroy(x);
  EXPECT_TRUE(adds(add, threaded_size));
}

TEST(Pool, OfUpTo64ThreadsIsKeptBusyByALargeRun) {
  if (generated_backends().empty()) GTEST_SKIP() << "only generated code uses the pool";
  int tasks = 0;
  float never_touched = 0;
  const Desc x = floats({1 << 28});
  unary(Op::tanh, x, x).run_on([&](int count, auto) { tasks = count; }, &never_touched, &never_touched);
  for (int size = 1; size <= 64; ++size) {
    const int rounds = (tasks + size - 1) / size;
    EXPECT_GE(tasks, 0.8 * rounds * size) << size << " threads";
  }
}

TEST(Tasks, GetEqualNumbersOfTripsWhereTheyCan) {
  for (std::int64_t count = 1; count <= 256; ++count) {
    for (const std::int64_t each : {1, 2, 3, 16}) {
      for (std::int64_t task = 0; task <= count; ++task) {
        ASSERT_EQ(dispatch::first_step(task, count) * count * each / jit::pass_steps, task * each) << count;
      }
    }
  }
}

}  // namespace
}  // namespace eltjit::test

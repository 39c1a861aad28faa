// How a plan would fare on many threads, worked out from its loops without running it.
#include "tests/jit/plans.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace eltjit::jit {
namespace {

constexpr int many_threads = 64;

struct Range {
  std::int64_t begin = 0;
  std::int64_t end = pass_steps;
};

// What falls to a range of `trips`, each of which is `inside`. See Scope::Kind.
template <class Inside>
double divide(std::int64_t trips, Range range, bool spans, Inside inside) {
  const std::int64_t first = trips * range.begin / pass_steps;
  const std::int64_t last = trips * range.end / pass_steps;
  if (!spans) return static_cast<double>(last - first) * inside(Range{});
  double work = 0;
  for (std::int64_t trip = first; trip * pass_steps < trips * range.end; ++trip) {
    const auto own = [&](std::int64_t step) {
      return std::clamp<std::int64_t>(trips * step - trip * pass_steps, 0, pass_steps);
    };
    work += inside(Range{own(range.begin), own(range.end)});
  }
  return work;
}

double points_of(std::span<const Loop> loops, int shared, Range range) {
  if (shared <= 0)
    return range.end == pass_steps && range.begin < range.end ? static_cast<double>(points_in(loops)) : 0;
  const auto inside = [&](Range part) { return points_of(loops.subspan(1), shared - 1, part); };
  const std::int64_t left = loops[0].length() % loops[0].step;
  return static_cast<double>(loops[0].step) *
             divide(loops[0].length() / loops[0].step, range, shared > 1, inside) +
         static_cast<double>(left) * inside(range);
}

double work_of(const Region& region, Range range, int depth = 0) {
  if (depth < std::ssize(region.loops)) {
    const auto inside = [&](Range part) { return work_of(region, part, depth + 1); };
    const std::int64_t trips = region.loops[depth].length();
    if (depth >= region.shared_loops) return static_cast<double>(trips) * inside(range);
    return divide(trips, range, depth + 1 < region.shared_loops || region.shares_steps, inside);
  }
  double work = 0;
  for (const Step& step : region.steps) {
    const Nest* nest = step.nest();
    work += nest == nullptr ? work_of(*step.region(), range)
                            : points_of(nest->loops, nest->shared_loops, range) *
                                  static_cast<double>(nest->body->cost * nest->streams.length());
  }
  return work;
}

// The work of all tasks over that of the slowest.
double speed_up(const Pass& pass) {
  const int tasks = std::min(pass.tasks.count(nullptr), many_threads);
  double total = 0;
  double most = 0;
  for (int task = 0; task < tasks; ++task) {
    const double work =
        work_of(pass.root, {ceil_div(pass_steps * task, tasks), ceil_div(pass_steps * (task + 1), tasks)});
    total += work;
    most = std::max(most, work);
  }
  EXPECT_NEAR(total / work_of(pass.root, {}), 1, 1e-9);
  return total / most;
}

TEST(Threads, LargeElementwiseWorkKeeps64Busy) {
  for (const Tuning& tuning : tunings()) {
    for (const Dims& dims :
         {Dims{32, 256, 56, 56}, Dims{1, 48, 512, 512}, Dims{33, 16, 100, 100}, Dims{3, 1000, 47, 47}}) {
      for (const char* layout : {"nChw16c", "nchw", "nhwc"}) {
        const Pass pass = passes_of(scaled_by_channel(dims, layout), {.tuning = tuning}).at(0);
        EXPECT_GT(speed_up(pass), 0.85 * many_threads) << tuning.name << ' ' << layout << ' ' << dims[1];
      }
    }
  }
}

TEST(Threads, ShortLoopsAreDividedTogether) {
  const Desc x{DType::f32, {7, 7, 7, 7, 7, 7, 64}};
  const Pass pass = passes_of(product(x, {DType::f32, {7, 1, 7, 1, 7, 1, 64}}, x)).at(0);
  EXPECT_GT(speed_up(pass), 0.85 * many_threads);
}

TEST(Threads, ReductionsKeep64BusyWithManyRowsOrFewLongOnes) {
  for (const Dims& dims : {Dims{8192, 768}, Dims{1, 1 << 24}, Dims{5, 3000001}}) {
    for (const Pass& pass : passes_of(softmax_of(f32(dims, "ab")))) {
      const bool only_combines =
          std::ranges::none_of(nests_of(pass), [](const Nest& it) { return contains(it.body->read, 0); });
      if (!only_combines) {
        EXPECT_GT(speed_up(pass), 0.8 * many_threads) << dims[0];
      }
    }
  }
}

TEST(Threads, TasksGrowWithTheWork) {
  const auto tasks = [](std::int64_t channels) {
    return passes_of(scaled_by_channel({1, channels, 8, 8}, "nChw16c")).at(0).tasks.count(nullptr);
  };
  EXPECT_EQ(tasks(64), 1);
  EXPECT_NEAR(tasks(4096), 8, 2);
  EXPECT_GE(tasks(65536), many_threads);
}

TEST(Threads, ExplainSpeaksOfThoseThatTheMachineHas) {
  const core::Problem problem = scaled_by_channel({32, 256, 56, 56}, "nChw16c");
  EXPECT_NE(explain(problem, {.threads = 6}).find("on 6 threads"), std::string::npos);
  EXPECT_NE(explain(problem, {.threads = 1}).find("on one thread"), std::string::npos);
}

}  // namespace
}  // namespace eltjit::jit

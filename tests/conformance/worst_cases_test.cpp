// Valid requests that would take a naive generator minutes or gigabytes. Any backend may serve them.
#include "core/problem.hpp"
#include "dispatch/inspect.hpp"
#include "tests/conformance/fixture.hpp"
#include "tests/support/emulator.hpp"

#include <dlfcn.h>
#include <sys/resource.h>

#include <algorithm>
#include <ctime>

namespace eltjit::test {
namespace {

std::int64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

// An unoptimised build under AddressSanitizer takes some 70 times as long, so its times mean nothing.
bool is_sanitized() { return dlsym(RTLD_DEFAULT, "__asan_init") != nullptr; }

// The budget is a second and 256 MiB. These limits leave room for an unoptimised build.
template <class Make>
Kernel within_budget(Make make) {
  const std::int64_t peak = peak_resident_bytes();
  const std::clock_t start = std::clock();
  const Kernel kernel = make();
  if (!is_emulated() && !is_sanitized()) {
    EXPECT_LT(std::clock() - start, 20 * CLOCKS_PER_SEC);
  }
  EXPECT_LT(peak_resident_bytes() - peak, 768 << 20);
  EXPECT_LT(dispatch::machine_code(kernel).instructions.size(), 32U << 20);
  return kernel;
}

Kernel on_this_backend_or_a_fallback(const Program& program) {
  return within_budget([&] {
    try {
      return compile(program, {Contract::GetParam()});
    } catch (const Error& error) {
      EXPECT_TRUE(is_generated(Contract::GetParam()) && error.code() == Error::Code::unsupported)
          << error.what();
      return compile(program, {Backend::scalar});
    }
  });
}

// Eight vectors, each on its own axis and cut into many boxes, summed over four axes.
Program outer_sum(std::int64_t length, int further_operations) {
  Program program;
  Value total = 0.0F;
  for (int axis = 0; axis < max_rank; ++axis) total += program.input(f32({length}, "a2a2a2a").at_axis(axis));
  for (int i = 0; i < further_operations; ++i) total += 1.0F;
  program.sum(f32({length, 1, length, 1, length, 1, length, 1}), total);
  return program;
}

TEST_P(Contract, ManyBoxesStayWithinTheBudget) {
  for (const auto& [length, operations] : {std::pair(15, 0), {31, 0}, {7, 4000}}) {
    on_this_backend_or_a_fallback(outer_sum(length, operations));
    if (is_emulated()) break;  // Each takes a minute there, and none is run.
  }

  const Tensor x(f32({3}, "a2a2a2a"), {1});
  const Tensor z(f32({3, 1, 3, 1, 3, 1, 3, 1}));
  std::vector<void*> arguments(max_rank, x.data());
  arguments.push_back(z.data());
  on_this_backend_or_a_fallback(outer_sum(3, 0)).run(arguments);
  EXPECT_VALUES(z.values(), Values(81, 8 * 81));
}

TEST_P(Contract, ALongExpressionOfConstants) {
  const Kernel kernel = within_budget([] {
    Value k = 0.0F;
    for (int i = 0; i < 4000; ++i) k = k + 1.0F;
    Program program;
    program.output(f32({3}), k);
    return compile(program, options());
  });
  EXPECT_VALUES(result(kernel, {}, f32({3})), Values(3, 4000));
}

TEST_P(Contract, TheMostCostlyFunctionsOnBlockedTails) {
  const Desc desc(DType::f64, {3, 19, 5}, "aBc16b");
  Program program;
  Value value = program.input(desc);
  for (int i = 0; i < core::max_operations / 2; ++i) value = sin(mish(value));
  program.output(desc, value);
  const Tensor x(desc, {0});
  on_this_backend_or_a_fallback(program).run(x.data(), x.data());
  EXPECT_VALUES(x.values(), Values(count_of(desc)));
}

TEST_P(Contract, AThousandNestedReductions) {
  const Tensor x(f32({2, 3}), counting(6));
  Program program;
  Value value = program.input(x.desc());
  for (int i = 0; i < 1000; ++i) value = value - reduce_min(value, {i % 2}) + 1;
  program.output(x.desc(), value);
  on_this_backend_or_a_fallback(program).run(x.data(), x.data());
  EXPECT_VALUES(x.values(), Values(6, 1));
}

TEST_P(Generated, AColumnSumAndARowSumUseThreadsInEitherOrder) {
  const Tensor x(f32({scaled(8192), 768}));
  std::ranges::fill(x.bytes(), std::byte{0});
  const std::array sums{Tensor(f32({1, 768})), Tensor(f32({scaled(8192), 1}))};
  std::array<int, 2> most_tasks{};
  for (const int first : {0, 1}) {
    Program program;
    const Value input = program.input(x.desc());
    for (const int k : {first, 1 - first}) program.sum(sums[k].desc(), input);
    const auto pool = [&](int count, auto task) {
      most_tasks[first] = std::max(most_tasks[first], count);
      while (count > 0) task(--count);
    };
    compile(program, options()).run_on(pool, x.data(), sums[first].data(), sums[1 - first].data());
  }
  EXPECT_EQ(most_tasks[0], most_tasks[1]);
  EXPECT_GE(most_tasks[0], scaled(8192) / 1024);
}

}  // namespace
}  // namespace eltjit::test

// A run takes its caller's flush mode and nothing else, whatever the threads that do it were set to.
#include "dispatch/inspect.hpp"
#include "tests/dispatch/helpers.hpp"
#include "tests/dispatch/processes.hpp"
#include "tests/support/backends.hpp"

#include <omp.h>
#include <xmmintrin.h>

#include <cfenv>
#include <cmath>
#include <thread>

namespace eltjit::test {
namespace {

constexpr unsigned ordinary = 0x1F80;
constexpr unsigned flushing = ordinary | _MM_FLUSH_ZERO_ON | 0x40;
constexpr unsigned hostile = _MM_ROUND_UP | _MM_FLUSH_ZERO_ON;  // With every trap on.

unsigned mode() { return _mm_getcsr() & ~0x3FU; }

// The mode is back before anything is compared or printed.
template <class Work>
void in_mode(unsigned wanted, const Work& work) {
  _mm_setcsr(wanted);
  work();
  const unsigned after = mode();
  _mm_setcsr(ordinary);
  EXPECT_EQ(after, wanted);
}

// Each task on a new thread that is in the hostile mode.
void hostile_pool(int count, detail::Task task) {
  for (int i = 0; i < count; ++i) std::jthread([&] { in_mode(hostile, [&] { task(i); }); });
}

// How many of the products 2^-70 * 2^-70 are flushed, for a caller in that mode.
template <class Run>
std::ptrdiff_t flushed(unsigned callers, std::int64_t size, const Run& run) {
  const std::vector<float> x(size, 0x1p-70F);
  std::vector<float> z(size, 1);
  in_mode(callers, [&] { run(x.data(), x.data(), z.data()); });
  EXPECT_EQ(std::ranges::count(z, 0.0F) + std::ranges::count(z, 0x1p-140F), size);
  return std::ranges::count(z, 0.0F);
}

TEST(FloatMode, EveryTaskFlushesAsItsCallerDoes) {
  for (const unsigned first : {ordinary, flushing}) {
    in_new_process([&] {
      omp_set_num_threads(many_threads);
      for (const Backend backend : backends()) {
        const std::int64_t size = is_generated(backend) ? threaded_size : 100;
        const Kernel mul = binary(Op::mul, floats({size}), floats({size}), floats({size}), {backend});
        for (const unsigned callers : {first, first ^ ordinary ^ flushing, first}) {
          const std::ptrdiff_t expected = callers == flushing ? size : 0;
          EXPECT_EQ(flushed(callers, size, [&](auto... it) { mul.run(it...); }), expected);
          EXPECT_EQ(flushed(callers, size, [&](auto... it) { mul.run_on(hostile_pool, it...); }), expected);
        }
      }
    });
  }
}

TEST(FloatMode, OpenMpsWorkersGetTheirOwnBack) {
  in_new_process([] {
    // LLVM's runtime would give each worker the mode of the thread that starts a region.
    setenv("KMP_INHERIT_FP_CONTROL", "false", 1);
    omp_set_num_threads(many_threads);
    std::vector<float> z(threaded_size, 3);
    const float one = 1;
    const Kernel div = binary(Op::div, floats({}), floats({threaded_size}), floats({threaded_size}));
#pragma omp parallel
    if (omp_get_thread_num() != 0) _mm_setcsr(hostile);
    std::array<unsigned, many_threads> before{};
    std::array<unsigned, many_threads> after{};
#pragma omp parallel
    before[omp_get_thread_num()] = mode();
    div.run(&one, z.data(), z.data());
#pragma omp parallel
    after[omp_get_thread_num()] = mode();
    EXPECT_EQ(after, before);
    EXPECT_EQ(std::ranges::count(z, 1.0F / 3), threaded_size);
  });
}

// Makes, explains and runs a kernel that is inexact, divides by zero and overflows, in its constants too.
std::vector<float> troubled_results(Backend backend, std::int64_t size, const std::vector<float>& x) {
  Program program;
  const Value input = program.input(floats({size}));
  program.output(floats({size}),
                 6.0F / input + tanh(input) * (Value(1.0F) / 3.0F) + (Value(1e-30F) * 1e-10F) * input);
  const Kernel kernel = dispatch::compile_for(program, {}, {backend});
  EXPECT_FALSE(kernel.explain().empty());
  std::vector<float> z(size);
  kernel.run(x.data(), z.data());
  return z;
}

void expect_no_trap_and_the_ordinary_bits() {
  omp_set_num_threads(many_threads);
  for (const Backend backend : backends()) {
    for (const std::int64_t size : {3, is_generated(backend) ? 1 << 18 : 100}) {
      std::vector<float> x(size);
      for (std::int64_t i = 0; i < size; ++i) x[i] = std::array{2.0F, 0.0F, 7.0F, 1e-38F, 3e38F}[i % 5];
      const std::vector<float> expected = troubled_results(backend, size, x);
      constexpr int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW;
      for (const int rounding : {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
        std::feclearexcept(FE_ALL_EXCEPT);
        std::fesetround(rounding);
        feenableexcept(traps);
        const unsigned before = mode();
        const std::vector<float> z = troubled_results(backend, size, x);
        EXPECT_EQ(mode(), before);
        EXPECT_EQ(fegetexcept(), traps);
        EXPECT_EQ(std::fegetround(), rounding);
        std::fesetenv(FE_DFL_ENV);
        EXPECT_TRUE(z == expected) << static_cast<int>(backend) << ", " << size << ", " << rounding;
      }
    }
  }
}

TEST(FloatMode, TrapsAndRoundingChangeNothing) { in_new_process(expect_no_trap_and_the_ordinary_bits); }

TEST(FloatMode, NorInTheVerifyMode) {
  in_new_process([] {
    setenv("ELTJIT_VERIFY", "1", 1);
    const std::array<float, 3> x{6, 1, 0};
    const std::array<float, 3> y{2, 0, 0};
    std::array<float, 3> z{};
    const Kernel div = binary(Op::div, floats({3}), floats({3}), floats({3}));
    in_mode(hostile, [&] { div.run(x.data(), y.data(), z.data()); });
    EXPECT_TRUE(z[0] == 3 && std::isinf(z[1]) && std::isnan(z[2]));
  });
}

TEST(FloatMode, AKernelMadeWhileFlushingKeepsItsSubnormals) {
  for (const Backend backend : backends()) {
    const EmptyCache cache;
    std::optional<Kernel> kernel;
    in_mode(flushing, [&] {
      Program program;
      program.output(floats({1}), program.input(floats({1})) * (Value(0x1p-70F) * 0x1p-70F) + 0x1p-141F);
      kernel = compile(program, {backend});
    });
    const float x = 2;
    float z = 0;
    kernel->run(&x, &z);
    EXPECT_EQ(z, 0x1.4p-139F) << static_cast<int>(backend);
  }
}

}  // namespace
}  // namespace eltjit::test

// The library on a fiber's small stack.
#include "tests/dispatch/helpers.hpp"
#include "tests/support/backends.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <functional>

namespace eltjit::test {
namespace {

constexpr std::size_t page = 4096;
// As docs/guarantees.md states it.
constexpr std::size_t stack_to_generate = 128 << 10;

struct Outcome {
  int status = -1;
  std::size_t bytes_used = 0;
  std::size_t bytes_overwritten = 0;
};

// In a child process, on a stack with one guard page and then some of the host's data below it.
Outcome on_fiber(std::size_t stack_bytes, std::function<void()> work) {
  constexpr std::size_t data_bytes = 512 << 10;
  constexpr char paint = 0x5A;
  const std::size_t size = data_bytes + page + stack_bytes;
  const std::span all(
      static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
      size);
  std::ranges::fill(all, paint);
  mprotect(&all[data_bytes], page, PROT_NONE);
  const std::span<char> stack = all.last(stack_bytes);

  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    static const std::function<void()> fibers_work = std::move(work);
    ucontext_t fiber{};
    getcontext(&fiber);
    fiber.uc_stack = {stack.data(), 0, stack.size()};
    const auto start = +[] {
      fibers_work();
      _exit(0);
    };
    makecontext(&fiber, start, 0);
    setcontext(&fiber);
  }
  Outcome outcome;
  waitpid(child, &outcome.status, 0);
  outcome.bytes_used = stack.end() - std::ranges::find_if(stack, [](char it) { return it != paint; });
  outcome.bytes_overwritten = data_bytes - std::ranges::count(all.first(data_bytes), paint);
  munmap(all.data(), size);
  return outcome;
}

TEST(Stack, ThatIsTooSmallFaultsAtItsGuard) {
  const Desc x = floats({4096, 1800});
  Program program;
  program.sum(floats({1, 1800}), program.input(x));
  const std::vector<float> data(x.bytes() / sizeof(float), 1);
  std::vector<float> sums(1800);
  for (const Backend backend : generated_backends()) {
    const Kernel kernel = compile(program, {backend});
    const std::array<std::function<void()>, 3> ways{
        [&] { kernel.run(data.data(), sums.data()); },
        [&] { kernel.run_on(in_reverse, data.data(), sums.data()); },
        [&] { kernel.function<const float, float>()(data.data(), sums.data()); }};
    for (const std::function<void()>& way : ways) {
      const Outcome ample = on_fiber(336 << 10, way);
      EXPECT_EQ(ample.status, 0);
      const Outcome small = on_fiber(32 << 10, way);
      EXPECT_EQ(small.bytes_overwritten, 0);
      if (ample.bytes_used > (32 << 10)) {
        EXPECT_TRUE(WIFSIGNALED(small.status) && WTERMSIG(small.status) == SIGSEGV);
      }
    }
  }
}

// Every tensor, the highest rank, mixed layouts, and sums.
Program widest() {
  const Dims dims{2, 19, 3, 2, 2, 2, 3, 5};
  Program program;
  Value total;
  for (int i = 0; i < 28; ++i) {
    const char* layout = std::array{"abcdefgh", "hgfedcba", "aBcdefgh16b", "ABcdefgh4b2a4b"}[i % 4];
    total += program.input({i % 3 == 0 ? DType::bf16 : DType::f32, dims, layout});
  }
  program.output(floats(dims), gelu(total));
  for (const Dims& summed : {Dims{1, 19, 1, 1, 1, 1, 1, 1}, Dims{2, 1, 3, 1, 2, 1, 3, 1}, Dims{}}) {
    program.sum(floats(summed), total);
  }
  return program;
}

// Any recursion over the operations would show.
Program deepest() {
  Program program;
  const Value x = program.input(floats({100}));
  Value value = x;
  for (int i = 0; i < 600; ++i) value = value * x + 1.0F;
  program.output(floats({100}), value);
  return gradient(program, {0});
}

TEST(Stack, OfTheStatedSizeIsEnoughToMakeAnyKernel) {
  for (const Backend backend : backends()) {
    if (backend == Backend::onednn) continue;  // Its needs are its own.
    for (const auto make_program : {widest, deepest}) {
      const Outcome outcome =
          on_fiber(stack_to_generate, [&] { compile(make_program(), {backend}).explain(); });
      EXPECT_EQ(outcome.status, 0);
      // Half, to leave room for other compilers and programs.
      EXPECT_LT(outcome.bytes_used, stack_to_generate / 2);
    }
  }
}

}  // namespace
}  // namespace eltjit::test

// Building a program while the heap runs out.
#include "core/program_key.hpp"
#include "tests/core/helpers.hpp"

#include <cstdlib>
#include <new>

namespace {
int allocations_left = -1;  // Negative for no limit.
}

// Not inlined, or GCC takes new and free for a mismatched pair.
[[gnu::noinline]] void* operator new(std::size_t size) {
  if (allocations_left == 0) throw std::bad_alloc();
  if (allocations_left > 0) --allocations_left;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace eltjit::test {
namespace {

// Fails `step` at each of its allocations in turn, until it gets through.
template <class Step>
void persist(int& failures, const Step& step) {
  for (int allowed = 0;; ++allowed, ++failures) {
    try {
      allocations_left = allowed;
      step();
      allocations_left = -1;
      return;
    } catch (const Error& error) {
      allocations_left = -1;
      ASSERT_EQ(error.code(), Error::Code::out_of_memory);
    }
  }
}

template <class Attempt>
Program build(const Attempt& attempt) {
  const Desc desc{f32, {2, 3}};
  Program program;
  Program result;
  Value x;
  attempt([&] { x = program.input(desc); });
  for (int step = 0; step < 40; ++step) attempt([&] { x = min(x, exp(Value(static_cast<float>(step)))); });
  attempt([&] {
    x = layer_norm(softmax(x, {1}), {0}, 1e-5) * cast(program.uniform(program.index(0)), DType::f16);
  });
  attempt([&] { program.output(desc, x); });
  attempt([&] { program.sum({f32, {3}}, x); });
  attempt([&] { result = program; });
  attempt([&] { result = gradient(result, {0}); });
  return result;
}

TEST(Allocation, AFailureIsAnErrorAndLeavesTheProgramSound) {
  int failures = 0;
  const Program troubled = build([&](const auto& step) { persist(failures, step); });
  EXPECT_GT(failures, 50);
  EXPECT_TRUE(core::ProgramKey(troubled).matches(build([](const auto& step) { step(); })));
}

}  // namespace
}  // namespace eltjit::test

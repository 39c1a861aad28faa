#include "dispatch/execute.hpp"

#include "core/checks.hpp"
#include "core/errors.hpp"
#include "core/float_mode.hpp"
#include "core/out_of_memory.hpp"
#include "dispatch/threads.hpp"

#include <alloca.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

namespace eltjit::dispatch {
namespace {

// A caller's pool has an unknown size. This many tasks keep any 64 threads or fewer four fifths busy, and
// cost a small pool little.
constexpr int max_pool_tasks = 256;

// Where the heap may be used, only a workspace so small is worth the stack.
constexpr std::int64_t max_optional_stack_bytes = 16 << 10;

using Pass = jit::RunOrder::Pass;

struct Shares {
  jit::PassEntry entry;
  void* const* arguments;
  int count;
  unsigned callers_mode;
};

void run_share(const void* work, int index) {
  const auto& shares = *static_cast<const Shares*>(work);
  const Mxcsr mode(shares.callers_mode);
  shares.entry(shares.arguments, first_step(index, shares.count), first_step(index + 1, shares.count));
}

int count_tasks(const Pass& pass, const std::int64_t* extents) {
  const Mxcsr mode;
  return pass.tasks.count(extents);
}

void* at_next_line(std::byte* memory) {
  return memory + -reinterpret_cast<std::uintptr_t>(memory) % jit::cache_line_bytes;
}

std::unique_ptr<std::byte[]> allocate_workspace(std::int64_t bytes) {
  std::unique_ptr<std::byte[]> memory(new (std::nothrow) std::byte[bytes]);
  if (memory) return memory;
  return core::reporting_bad_alloc([&]() -> std::unique_ptr<std::byte[]> {
    core::fail(Error::Code::out_of_memory, "there is no memory for ", bytes,
               " bytes of intermediate results");
  });
}

}  // namespace

void run_fallback(const detail::KernelState& state, void* const* arguments) {
  const core::FloatMode mode(core::FloatMode::Subnormals::as_the_caller_has_them);
  state.fallback->run(arguments);
}

void check_inputs(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool) {
  const core::Checks& checks = *state.problem.checks;
  const std::size_t inputs = checks.problem.tensors.size() - 1;
  std::int64_t answer = 0;
  std::array<void*, core::max_tensors + 1> own;
  std::copy_n(arguments, inputs, own.begin());
  own[inputs] = &answer;
  own[inputs + 1] = arguments[state.problem.argument_count() - 1];  // The run-time values, if there are any.
  run_checked(*state.checker, own.data(), pool);
  if (answer >= std::ssize(checks.checks)) return;

  const auto find = [&](const core::Problem& question) {
    const core::FloatMode mode;
    ref::make_scalar(question)->run(own.data());
    return answer;
  };
  core::reporting_bad_alloc([&] {
    core::reject(
        checks.message_of(state.problem, answer, static_cast<const std::int64_t*>(own[inputs + 1]), find));
  });
}

void run_passes(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool) {
  const std::size_t argument_count = state.problem.argument_count();
  const auto* extents = static_cast<const std::int64_t*>(arguments[argument_count - 1]);  // If there are any.
  const jit::RunOrder::Variant& variant = state.run_order.choose(extents);
  int max_tasks = 1;
  {
    const Mxcsr mode;
    if (std::ranges::any_of(variant.passes,
                            [&](const Pass& pass) { return pass.tasks.count(extents) > 1; })) {
      max_tasks = pool != nullptr ? max_pool_tasks : available_threads();
    }
    if (max_tasks == 1 && !state.run_order.outgrows_stack) return state.array_entry(arguments);
  }

  std::array<void*, core::max_tensors + 2> with_workspace;
  std::unique_ptr<std::byte[]> on_heap;
  if (const std::int64_t bytes = variant.workspace_bytes.evaluate(extents); bytes > 0) {
    if (state.run_order.outgrows_stack && bytes > max_optional_stack_bytes)
      on_heap = allocate_workspace(bytes + jit::cache_line_bytes);
    // Else on the stack, as behind the function pointer, so that a run cannot fail for want of memory. The
    // library is compiled to touch each page on the way, so that a stack that is too small faults at its
    // guard.
    *std::copy_n(arguments, argument_count, with_workspace.begin()) =
        on_heap ? at_next_line(on_heap.get()) : alloca(bytes);
    arguments = with_workspace.data();
  }
  const unsigned callers_mode = Mxcsr::read();
  for (const Pass& pass : variant.passes) {
    const int count = max_tasks == 1 ? 1 : std::min(count_tasks(pass, extents), max_tasks);
    const Shares shares{state.code->entry<jit::PassEntry>(pass.entry), arguments, count, callers_mode};
    const detail::Task task{run_share, &shares};
    if (count == 1) {
      task(0);
    } else if (pool != nullptr) {
      pool->invoke(pool->parallel_for, count, task);
    } else {
      run_on_openmp(count, task);
    }
  }
}

}  // namespace eltjit::dispatch

#include "dispatch/execute.hpp"

#include "core/float_mode.hpp"
#include "dispatch/threads.hpp"

#include <alloca.h>

#include <algorithm>
#include <array>

namespace eltjit::dispatch {
namespace {

// A caller's pool has an unknown size. This many tasks keep any 64 threads or fewer four fifths busy, and
// cost a small pool little.
constexpr int max_pool_tasks = 256;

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

}  // namespace

void run_fallback(const detail::KernelState& state, void* const* arguments) {
  const core::FloatMode mode(core::FloatMode::Subnormals::as_the_caller_has_them);
  state.fallback->run(arguments);
}

void run_passes(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool) {
  const int max_tasks = pool != nullptr ? max_pool_tasks : std::min(available_threads(), jit::pass_steps);
  if (max_tasks == 1) {
    const Mxcsr mode;
    return state.array_entry(arguments);
  }
  std::array<void*, core::max_tensors> with_workspace;
  if (state.workspace_bytes > 0) {
    // On the stack, as behind the function pointer, so that a run cannot fail for want of memory. The library
    // is compiled to touch each page on the way, so that a stack that is too small faults at its guard.
    *std::copy_n(arguments, state.problem.tensors.size(), with_workspace.begin()) =
        alloca(state.workspace_bytes);
    arguments = with_workspace.data();
  }
  const unsigned callers_mode = Mxcsr::read();
  for (const jit::MachineCode::Pass& pass : state.passes) {
    const int count = std::min(pass.max_tasks, max_tasks);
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

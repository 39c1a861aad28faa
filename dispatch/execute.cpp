#include "dispatch/execute.hpp"

#include "dispatch/threads.hpp"

#include <alloca.h>

#include <algorithm>
#include <array>

namespace eltjit::dispatch {
namespace {

// A caller's pool has an unknown size. This many tasks keep a large one busy and cost a small one little.
constexpr int max_pool_tasks = 128;

struct Shares {
  jit::PassEntry entry;
  void* const* arguments;
  std::int64_t count;
};

void run_share(const void* work, int index) {
  const auto& shares = *static_cast<const Shares*>(work);
  const auto boundary = [&](std::int64_t share) { return jit::pass_steps * share / shares.count; };
  shares.entry(shares.arguments, boundary(index), boundary(index + 1));
}

}  // namespace

void run_passes(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool) {
  const int max_tasks = pool != nullptr ? max_pool_tasks : std::min(available_threads(), jit::pass_steps);
  if (max_tasks == 1) return state.array_entry(arguments);
  std::array<void*, core::max_tensors> with_workspace;
  if (state.workspace_bytes > 0) {
    // On the stack, as behind the function pointer, so that a run cannot fail for want of memory.
    *std::copy_n(arguments, state.problem.tensors.size(), with_workspace.begin()) =
        alloca(state.workspace_bytes);
    arguments = with_workspace.data();
  }
  for (const jit::MachineCode::Pass& pass : state.passes) {
    const int count = std::min(pass.max_tasks, max_tasks);
    const Shares shares{state.code->entry<jit::PassEntry>(pass.entry), arguments, count};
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

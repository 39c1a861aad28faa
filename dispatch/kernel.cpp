#include "core/errors.hpp"
#include "core/float_mode.hpp"
#include "core/names.hpp"
#include "core/out_of_memory.hpp"
#include "dispatch/execute.hpp"
#include "dispatch/kernel_state.hpp"
#include "dispatch/process.hpp"
#include "dispatch/threads.hpp"
#include "dispatch/verify.hpp"

namespace eltjit {

using detail::KernelAccess;
using detail::KernelState;

namespace {

// Out of line, so that its frame costs an ordinary run nothing.
[[gnu::noinline]] void verify(const KernelState& state, void* const* arguments, const detail::Pool* pool) {
  const core::FloatMode mode(core::FloatMode::Subnormals::as_the_caller_has_them);
  dispatch::run_and_verify(state, arguments, pool);
}

}  // namespace

const KernelState& KernelAccess::state(const Kernel& kernel) {
  if (!kernel.state_) throw Error(Error::Code::invalid_argument, "the kernel was moved from");
  return *kernel.state_;
}

Kernel::Entry Kernel::entry(std::span<const detail::Pointee> pointees) const {
  const KernelState& state = KernelAccess::state(*this);
  state.signature.check_types(pointees.size(), pointees.data());
  if (state.why_no_function) {
    core::fail(state.why_no_function->code(), "the kernel has no function pointer, because ",
               state.why_no_function->what(), "; use run instead");
  }
  return state.code->entry<Entry>(state.direct_entry);
}

void Kernel::execute(std::span<void* const> pointers, const detail::Pointee* pointees,
                     const detail::Pool* pool) const {
  const KernelState& state = KernelAccess::state(*this);
  state.signature.check_types(pointers.size(), pointees);
  state.signature.check_addresses(pointers.data());
  if (state.checker) dispatch::check_inputs(state, pointers.data(), pool);
  if (state.verifies) return verify(state, pointers.data(), pool);
  dispatch::run_checked(state, pointers.data(), pool);
}

bool Kernel::reads(int argument) const {
  const core::Problem& problem = KernelAccess::state(*this).problem;
  if (argument < 0 || static_cast<std::size_t>(argument) >= problem.argument_count())
    core::reject("the kernel has no argument ", argument, ": it takes ", problem.argument_count());
  return argument == std::ssize(problem.tensors) || problem.tensors[argument].role == core::Role::input;
}

Backend Kernel::backend() const { return KernelAccess::state(*this).backend; }

std::string Kernel::explain() const {
  const KernelState& state = KernelAccess::state(*this);
  const dispatch::ForkBarrier barrier;
  const core::FloatMode mode;
  return core::reporting_bad_alloc([&] {
    std::string text =
        std::string("backend: ").append(core::name_of(state.backend)) + '\n' + state.passed_over;
    if (state.why_no_function)
      text.append("no function pointer: ").append(state.why_no_function->what()) += '\n';
    text += core::describe(state.problem);
    if (state.fallback) return text + state.fallback->explain();
    jit::Target target = state.target;
    target.threads = dispatch::available_threads();
    return text + jit::explain(state.problem, target);
  });
}

}  // namespace eltjit

// Runs a kernel whose arguments have been checked. A null pool means OpenMP.
#pragma once

#include "dispatch/kernel_state.hpp"
#include "dispatch/mxcsr.hpp"

namespace eltjit::dispatch {

// The step at which a task of a pass begins. Rounded up, since the code rounds a step down to a trip: so
// equal tasks get equal numbers of trips.
constexpr std::int64_t first_step(std::int64_t task, std::int64_t count) {
  return (jit::pass_steps * task + count - 1) / count;
}

void run_fallback(const detail::KernelState& state, void* const* arguments);
void run_passes(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool);

// Throws Error if one of the problem's checks fails.
void check_inputs(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool);

inline void run_checked(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool) {
  if (state.fallback) return run_fallback(state, arguments);
  if (!state.run_order.variants.empty()) return run_passes(state, arguments, pool);
  const Mxcsr mode;
  state.array_entry(arguments);
}

}  // namespace eltjit::dispatch

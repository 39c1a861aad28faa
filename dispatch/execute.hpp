// Runs a kernel whose arguments have been checked. A null pool means OpenMP.
#pragma once

#include "dispatch/kernel_state.hpp"

namespace eltjit::dispatch {

void run_passes(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool);

inline void run_checked(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool) {
  if (state.fallback) {
    state.fallback->run(arguments);
  } else if (state.passes.empty()) {
    state.array_entry(arguments);
  } else {
    run_passes(state, arguments, pool);
  }
}

}  // namespace eltjit::dispatch

// The verify mode.
#pragma once

#include "dispatch/kernel_state.hpp"

namespace eltjit::dispatch {

// Runs the kernel and the scalar backend. Prints the first difference, and throws it as an `internal` Error.
void run_and_verify(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool);

}  // namespace eltjit::dispatch

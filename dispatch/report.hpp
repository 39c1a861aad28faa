// Tells people and profilers about kernels.
#pragma once

#include "dispatch/kernel_state.hpp"

#include <string>

namespace eltjit::dispatch {

// Such as "eltjit_avx2_mul_f32_1x512x7x7": the backend, the first operators, the last tensor's type, the
// space.
std::string kernel_name(const detail::KernelState& state);

// Logs a new kernel and lists it for Linux perf, as far as the environment asks for that.
void report(const detail::KernelState& state);

}  // namespace eltjit::dispatch

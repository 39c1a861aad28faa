// Chooses a backend for a problem, and makes the kernel on it.
#pragma once

#include "dispatch/kernel_state.hpp"

#include <memory>
#include <optional>
#include <string>

namespace eltjit::dispatch {

inline constexpr std::array all_backends{Backend::avx512, Backend::avx2, Backend::onednn, Backend::scalar};

// Why the CPU, the build or the environment rules a backend out; empty if they do not.
std::string obstacle_to(Backend backend);

// On the backend asked for, or else on the best that works.
std::shared_ptr<const detail::KernelState> make_kernel(core::Problem problem, std::optional<Backend> asked);

// What the generator is told for avx2 or avx512.
jit::Target target_for(Backend backend);

}  // namespace eltjit::dispatch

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

// This machine, as the generator is told of it. The backend sets the ISA.
jit::Target host_target();

// On the backend asked for, or else on the best that works.
std::shared_ptr<const detail::KernelState> make_kernel(core::Problem problem, std::optional<Backend> asked,
                                                       const jit::Target& target = host_target());

}  // namespace eltjit::dispatch

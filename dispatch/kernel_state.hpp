// What a Kernel points to.
#pragma once

#include "core/problem.hpp"
#include "dispatch/signature.hpp"
#include "jit/generate.hpp"
#include "jit/runtime/code_memory.hpp"
#include "ref/backends.hpp"

#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace eltjit::detail {

// Immutable once it is made. It never moves, because the signature and the stub point into it.
struct KernelState {
  explicit KernelState(core::Problem resolved) : problem(std::move(resolved)), signature(problem) {}

  const core::Problem problem;
  const dispatch::Signature signature;
  Backend backend = Backend::scalar;
  bool verifies = false;
  std::shared_ptr<const KernelState> checker;  // The kernel of the problem's checks, if it has any.

  // The generated kernel, or a fallback's stub. Absent only where there is no executable memory.
  std::optional<jit::Code> code;
  std::size_t code_size = 0;
  std::size_t direct_entry = 0;
  std::optional<Error> why_no_function;

  // Generated code only.
  jit::Target target;
  jit::ArrayEntry array_entry = nullptr;
  jit::RunOrder run_order;

  // Fallbacks only.
  std::unique_ptr<ref::Fallback> fallback;

  std::string passed_over;           // Why each better backend was not taken, a line each.
  bool was_short_of_memory = false;  // Then a later request may get a better kernel, so this is not cached.
};

struct KernelAccess {
  static Kernel make(std::shared_ptr<const KernelState> state) { return Kernel(std::move(state)); }
  static auto entry(const Kernel& kernel, std::span<const Pointee> pointees) {
    return kernel.entry(pointees);
  }
  // Throws Error for a kernel that was moved from.
  static const KernelState& state(const Kernel& kernel);
};

}  // namespace eltjit::detail

#include "dispatch/inspect.hpp"

#include "dispatch/backends.hpp"
#include "dispatch/cpu.hpp"
#include "dispatch/process.hpp"
#include "dispatch/threads.hpp"
#include "jit/runtime/stub.hpp"

namespace eltjit::dispatch {

CodeView machine_code(const Kernel& kernel) {
  const detail::KernelState& state = detail::KernelAccess::state(kernel);
  if (!state.code) return {};
  return {state.code->bytes().first(state.code_size), state.code->bytes().subspan(state.code_size)};
}

Kernel compile_for(const Program& program, const jit::Target& target, const Options& options) {
  const ForkBarrier barrier;
  return detail::KernelAccess::make(make_kernel(core::resolve(program, options), options.backend, target));
}

SystemInfo system_info() {
  const jit::Target target = host_target();
  return {.cpu_features = feature_names(read_cpuid()),
          .vendor = target.vendor == jit::Vendor::intel ? "Intel"
                    : target.vendor == jit::Vendor::amd ? "AMD"
                                                        : "other",
          .family = target.family,
          .model = target.model,
          .l1_bytes = target.l1_bytes,
          .l2_bytes = target.l2_bytes,
          .last_cache_bytes = target.last_cache_bytes,
          .last_cache_sharers = target.last_cache_sharers,
          .last_cache_share = target.last_cache_share(),
          .tuning = target.tuning.name,
          .backend = fill(Desc(DType::f32, {1})).backend(),
          .threads = available_threads(),
          .xbyak_version = jit::xbyak_version(),
          .onednn_version = ref::onednn_version()};
}

}  // namespace eltjit::dispatch

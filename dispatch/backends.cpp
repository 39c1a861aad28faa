#include "dispatch/backends.hpp"

#include "core/checks.hpp"
#include "core/errors.hpp"
#include "core/float_mode.hpp"
#include "core/names.hpp"
#include "dispatch/cpu.hpp"
#include "dispatch/execute.hpp"
#include "dispatch/settings.hpp"
#include "jit/runtime/stub.hpp"

#include <cstdio>
#include <cstdlib>

namespace eltjit::dispatch {
namespace {

using detail::KernelState;

bool is_generated(Backend backend) { return backend <= Backend::avx2; }

jit::Isa isa_of(Backend backend) { return backend == Backend::avx512 ? jit::Isa::avx512 : jit::Isa::avx2; }

void use_generator(KernelState& state, Backend backend) {
  state.target.isa = isa_of(backend);
  jit::MachineCode machine_code = jit::generate(state.problem, state.target);
  const jit::Code& code = state.code.emplace(machine_code.bytes);
  state.code_size = machine_code.code_size;
  state.direct_entry = machine_code.direct_entry;
  state.array_entry = code.entry<jit::ArrayEntry>(machine_code.array_entry);
  if (machine_code.run_order.outgrows_stack) {
    state.why_no_function.emplace(Error::Code::unsupported, "its intermediate results may outgrow the stack");
  }
  state.run_order = std::move(machine_code.run_order);
}

// A bare function cannot report a failure, and to return would pass off an unwritten output as a result.
void run_behind_stub(const void* state, void* const* arguments) noexcept {
  try {
    run_fallback(*static_cast<const KernelState*>(state), arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "eltjit: a fallback failed behind a function pointer: %s\n", error.what());
    std::abort();
  }
}

void add_stub(KernelState& state) {
  if (state.code) return;
  const auto count = static_cast<int>(state.problem.argument_count());
  state.code_size = state.code.emplace(jit::generate_stub(count, run_behind_stub, &state)).bytes().size();
}

void use_onednn(KernelState& state) {
  add_stub(state);  // oneDNN generates code too, so it is only tried where that is known to work.
  state.fallback = ref::make_onednn(state.problem);
}

void use_scalar(KernelState& state) {
  state.fallback = ref::make_scalar(state.problem);
  try {
    add_stub(state);
  } catch (const Error& error) {
    state.why_no_function = error;
    state.was_short_of_memory |= error.code() == Error::Code::out_of_memory;
  }
}

// Returns what prevented it, if anything did.
std::optional<Error> try_backend(KernelState& state, Backend backend) {
  if (std::string obstacle = obstacle_to(backend); !obstacle.empty()) {
    return Error(Error::Code::unsupported, obstacle);
  }
  try {
    if (is_generated(backend)) {
      use_generator(state, backend);
    } else if (backend == Backend::onednn) {
      use_onednn(state);
    } else {
      use_scalar(state);
    }
  } catch (const Error& error) {
    // Any other code is a fault, which a quiet fallback would hide.
    if (error.code() != Error::Code::unsupported && error.code() != Error::Code::out_of_memory) throw;
    return error;
  }
  state.backend = backend;
  return std::nullopt;
}

}  // namespace

jit::Target host_target() {
  jit::Target target = host_cpu().target;
  target.tuning = settings().tuning.value_or(target.tuning);
  return target;
}

std::string obstacle_to(Backend backend) {
  if (backend < settings().max_backend) {
    return std::string("ELTJIT_MAX_BACKEND is ").append(core::name_of(settings().max_backend));
  }
  if (is_generated(backend)) {
    const std::string_view lack = host_cpu().lacks(isa_of(backend));
    if (!lack.empty()) return std::string("the CPU lacks ").append(lack);
  }
  if (backend == Backend::onednn && ref::onednn_version().empty()) return "this build has no oneDNN";
  return {};
}

std::shared_ptr<const KernelState> make_kernel(core::Problem problem, std::optional<Backend> asked,
                                               const jit::Target& target) {
  if (asked > Backend::scalar) core::reject("the options name no backend: ", static_cast<int>(*asked));
  const core::FloatMode mode;
  const auto state = std::make_shared<KernelState>(std::move(problem));
  state->target = target;
  state->verifies = settings().verify;
  for (const Backend backend : all_backends) {
    if (asked && asked != backend) continue;
    const std::optional<Error> failure = try_backend(*state, backend);
    if (!failure) break;
    if (asked || backend == Backend::scalar) {
      core::fail(failure->code(), "the backend ", core::name_of(backend), " cannot run: ", failure->what());
    }
    state->passed_over.append("not ").append(core::name_of(backend)).append(": ").append(failure->what()) +=
        '\n';
    state->was_short_of_memory |= failure->code() == Error::Code::out_of_memory;
  }
  if (state->problem.checks) {
    state->checker = make_kernel(state->problem.checks->problem, asked, target);
    state->was_short_of_memory |= state->checker->was_short_of_memory;
  }
  return state;
}

}  // namespace eltjit::dispatch

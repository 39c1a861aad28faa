#include "dispatch/threads.hpp"

#include <dlfcn.h>
#include <omp.h>

#include <atomic>

namespace eltjit::dispatch {
namespace {

constinit std::atomic<bool> is_forbidden{false};
constinit std::atomic<bool> is_pinned{false};

// Keeps the OpenMP runtime loaded for good. Its idle threads would crash if it were unloaded with us.
void pin_openmp() {
  if (is_pinned || is_pinned.exchange(true)) return;
  Dl_info runtime;
  if (dladdr(reinterpret_cast<void*>(&omp_get_max_threads), &runtime) != 0) {
    dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

}  // namespace

void forbid_openmp() { is_forbidden = true; }

int available_threads() { return !is_forbidden && omp_in_parallel() == 0 ? omp_get_max_threads() : 1; }

void run_on_openmp(int count, detail::Task task) {
  pin_openmp();
#pragma omp parallel num_threads(count)
  for (int i = omp_get_thread_num(); i < count; i += omp_get_num_threads()) task(i);
}

}  // namespace eltjit::dispatch

#include "dispatch/threads.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <omp.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>

namespace eltjit::dispatch {
namespace {

enum class Permission : std::uint8_t { unknown, granted, denied };

constinit std::atomic<Permission> permission{Permission::unknown};
constinit std::atomic<bool> is_pinned{false};

// Keeps the OpenMP runtime loaded for good. Its idle threads would crash if it were unloaded with us.
void pin_openmp() {
  if (is_pinned || is_pinned.exchange(true)) return;
  Dl_info runtime;
  if (dladdr(reinterpret_cast<void*>(&omp_get_max_threads), &runtime) != 0) {
    dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

template <class Function>
bool holds(const dl_phdr_info& object, Function* function) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(function) - object.dlpi_addr;
  for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz) return true;
  }
  return false;
}

// The loader lists objects in the order in which they came.
bool was_openmp_loaded_first() {
  enum : int { neither, ours, openmp };
  const auto which = [](dl_phdr_info* object, std::size_t, void*) -> int {
    return holds(*object, pin_openmp) ? ours : holds(*object, omp_get_max_threads) ? openmp : neither;
  };
  return dl_iterate_phdr(which, nullptr) == openmp;
}

// Linux marks a process from its `fork` until its `exec`. False where /proc cannot be read.
bool is_forked_child() {
  constexpr unsigned forked_without_exec = 0x40;
  const int file = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  std::array<char, 256> text{};
  const ssize_t length = read(file, text.data(), text.size() - 1);
  close(file);
  // The flags are the seventh field after the command's name, which may hold spaces and brackets.
  const char* field = length > 0 ? std::strrchr(text.data(), ')') : nullptr;
  for (int i = 0; i < 7 && field != nullptr; ++i) field = std::strchr(field + 1, ' ');
  return field != nullptr && (std::strtoul(field, nullptr, 10) & forked_without_exec) != 0;
}

// The fork handler has seen every fork since we were loaded. One before that matters only if the runtime was
// there already.
bool may_use_openmp() {
  Permission known = permission.load(std::memory_order_relaxed);
  if (known == Permission::unknown) {
    known = was_openmp_loaded_first() && is_forked_child() ? Permission::denied : Permission::granted;
    permission.store(known, std::memory_order_relaxed);
  }
  return known == Permission::granted;
}

}  // namespace

void forbid_openmp() { permission = Permission::denied; }

// Inside a region of one thread too, where GNU OpenMP would start new threads for each nested team.
int available_threads() { return may_use_openmp() && omp_get_level() == 0 ? omp_get_max_threads() : 1; }

// The team is always the default one. GNU OpenMP ends the threads that a smaller team leaves over, and with
// them the host's thread-local state.
void run_on_openmp(int count, detail::Task task) {
  pin_openmp();
#pragma omp parallel
  for (int i = omp_get_thread_num(); i < count; i += omp_get_num_threads()) task(i);
}

}  // namespace eltjit::dispatch

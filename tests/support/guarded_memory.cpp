#include "tests/support/guarded_memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace eltjit::test {

GuardedMemory::GuardedMemory(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t usable = (bytes + page - 1) / page * page;
  const std::size_t mapped = usable + 2 * page;
  void* mapping = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {mapping, Unmap{mapped}};
  usable_ = {static_cast<std::byte*>(mapping) + page, usable};
  if (usable > 0 && mprotect(usable_.data(), usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
}

void GuardedMemory::Unmap::operator()(void* mapping) const { munmap(mapping, bytes); }

}  // namespace eltjit::test

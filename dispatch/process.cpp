#include "dispatch/process.hpp"

#include "dispatch/cache.hpp"
#include "dispatch/threads.hpp"
#include "jit/runtime/code_memory.hpp"

#include <pthread.h>

namespace eltjit::dispatch {
namespace {

// It prefers the writer, or threads that generate without pause would keep `fork` waiting for ever.
constexpr pthread_rwlock_t open_barrier = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
constinit pthread_rwlock_t barrier = open_barrier;

// This is the order of the library's locks.
void before_fork() {
  pthread_rwlock_wrlock(&barrier);
  cache().mutex().lock();
  jit::code_memory_mutex().lock();
}

void unlock_mutexes() {
  jit::code_memory_mutex().unlock();
  cache().mutex().unlock();
}

void resume_parent() {
  unlock_mutexes();
  pthread_rwlock_unlock(&barrier);
}

void resume_child() {
  forbid_openmp();
  cache().forget_readers();
  unlock_mutexes();
  barrier = open_barrier;  // Its owner is recorded by a thread id that the child does not have.
}

// In a static link, the priority puts this before the host's own constructors.
[[gnu::constructor(101)]] void on_load() { pthread_atfork(before_fork, resume_parent, resume_child); }

// Gives back what no Kernel holds. The library still works afterwards, without its cache.
[[gnu::destructor]] void on_unload() {
  cache().set_capacity(0);
  jit::trim_code_memory();
}

}  // namespace

ForkBarrier::ForkBarrier() { pthread_rwlock_rdlock(&barrier); }

ForkBarrier::~ForkBarrier() { pthread_rwlock_unlock(&barrier); }

}  // namespace eltjit::dispatch

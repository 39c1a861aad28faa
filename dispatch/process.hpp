// What the library does when it is loaded or unloaded, and when the process forks.
#pragma once

namespace eltjit::dispatch {

// Makes `fork` wait while it lives, so that a child inherits no half-made static and none of oneDNN's locks.
// Any number of threads may hold one, but a thread must not hold two.
class ForkBarrier {
 public:
  ForkBarrier();
  ForkBarrier(const ForkBarrier&) = delete;
  ForkBarrier& operator=(const ForkBarrier&) = delete;
  ~ForkBarrier();
};

}  // namespace eltjit::dispatch

// Error is the one exception type, also when the heap is exhausted.
#pragma once

#include <eltjit/error.hpp>

#include <new>

namespace eltjit::core {

// Its message is a literal, so that throwing it needs no allocation.
class OutOfMemory final : public Error {
 public:
  OutOfMemory() : Error(Code::out_of_memory, {}) {}
  const char* what() const noexcept override { return "out of memory"; }
};

template <class Work>
auto reporting_bad_alloc(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw OutOfMemory();
  }
}

}  // namespace eltjit::core

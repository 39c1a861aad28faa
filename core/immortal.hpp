#pragma once

#include <array>
#include <cstddef>
#include <new>

namespace eltjit::core {

// The one T of the process. It is made on first use and never destroyed, so that a host may use the library
// from any static constructor or destructor, and from threads that outlive `main`.
template <class T>
T& immortal() {
  alignas(T) static std::array<std::byte, sizeof(T)> storage;
  static T* const object = new (storage.data()) T;
  return *object;
}

}  // namespace eltjit::core

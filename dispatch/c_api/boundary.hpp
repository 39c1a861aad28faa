// What every C function does: check its pointers and numbers, and turn an exception into a status.
#pragma once

#include <eltjit/eltjit.h>
#include <eltjit/eltjit.hpp>

#include <cxxabi.h>

#include <span>
#include <vector>

struct eltjit_desc {
  eltjit::Desc desc;
};

struct eltjit_program {
  eltjit::Program program;
  std::uint64_t serial;  // Never reused.
  std::vector<eltjit::Value>
      values;  // An eltjit_value is {serial, index here}, or {a constant's kind, its bits}.
  std::vector<eltjit::Table> tables{};  // Likewise for an eltjit_table.
};

struct eltjit_kernel {
  eltjit::Kernel kernel;
};

namespace eltjit::c_api {

// Keeps the message of the exception being handled.
eltjit_status report_exception() noexcept;

[[noreturn]] void reject_null(const char* name);
[[noreturn]] void reject_number(const char* name, int number);

template <class Body>
eltjit_status guarded(const Body& body) {
  try {
    body();
    return ELTJIT_OK;
  } catch (const abi::__forced_unwind&) {  // A callback's thread is ending, which must not be stopped.
    throw;
  } catch (...) {
    return report_exception();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) reject_null(name);
  return *pointer;
}

// Stores what `make` returns. A null `result` is refused before anything is made.
template <class T, class Make>
eltjit_status produce(T* result, const Make& make) {
  return guarded([&] {
    T& place = required(result, "the pointer for the result");
    place = make();
  });
}

template <class T>
std::span<T> array(T* first, std::size_t count, const char* name) {
  return {count == 0 ? first : &required(first, name), count};
}

// A cast alone would wrap 256 around to the first enumerator.
template <class Enum>
Enum enumerator(int number, Enum last, const char* name) {
  if (number < 0 || number > static_cast<int>(last)) reject_number(name, number);
  return static_cast<Enum>(number);
}

Op op_of(eltjit_op op);
DType type_of(eltjit_dtype type);

inline const Desc& desc_of(const eltjit_desc* desc, const char* name) { return required(desc, name).desc; }

}  // namespace eltjit::c_api

// What the fuzz targets share.
#pragma once

#include <eltjit/eltjit.hpp>

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdio>
#include <cstdlib>

namespace eltjit::fuzz {

using Source = FuzzedDataProvider;

// Each target defines this. It may end with an Error that blames the request.
void try_input(Source& source);

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", what);
  std::abort();
}

// Does `action` end without an Error? One that blames the library is a find.
template <class Action>
bool accepted(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    require(error.code() != Error::Code::internal && *error.what() != '\0', error.what());
    return false;
  }
}

// Mostly small, else beside a power of two, else anything.
inline std::int64_t any_number(Source& source) {
  const int kind = source.ConsumeIntegral<std::uint8_t>();
  if (kind < 192) return (kind + 1) % 48;
  if (kind < 255) return (std::int64_t{1} << (kind - 192)) + source.ConsumeIntegralInRange(-1, 1);
  return source.ConsumeIntegral<std::int64_t>();
}

// Now and then negative, or dynamic.
inline std::int64_t any_extent_or_stride(Source& source) {
  const int kind = source.ConsumeIntegral<std::uint8_t>();
  if (kind < 208) return any_number(source);
  return kind < 240 ? dynamic(kind % 4) : ~any_number(source);
}

// Up to `last`, and now and then a number that is no enumerator.
template <class Enum>
Enum any_enumerator(Source& source, Enum last) {
  const int number = source.ConsumeIntegral<std::uint8_t>();
  return static_cast<Enum>(number < 250 ? number % (static_cast<int>(last) + 1) : number);
}

}  // namespace eltjit::fuzz

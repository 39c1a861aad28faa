// Loads and stores of every type, to and from any C++ type.
#pragma once

#include "core/problem.hpp"
#include "ref/formats.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace eltjit::ref {

// Elements `offset`, `offset + stride` and so on of a tensor.
struct Run {
  std::int64_t offset = 0;
  std::int64_t stride = 0;
  std::int64_t length = 1;
};

template <class T>
void load(DType type, const void* data, Run run, T* values) {
  with_format(type, [=]<class Format>(Format) {
    typename Format::Stored stored;
    for (std::int64_t i = 0; i < run.length; ++i) {
      std::memcpy(&stored, static_cast<const decltype(stored)*>(data) + (run.offset + i * run.stride),
                  sizeof stored);
      values[i] = convert<T>(Format::decode(stored));
    }
  });
}

template <class T>
void store(DType type, void* data, Run run, const T* values) {
  with_format(type, [=]<class Format>(Format) {
    for (std::int64_t i = 0; i < run.length; ++i) {
      auto stored = Format::encode(values[i]);
      std::memcpy(static_cast<decltype(stored)*>(data) + (run.offset + i * run.stride), &stored,
                  sizeof stored);
    }
  });
}

// One element, `offset` elements from `data`.
template <class T = float>
T load(DType type, const void* data, std::int64_t offset) {
  T value{};
  load(type, data, Run{offset}, &value);
  return value;
}

template <class T>
void store(DType type, void* data, std::int64_t offset, T value) {
  store(type, data, Run{offset}, &value);
}

// What `value` becomes when it is stored and loaded again.
template <class T>
T rounded(DType type, T value) {
  return with_format(type,
                     [=]<class Format>(Format) { return convert<T>(Format::decode(Format::encode(value))); });
}

}  // namespace eltjit::ref

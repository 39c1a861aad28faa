// One view of NumPy's arrays and PyTorch's tensors.
#pragma once

#include "python/native/bindings.hpp"

#include <cstddef>
#include <optional>
#include <span>
#include <string>

namespace eltjit::python {

// Valid while its object lives and keeps its shape.
struct Array {
  std::byte* data;
  std::span<const std::int64_t> shape;
  std::span<const std::int64_t> own_strides;  // NumPy's are in bytes.
  std::int64_t item_size;
  std::int64_t type_code;  // Differs between the types of one library, but for NumPy's dates and records.
  bool is_tensor;
  bool is_writable;
  bool is_aligned;

  // In elements.
  std::int64_t stride(std::size_t axis) const {
    return is_tensor ? own_strides[axis] : own_strides[axis] / item_size;
  }
  std::int64_t count() const;
  // Strides mean nothing along an extent of 1, nor in an empty array.
  bool has_layout(std::span<const std::int64_t> extents, std::span<const std::int64_t> strides) const;
};

// Nothing for any other object, and for a tensor whose elements are not plainly in the CPU's memory.
std::optional<Array> array_of(nb::handle object);

// The address of element (0, ..., 0), for an object that is known to be an array or a tensor in memory.
std::byte* address_of(nb::handle object);

// Appends an object's type and, if it is an array, all else that a kernel may assume of it.
void add_signature(std::string& signature, nb::handle object);

}  // namespace eltjit::python

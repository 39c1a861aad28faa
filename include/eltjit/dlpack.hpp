// Optional: tensors from DLPack, as NumPy, PyTorch, JAX and TVM export them.
#pragma once

#include <eltjit/desc.hpp>

#include <dlpack/dlpack.h>

#include <cstddef>
#include <span>
#include <string>

namespace eltjit {

namespace detail {

inline DType type_from_dlpack(DLDataType type) {
  if (type.lanes == 1) {
    if (type.code == kDLFloat && type.bits == 32) return DType::f32;
    if (type.code == kDLBfloat && type.bits == 16) return DType::bf16;
    if (type.code == kDLFloat && type.bits == 16) return DType::f16;
    if (type.code == kDLInt && type.bits == 8) return DType::s8;
    if (type.code == kDLUInt && type.bits == 8) return DType::u8;
  }
  throw Error(Error::Code::unsupported, "from_dlpack: the type (code " + std::to_string(type.code) +
                                            ", bits " + std::to_string(type.bits) + ", lanes " +
                                            std::to_string(type.lanes) +
                                            ") is none of f32, bf16, f16, s8 and u8");
}

}  // namespace detail

/// The same tensor as a `Desc`; an `Error` if there is none. Its kernel argument is `data_of(tensor)`.
inline Desc from_dlpack(const DLTensor& tensor) {
  if (tensor.device.device_type != kDLCPU && tensor.device.device_type != kDLCUDAHost) {
    throw Error(Error::Code::unsupported, "from_dlpack: the tensor is on device type " +
                                              std::to_string(tensor.device.device_type) + ", not the CPU");
  }
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    throw Error(Error::Code::invalid_argument, "from_dlpack: the rank is negative or the shape is null");
  }
  const DType type = detail::type_from_dlpack(tensor.dtype);
  const auto per_axis = [&](const std::int64_t* values) {
    return Dims(std::span(values, static_cast<std::size_t>(tensor.ndim)));
  };
  if (tensor.strides == nullptr) return {type, per_axis(tensor.shape)};
  return Desc::strided(type, per_axis(tensor.shape), per_axis(tensor.strides));
}

/// The address of the tensor's first element, which is `data` plus `byte_offset`.
inline void* data_of(const DLTensor& tensor) noexcept {
  return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

}  // namespace eltjit

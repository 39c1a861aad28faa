// Optional: tensors from DLPack, as NumPy, PyTorch, JAX and TVM export them.
#pragma once

#include <eltjit/desc.hpp>

#include <dlpack/dlpack.h>

#include <array>
#include <cstddef>
#include <cstdint>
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

// DLManagedTensorVersioned, which headers before DLPack 1.0 lack.
template <class T>
concept VersionedTensor = requires(const T& managed) {
  managed.version.major;
  managed.flags;
  managed.dl_tensor;
};

// Another major version may lay out all that follows the version differently.
const DLTensor& tensor_in(const VersionedTensor auto& managed) {
  if (managed.version.major != 1) {
    throw Error(Error::Code::unsupported,
                "the tensor is of DLPack " + std::to_string(managed.version.major) + ".x, not 1.x");
  }
  return managed.dl_tensor;
}

}  // namespace detail

/// The same tensor as a `Desc`; an `Error` if there is none. Its kernel argument is `data_of(tensor)`.
inline Desc from_dlpack(const DLTensor& tensor) {
  const DLDeviceType device = tensor.device.device_type;
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
    throw Error(Error::Code::unsupported,
                "from_dlpack: the tensor is on device type " + std::to_string(device) + ", not the CPU");
  }
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    throw Error(Error::Code::invalid_argument, "from_dlpack: the rank is negative or the shape is null");
  }
  const DType type = detail::type_from_dlpack(tensor.dtype);
  for (const std::int64_t extent : std::span(tensor.shape, tensor.ndim <= max_rank ? tensor.ndim : 0)) {
    // In a Desc, some such values stand for run-time extents.
    if (extent < 0) throw Error(Error::Code::invalid_argument, "from_dlpack: an extent is negative");
  }
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  const Desc dense(type, std::span<const std::int64_t>(tensor.shape, rank));
  if (tensor.strides == nullptr || dense.bytes() == 0) return dense;
  // A stride that is never taken may be anything, and should not make equal tensors differ.
  std::array<std::int64_t, max_rank> strides{};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    strides[axis] = tensor.shape[axis] == 1 ? dense.strides()[axis] : tensor.strides[axis];
  }
  return Desc::strided(type, dense.dims(), std::span(strides).first(rank));
}

/// The address of the tensor's first element, which is `data` plus `byte_offset`.
inline void* data_of(const DLTensor& tensor) noexcept {
  return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

/// The same for a `DLManagedTensorVersioned`, which must be of DLPack 1.x.
Desc from_dlpack(const detail::VersionedTensor auto& managed) {
  return from_dlpack(detail::tensor_in(managed));
}

/// Its first element, as an input's argument.
const void* const_data_of(const detail::VersionedTensor auto& managed) {
  return data_of(detail::tensor_in(managed));
}

/// Its first element, as an output's argument; an `Error` if it is read-only.
void* data_of(const detail::VersionedTensor auto& managed) {
  constexpr std::uint64_t read_only = 1;
  const DLTensor& tensor = detail::tensor_in(managed);
  if ((managed.flags & read_only) != 0) {
    throw Error(Error::Code::invalid_argument,
                "data_of: the tensor is read-only; for an input, use const_data_of");
  }
  return data_of(tensor);
}

}  // namespace eltjit

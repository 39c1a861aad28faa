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
  // kDLBool, kDLFloat8_e4m3fn and kDLFloat8_e5m2, which older headers lack.
  constexpr int boolean = 6;
  constexpr int e4m3fn = 10;
  constexpr int e5m2 = 12;
  struct Row {
    int code;
    int bits;
    DType type;
  };
  constexpr auto rows = std::to_array<Row>({{kDLFloat, 32, DType::f32},
                                            {kDLBfloat, 16, DType::bf16},
                                            {kDLFloat, 16, DType::f16},
                                            {kDLInt, 8, DType::s8},
                                            {kDLUInt, 8, DType::u8},
                                            {kDLInt, 16, DType::s16},
                                            {kDLUInt, 16, DType::u16},
                                            {kDLUInt, 32, DType::u32},
                                            {kDLFloat, 64, DType::f64},
                                            {kDLInt, 32, DType::s32},
                                            {kDLInt, 64, DType::s64},
                                            {boolean, 8, DType::boolean},
                                            {e4m3fn, 8, DType::f8_e4m3},
                                            {e5m2, 8, DType::f8_e5m2}});
  for (const Row& row : rows) {
    if (type.code == row.code && type.bits == row.bits && type.lanes == 1) return row.type;
  }
  throw Error(Error::Code::unsupported, "from_dlpack: the type (code " + std::to_string(type.code) +
                                            ", bits " + std::to_string(type.bits) + ", lanes " +
                                            std::to_string(type.lanes) + ") is no DType");
}

// A Desc would take some absurd numbers for run-time ones.
inline std::int64_t constant_from_dlpack(std::int64_t number) {
  if (number >= dynamic(0) && number <= dynamic(max_slots - 1)) {
    throw Error(Error::Code::invalid_argument,
                "from_dlpack: an extent or a stride is " + std::to_string(number));
  }
  return number;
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
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  const Dims dims = std::span(tensor.shape, rank);
  for (const std::int64_t extent : dims) detail::constant_from_dlpack(extent);
  const Desc dense(type, dims);
  if (tensor.strides == nullptr || dense.bytes() == 0) return dense;
  // A stride that is never taken may be anything, and should not make equal tensors differ.
  std::array<std::int64_t, max_rank> strides{};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    strides[axis] =
        dims[axis] == 1 ? dense.strides()[axis] : detail::constant_from_dlpack(tensor.strides[axis]);
  }
  return Desc::strided(type, dims, std::span(strides).first(rank));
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

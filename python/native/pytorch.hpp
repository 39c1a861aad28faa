// PyTorch, through its Python interface and DLPack's table of C functions. So one build serves every version
// of it, or none.
#pragma once

#include "python/native/bindings.hpp"

namespace eltjit::python {

// DLPack's DLTensor.
struct TensorFacts {
  enum Code : std::uint8_t {
    signed_integer,
    unsigned_integer,
    real,
    bfloat = 4,
    boolean = 6,
    e4m3 = 10,
    e5m2 = 12
  };
  static constexpr std::int32_t cpu = 1;

  void* data;
  std::int32_t device_type, device_id, rank;
  Code code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;
  std::uint64_t byte_offset;
};

class PyTorch {
 public:
  // Null until the program itself has imported PyTorch.
  static const PyTorch* loaded();

  bool is_tensor(nb::handle object) const;
  // False for a tensor whose elements are not plainly in the CPU's memory.
  bool describe(nb::handle tensor, TensorFacts& facts) const;
  // Of a tensor that is known to be in memory.
  std::byte* address_of(nb::handle tensor) const;
  bool requires_gradient(nb::handle tensor) const { return tensor.attr(requires_grad_).is(Py_True); }
  bool records_gradients() const { return is_grad_enabled_().is(Py_True); }
  // Whether a tool such as make_fx expects to see every operation.
  bool is_watched() const { return nb::cast<int>(count_modes_()) != 0; }
  // So that autograd notices if it had saved what was there.
  void mark_written(nb::handle tensor) const { increment_version_(nb::make_tuple(tensor)); }
  // PyTorch may have an OpenMP runtime of its own, which is then the only one that hears its setting.
  void follow_thread_count() const;

 private:
  // The start of DLPack's DLPackExchangeAPI.
  struct Exchange {
    std::uint32_t major, minor;
    void* previous_version;
    void* other_functions[3];
    int (*describe)(void* tensor, TensorFacts* facts);
  };

  explicit PyTorch(nb::handle module);

  nb::object tensor_, parameter_;
  nb::object is_grad_enabled_, count_modes_, increment_version_, get_num_threads_;
  nb::object is_neg_, requires_grad_;
  const Exchange* exchange_;
};

}  // namespace eltjit::python

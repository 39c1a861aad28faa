#include "python/native/pytorch.hpp"

#include <omp.h>

namespace eltjit::python {

PyTorch::PyTorch(nb::handle module)
    : tensor_(module.attr("Tensor")),
      parameter_(module.attr("nn").attr("Parameter")),
      is_grad_enabled_(module.attr("is_grad_enabled")),
      count_modes_(module.attr("_C").attr("_len_torch_dispatch_stack")),
      increment_version_(module.attr("_C").attr("_increment_version")),
      get_num_threads_(module.attr("get_num_threads")),
      is_neg_(tensor_.attr("is_neg")),
      requires_grad_(checked(PyUnicode_InternFromString("requires_grad"))),
      exchange_(static_cast<const Exchange*>(
          PyCapsule_GetPointer(tensor_.attr("__dlpack_c_exchange_api__").ptr(), "dlpack_exchange_api"))) {
  if (exchange_ == nullptr) throw nb::python_error();
  if (exchange_->major != 1) throw nb::import_error("this PyTorch has a version of DLPack that eltjit lacks");
}

// Never destroyed, as Python may be gone by then.
const PyTorch* PyTorch::loaded() {
  static const PyTorch* torch = nullptr;
  if (torch == nullptr) {
    PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (module != nullptr && nb::hasattr(module, "nn")) torch = new PyTorch(module);
  }
  return torch;
}

bool PyTorch::is_tensor(nb::handle object) const {
  return PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(tensor_.ptr())) != 0;
}

bool PyTorch::describe(nb::handle tensor, TensorFacts& facts) const {
  const nb::handle type = tensor.type();
  // A subclass that takes over the operators may have no memory at all.
  if (!type.is(tensor_) && !type.is(parameter_) &&
      !type.attr("__torch_dispatch__").is(tensor_.attr("__torch_dispatch__"))) {
    return false;
  }
  if (exchange_->describe(tensor.ptr(), &facts) != 0) {
    PyErr_Clear();
    return false;
  }
  return facts.device_type == TensorFacts::cpu && !is_neg_(tensor).is(Py_True);
}

std::byte* PyTorch::address_of(nb::handle tensor) const {
  TensorFacts facts{};
  if (exchange_->describe(tensor.ptr(), &facts) != 0) throw nb::python_error();
  return static_cast<std::byte*>(facts.data) + facts.byte_offset;
}

void PyTorch::follow_thread_count() const { omp_set_num_threads(nb::cast<int>(get_num_threads_())); }

}  // namespace eltjit::python

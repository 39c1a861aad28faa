// The parts of the module eltjit._core. Each file adds its own.
#pragma once

#include <nanobind/nanobind.h>
#include <eltjit/eltjit.hpp>

#include <cstdint>
#include <vector>

namespace eltjit::python {

namespace nb = nanobind;

using Integers = std::vector<std::int64_t>;

// From this many elements on, a kernel runs without the GIL and on PyTorch's number of threads.
inline constexpr std::int64_t large_run = 4096;

// A kernel, with the tensors that it was made for.
struct DescribedKernel {
  Kernel kernel;
  std::vector<Desc> descs;
  std::size_t inputs;
  bool has_extents;
};

// Takes a result of Python's C API, which is null after an error.
inline nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

// Lets the garbage collector follow the one Python object that a class holds.
template <class Class, nb::object Class::*Member>
struct Collected {
  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (nb::inst_ready(self)) Py_VISIT((nb::inst_ptr<Class>(self)->*Member).ptr());
    return 0;
  }

  // No slot is needed to clear it: it is a list or a dict, which clears itself.
  static inline PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {0, nullptr}};
};

void bind_arrays(nb::module_& module);
void bind_dispatcher(nb::module_& module);
void bind_kernel(nb::module_& module);
void bind_launch(nb::module_& module);
void bind_program(nb::module_& module);
void bind_routine(nb::module_& module);

}  // namespace eltjit::python

// The module eltjit._core.
#include "python/native/bindings.hpp"

namespace eltjit::python {
namespace {

PyObject* exception_for(Error::Code code) {
  switch (code) {
    case Error::Code::invalid_argument:
    case Error::Code::limit_exceeded: return PyExc_ValueError;
    case Error::Code::out_of_memory: return PyExc_MemoryError;
    default: return PyExc_RuntimeError;
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetString(exception_for(error.code()), error.what());
  }
}

}  // namespace
}  // namespace eltjit::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace eltjit::python;
  nb::set_leak_warnings(false);  // Compiled models are commonly alive at exit.
  nb::register_exception_translator(translate);
  bind_program(module);
  bind_kernel(module);
  bind_arrays(module);
  bind_launch(module);
  bind_routine(module);
  bind_dispatcher(module);
}

// The call of an @eltjit.jit function: from its arguments to the kernel that suits them, without Python code.
#pragma once

#include <nanobind/nanobind.h>

namespace eltjit::python {

namespace nb = nanobind;

/// Adds `Dispatcher`, and the `Launch` that its subclass plans for each new set of shapes.
void bind_dispatcher(nb::module_& module);

}  // namespace eltjit::python

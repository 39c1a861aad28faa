// Calls through a bare function pointer, with a number of arguments known only at run time.
#pragma once

#include <eltjit/kernel.hpp>

#include <span>

namespace eltjit::test {

// `function` takes one pointer for each of `arguments`.
void call_bare(void (*function)(), std::span<void* const> arguments);

// Calls what `kernel.function<void, ...>()` returns.
void call_function(const Kernel& kernel, std::span<void* const> arguments);

}  // namespace eltjit::test

// Puts an ordinary function behind a kernel's bare pointer.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace eltjit::jit {

// It cannot throw, because generated code has no unwind tables.
using StubHandler = void (*)(const void* context, void* const* arguments) noexcept;

// A function of `count` pointers that gathers them in an array and calls `handler`. Runs on any x86-64.
std::vector<std::uint8_t> generate_stub(int count, StubHandler handler, const void* context);

// Such as "6.68".
std::string xbyak_version();

}  // namespace eltjit::jit

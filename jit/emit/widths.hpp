// How much of each vector is ever used. A short row then gets instructions of a half or a quarter of the
// width, which have more ports to run on, and divide sooner.
#pragma once

#include "jit/vector/code.hpp"

#include <span>
#include <vector>

namespace eltjit::jit {

// For each instruction, the bytes of the registers that it may work on.
std::vector<std::uint8_t> find_widths(const VectorCode& code, std::span<const std::int32_t> order);

}  // namespace eltjit::jit

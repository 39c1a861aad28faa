#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace eltjit::cli {

// One line an instruction, with its offset, in Intel syntax.
std::vector<std::string> disassemble(std::span<const std::uint8_t> code);

}  // namespace eltjit::cli

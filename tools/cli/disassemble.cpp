#include "tools/cli/disassemble.hpp"

#include "core/errors.hpp"

#include <Zydis/Zydis.h>
#include <fmt/core.h>

#include <array>

namespace eltjit::cli {

std::vector<std::string> disassemble(std::span<const std::uint8_t> code) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, 4);

  std::vector<std::string> lines;
  for (std::size_t offset = 0; offset < code.size();) {
    ZydisDecodedInstruction instruction;
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, &code[offset], code.size() - offset, &instruction,
                                           operands.data()))) {
      core::fail(Error::Code::internal, "the kernel has no valid instruction at offset ", offset);
    }
    std::array<char, 256> text{};
    ZydisFormatterFormatInstruction(&formatter, &instruction, operands.data(),
                                    instruction.operand_count_visible, text.data(), text.size(), offset,
                                    nullptr);
    lines.push_back(fmt::format("{:04X}  {}", offset, text.data()));
    offset += instruction.length;
  }
  return lines;
}

}  // namespace eltjit::cli

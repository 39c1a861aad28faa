#include "jit/runtime/stub.hpp"

#include "jit/xbyak.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

namespace eltjit::jit {

std::vector<std::uint8_t> generate_stub(int count, StubHandler handler, const void* context) {
  using namespace Xbyak::util;
  const std::array parameters{rdi, rsi, rdx, rcx, r8, r9};
  const int in_registers = parameters.size();

  std::vector<std::uint8_t> bytes(64 + 8 * count);
  Xbyak::CodeGenerator code(bytes.size(), bytes.data());
  code.endbr64();
  code.push(rbp);
  code.mov(rbp, rsp);
  if (count % 2 != 0) code.push(rax);  // The stack is aligned to 16 bytes at a call.
  for (int i = count - 1; i >= in_registers; --i) code.push(code.qword[rbp + 16 + 8 * (i - in_registers)]);
  for (int i = std::min(count, in_registers) - 1; i >= 0; --i) code.push(parameters[i]);
  code.mov(rdi, reinterpret_cast<std::uintptr_t>(context));
  code.mov(rsi, rsp);
  code.mov(rax, reinterpret_cast<std::uintptr_t>(handler));
  code.call(rax);
  code.leave();
  code.ret();
  bytes.resize(code.getSize());
  return bytes;
}

std::string xbyak_version() {
  // Xbyak keeps its version as hexadecimal digits: 0x6680 is 6.68.
  const unsigned digits = Xbyak::VERSION;
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), "%x.%02x", digits >> 12, digits >> 4 & 0xFFU);
  return text.data();
}

}  // namespace eltjit::jit

// An Xbyak buffer in ordinary memory, with the constants that its code refers to.
#pragma once

#include "jit/generate.hpp"
#include "jit/vector/operations.hpp"
#include "jit/xbyak.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace eltjit::jit {

inline constexpr int page_bytes = 4096;

// Xbyak's own allocator would make the buffer executable.
class PlainMemory : public Xbyak::Allocator {
 public:
  std::uint8_t* alloc(std::size_t size) override { return new std::uint8_t[size]; }
  void free(std::uint8_t* bytes) override { delete[] bytes; }
  bool useProtect() const override { return false; }
};

class Assembler : private PlainMemory, public Xbyak::CodeGenerator {
 public:
  explicit Assembler(int vector_bytes)
      : CodeGenerator(1024, Xbyak::AutoGrow, this), vector_bytes_(vector_bytes) {}

  int vector_bytes() const { return vector_bytes_; }

  // Returns the new constant's offset from `constants_label`.
  std::int32_t add_constant(const VectorCode::Lanes& lanes) {
    constants_.insert(constants_.end(), lanes.begin(), lanes.begin() + vector_bytes_ / 4);
    return static_cast<std::int32_t>(constants_.size() * 4) - vector_bytes_;
  }
  Xbyak::Label& constants_label() { return constants_label_; }

  // For a constant that an encoder needs itself: it is added once, and reached without a register.
  // Xbyak 6 and 7 give the result different types.
  auto shared_constant(const VectorCode::Lanes& lanes) {
    const auto [entry, is_new] = shared_offsets_.try_emplace(lanes);
    if (is_new) entry->second = add_constant(lanes);
    return rip + constants_label_ + entry->second;
  }

  void pad_to(std::size_t alignment) { nop((alignment - getSize() % alignment) % alignment); }

  // Each page is touched in turn, so that a short stack faults at its guard page and not beyond.
  void grow_stack(std::int64_t bytes) {
    for (std::int64_t left = bytes; left > 0; left -= page_bytes) {
      sub(rsp, static_cast<std::uint32_t>(std::min<std::int64_t>(left, page_bytes)));
      if (bytes > page_bytes / 2) mov(qword[rsp], rax);
    }
  }

  void finish(MachineCode& code) {
    code.code_size = getSize();
    if (!constants_.empty()) pad_to(vector_bytes_);
    L(constants_label_);
    ready();
    const auto* constants = reinterpret_cast<const std::uint8_t*>(constants_.data());
    code.bytes.reserve(getSize() + 4 * constants_.size());
    code.bytes.assign(getCode(), getCurr());
    code.bytes.insert(code.bytes.end(), constants, constants + 4 * constants_.size());
  }

 private:
  int vector_bytes_;
  std::vector<std::uint32_t> constants_;
  std::map<VectorCode::Lanes, std::int32_t> shared_offsets_;
  Xbyak::Label constants_label_;
};

}  // namespace eltjit::jit

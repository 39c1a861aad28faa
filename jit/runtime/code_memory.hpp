// Executable memory. No page is ever writable and executable at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

namespace eltjit::jit {

// Machine code on pages of its own, which go back to a pool with it.
class Code {
 public:
  // Throws Error: `unsupported` where the process is denied executable memory, else `out_of_memory`.
  explicit Code(std::span<const std::uint8_t> bytes);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code();

  std::span<const std::uint8_t> bytes() const { return {start_, size_}; }
  // The size of its pages.
  std::size_t footprint() const;

  template <class Function>
  Function entry(std::size_t offset) const {
    return reinterpret_cast<Function>(start_ + offset);
  }

 private:
  std::uint8_t* start_;
  std::size_t size_;
};

// Guards the pool. Holding it across `fork` gives the child a pool in one piece.
std::mutex& code_memory_mutex();

// Unmaps every region that holds no code.
void trim_code_memory();

}  // namespace eltjit::jit

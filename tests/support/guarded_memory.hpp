// Memory between two pages that fault when touched.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace eltjit::test {

// The end of a buffer that lies against a guard page.
enum class Edge { front, back };

class GuardedMemory {
 public:
  // At least `bytes` of zeros. Pages that are never touched take no memory.
  explicit GuardedMemory(std::size_t bytes);

  // Everything between the guards.
  std::span<std::byte> all() const { return usable_; }
  // The first or the last `bytes` of it.
  std::span<std::byte> at(Edge edge, std::size_t bytes) const {
    return edge == Edge::front ? usable_.first(bytes) : usable_.last(bytes);
  }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(void* mapping) const;
  };

  std::unique_ptr<void, Unmap> mapping_{nullptr, Unmap{0}};
  std::span<std::byte> usable_;
};

}  // namespace eltjit::test

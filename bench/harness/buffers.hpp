// The memory that all contenders of a comparison work on.
#pragma once

#include "core/problem.hpp"

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

namespace eltjit::bench {

using Arguments = std::vector<void*>;

// Zeroed and page-aligned, in huge pages where the system grants them.
std::shared_ptr<std::byte> allocate(std::size_t bytes);

// Converts dense elements, on the scalar backend.
void convert(DType from, const void* source, DType to, void* result, std::int64_t count);

bool is_integer(DType type);

// What is special about one argument's memory.
struct Placement {
  int shares = -1;        // Lies in the buffer of this earlier argument: in place, or as a slice.
  int slice = 0;          // Which slice of that buffer's last axis.
  int misalignment = 0;   // Bytes past the start of a page.
  bool positive = false;  // Holds no negative value.
};

// By argument.
using Placements = std::map<int, Placement>;

// A buffer for each tensor. Inputs hold seeded, ordinary values of their own type.
class Buffers {
 public:
  explicit Buffers(const core::Problem& problem, Placements placements = {});

  // For the problem, or for the same one in another layout that takes no more bytes.
  Arguments arguments(const core::Problem& problem) const;

 private:
  Placements placements_;
  std::vector<std::shared_ptr<std::byte>> memory_;
};

}  // namespace eltjit::bench

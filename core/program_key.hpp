// A program's identity, for a cache.
#pragma once

#include "core/graph.hpp"

#include <vector>

namespace eltjit::core {

// Takes constant time.
std::uint64_t hash_of(const Program& program);

class ProgramKey {
 public:
  explicit ProgramKey(const Program& program);

  // Allocates nothing.
  bool matches(const Program& program) const;
  // What this key holds on the heap.
  std::size_t bytes() const;

 private:
  std::vector<Node> nodes_;
  std::vector<Desc> inputs_;
  std::vector<Written> written_;
  std::vector<Required> required_;
};

}  // namespace eltjit::core

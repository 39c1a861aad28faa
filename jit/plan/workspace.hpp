// The memory through which a pass hands reductions on to later ones.
#pragma once

#include "jit/plan/plan.hpp"

#include <cstdint>
#include <map>
#include <vector>

namespace eltjit::jit {

class Workspace {
 public:
  // Where a reduction lies: in one layer, or in one for each chunk.
  struct Entry {
    std::size_t buffer = 0;
    int layer = 0;
    int chunks = 1;
  };

  // Chunks are combined by the very next pass, so those of all passes share their memory.
  void begin_chunks() { chunks_end_ = 0; }
  // Sets the tensor's place, and returns its number here.
  std::size_t add(Tensor& tensor, bool holds_chunks);
  void record(std::int32_t node, const Entry& entry) { entries_[node] = entry; }
  void set_chunks(std::int32_t node, int chunks) { entries_.at(node).chunks = chunks; }

  const Entry& entry(std::int32_t node) const { return entries_.at(node); }
  const Tensor& buffer(std::size_t number) const { return buffers_[number]; }

  // Gives the passes' tensors their last places, and returns the size.
  Size finish(std::vector<Pass>& passes) const;

 private:
  std::vector<Tensor> buffers_;
  std::map<std::int32_t, Entry> entries_;
  Size lasting_bytes_ = 0;
  std::int64_t chunks_end_ = 0;
  std::int64_t chunks_bytes_ = 0;
};

}  // namespace eltjit::jit

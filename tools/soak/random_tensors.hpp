// Random tensors that fit one iteration space.
#pragma once

#include "tools/soak/random.hpp"

#include <eltjit/desc.hpp>

#include <string>
#include <vector>

namespace eltjit::soak {

class RandomTensors {
 public:
  // Picks a space of at most `most_elements`.
  RandomTensors(Random& random, std::int64_t most_elements);

  // Spans the space.
  Desc whole();
  // Has extent 1 on some axes, and may leave those out.
  Desc partial();
  // An input whose elements share memory.
  Desc overlapping();

  // Whether block sizes may fail to divide each other.
  bool has_clashing_blocks() const { return block_sizes_ == BlockSizes::any; }

 private:
  enum class BlockSizes { none, powers_of_two, multiples_of_three, any };
  using Shape = std::vector<std::int64_t>;

  // The axes of the space from the slowest to the fastest, and the inner blocks.
  struct Layout {
    std::vector<int> order;
    std::vector<Block> blocks;
  };

  Shape pick_space(std::int64_t most_elements);
  Layout pick_layout();
  DType pick_type();
  int pick_block_size();
  Desc describe(const Shape& shape, int first, int end);
  Desc with_gaps(DType type, const Shape& dims, const std::vector<int>& order);

  Random& random_;
  Shape space_;
  BlockSizes block_sizes_;
  int own_layout_percent_;
  int own_type_percent_;
  int gaps_percent_;
  DType common_type_ = DType::f32;
  Layout common_layout_;
};

}  // namespace eltjit::soak

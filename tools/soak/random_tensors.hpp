// Random tensors that fit one iteration space.
#pragma once

#include "core/problem.hpp"
#include "tools/soak/random.hpp"
#include "tools/soak/scope.hpp"

#include <eltjit/desc.hpp>

#include <string>
#include <vector>

namespace eltjit::soak {

class RandomTensors {
 public:
  // Picks a space of at most `most_elements`.
  RandomTensors(Random& random, const Features& features, std::int64_t most_elements);

  int rank() const { return static_cast<int>(space_.size()); }

  // Spans the space.
  Desc whole();
  // Has extent 1 on some axes, and may leave those out.
  Desc partial();
  // The same on just these axes.
  Desc constant_along(core::AxisSet axes);
  // An input whose elements share memory.
  Desc overlapping();

  // An input with padding or windows, and the tensor that it is a view of.
  std::pair<Desc, Desc> windowed();
  // The axes that count places within windows.
  core::AxisSet tap_axes() const { return ((1U << taps_) - 1) << (rank() - taps_); }

  struct Table {
    Desc desc;
    std::vector<std::int64_t> extents;  // With run-time values filled in.
  };
  // A tensor with axes of its own. It is not empty.
  Table table();

  // Whether block sizes may fail to divide each other, or a view so far cuts a block.
  bool may_fall_back() const { return block_sizes_ == BlockSizes::any || has_cut_block_; }
  // What each dynamic(k) so far stands for.
  const std::vector<std::int64_t>& slot_values() const { return slot_values_; }

 private:
  enum class BlockSizes { none, powers_of_two, multiples_of_three, any };
  using Shape = std::vector<std::int64_t>;

  // The axes of the space from the slowest to the fastest, and the inner blocks.
  struct Layout {
    std::vector<int> order;
    std::vector<Block> blocks;
  };

  Shape pick_space(std::int64_t most_elements);
  void pick_dynamic_axes();
  Layout pick_layout();
  DType any_type();
  DType pick_type();
  int pick_block_size();
  // A new dynamic(k) for `value` with this chance, while there is one left. Otherwise `value`.
  std::int64_t perhaps_dynamic(std::int64_t value, int percent);
  std::int64_t size_of(std::int64_t extent) const { return core::bound(extent, slot_values_.data()); }

  Desc placed(const Shape& shape);
  Desc describe(const Shape& shape, int first, int end);
  Desc laid_out(DType type, const Shape& dims, const Layout& layout);
  Desc with_gaps(DType type, const Shape& dims, const std::vector<int>& order);
  Desc sliced(DType type, Shape dims, const Layout& layout, int cuts);
  Desc split(DType type, Shape dims, Layout layout);

  Random& random_;
  Features features_;
  int taps_ = 0;  // So many last axes.
  Shape space_;
  std::int64_t points_;
  Shape slot_values_;
  std::vector<int> free_slots_;
  bool has_cut_block_ = false;
  BlockSizes block_sizes_;
  int own_layout_percent_;
  int own_type_percent_;
  int gaps_percent_;
  DType common_type_ = DType::f32;
  Layout common_layout_;
};

}  // namespace eltjit::soak

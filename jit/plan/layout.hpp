// Where a buffer keeps its elements: densely, in the order in which the lead tensor lies in memory.
#pragma once

#include "jit/plan/context.hpp"

#include <vector>

namespace eltjit::jit {

class Layout {
 public:
  Layout() = default;
  // Over `axes` of the space, and over the loops of a block, in which `lead` has the number `lead_number`. A
  // bounded one has room for the longest run-time extents, and so constant strides.
  Layout(const Context& context, const Tensor* lead, AxisSet axes, bool is_bounded,
         std::span<const Loop> block = {}, int lead_number = 0);

  // Gives each element so many neighbours.
  void spread(std::int64_t count) { assign_strides(count); }
  // Makes the elements that a loop visits neighbours, and gives them `copies` times their room in whole
  // vectors; with 0, just their own.
  void put_first(std::int64_t stride, std::int64_t extent, std::int64_t copies = 1);
  // Whether those are all the elements of their dimensions, so that no other loop visits one between them.
  bool is_whole(std::int64_t stride, std::int64_t extent) const;
  // Starts long rows on whole vectors.
  void align_rows();

  Size elements() const { return elements_; }
  std::vector<Digit> digits() const;
  void set_strides(int tensor, std::span<Loop> block) const;

 private:
  struct Dimension {
    int block_loop = -1;  // If it is none, `digit` says which part of which axis it is.
    Digit digit;
    Size extent;
    std::int64_t reach;
    std::int64_t copies = 0;  // If not 0, it ends a run that takes whole vectors.

    bool is_walked_by(std::int64_t loop_stride, std::int64_t loop_extent) const;
  };

  void add_axis(const Context& context, const Tensor* lead, int axis, bool is_bounded);
  void assign_strides(std::int64_t first);

  std::int64_t lanes_ = 1;
  AxisSet late_axis_ = 0;
  std::vector<Dimension> dimensions_;  // Innermost first.
  Size elements_ = 1;
};

}  // namespace eltjit::jit

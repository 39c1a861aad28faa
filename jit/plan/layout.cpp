#include "jit/plan/layout.hpp"

#include <algorithm>
#include <cstdlib>

namespace eltjit::jit {

Layout::Layout(const Context& context, const Tensor* lead, AxisSet axes, bool is_bounded,
               std::span<const Loop> block, int lead_number)
    : lanes_(context.lanes()), late_axis_(context.facts.late_axis) {
  for (int loop = static_cast<int>(block.size()); loop-- > 0;)
    dimensions_.push_back({loop, {}, block[loop].length(), reach_of(block[loop], lead_number)});
  for (int axis = context.space.rank; axis-- > 0;) {
    if (contains(axes, axis)) add_axis(context, lead, axis, is_bounded);
  }
  std::erase_if(dimensions_, [](const Dimension& it) { return it.extent == 1 || it.extent == 0; });
  std::ranges::stable_sort(dimensions_, {}, &Dimension::reach);
  assign_strides(1);
}

void Layout::add_axis(const Context& context, const Tensor* lead, int axis, bool is_bounded) {
  const Size extent = is_bounded ? context.bounds.most(context.space.dims[axis]) : context.space.dims[axis];
  if (lead == nullptr || !contains(lead->axes, axis))
    return dimensions_.push_back({-1, {axis}, extent, INT64_MAX});
  for (const Digit& digit : lead->digits) {
    if (digit.axis != axis) continue;
    const Size values = ceil_div(extent, digit.unit);
    dimensions_.push_back({-1, digit, digit.size == 0 ? values : std::min(digit.size, values.constant()),
                           digit.stride != 0 ? std::abs(digit.stride.estimate()) : INT64_MAX});
  }
}

void Layout::assign_strides(std::int64_t first) {
  elements_ = first;
  for (Dimension& dimension : dimensions_) {
    dimension.digit.stride = elements_;
    elements_ *= dimension.extent;
    if (dimension.copies != 0) elements_ = round_up(elements_ * dimension.copies, lanes_);
  }
}

bool Layout::Dimension::is_walked_by(std::int64_t loop_stride, std::int64_t loop_extent) const {
  const std::int64_t own = digit.stride.constant();
  return own == loop_stride || (own > loop_stride && own / loop_stride < loop_extent);
}

bool Layout::is_whole(std::int64_t stride, std::int64_t extent) const {
  Size walked = 1;
  for (const Dimension& dimension : dimensions_)
    walked *= dimension.is_walked_by(stride, extent) ? dimension.extent : 1;
  return walked == extent;
}

void Layout::put_first(std::int64_t stride, std::int64_t extent, std::int64_t copies) {
  const auto rest = std::stable_partition(dimensions_.begin(), dimensions_.end(), [&](const Dimension& it) {
    return it.is_walked_by(stride, extent);
  });
  for (Dimension& dimension : dimensions_) dimension.copies = 0;
  if (rest != dimensions_.begin()) rest[-1].copies = copies;
  assign_strides(1);
}

void Layout::align_rows() {
  for (std::size_t index = 1; index < dimensions_.size(); ++index) {
    Dimension& inner = dimensions_[index - 1];
    const Dimension& outer = dimensions_[index];
    const bool runs_on = (inner.block_loop < 0) == (outer.block_loop < 0) ||
                         (inner.block_loop < 0 && contains(late_axis_, inner.digit.axis));
    if (runs_on || outer.digit.stride.estimate() < 2 * lanes_) continue;
    inner.copies = 1;
    return assign_strides(1);
  }
}

std::vector<Digit> Layout::digits() const {
  std::vector<Digit> digits;
  for (const Dimension& dimension : dimensions_) {
    if (dimension.block_loop < 0) digits.push_back(dimension.digit);
  }
  return digits;
}

void Layout::set_strides(int tensor, std::span<Loop> block) const {
  for (const Dimension& dimension : dimensions_) {
    if (dimension.block_loop >= 0) block[dimension.block_loop].strides.set(tensor, dimension.digit.stride);
  }
}

}  // namespace eltjit::jit

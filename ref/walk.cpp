#include "ref/walk.hpp"

#include <cstdlib>
#include <utility>

namespace eltjit::ref {

Walk::Walk(std::vector<int> axes, const core::Extents& begin, const core::Extents& end)
    : axes_(std::move(axes)), begin_(begin), end_(end), index_(begin) {
  for (const int axis : axes_) is_done_ = is_done_ || begin[axis] >= end[axis];
}

Row Walk::next(std::int64_t longest) {
  Row row{index_, 0, 1};
  if (!axes_.empty()) {
    row.axis = axes_.front();
    row.length = std::min(longest, end_[row.axis] - index_[row.axis]);
    index_[row.axis] += row.length - 1;
  }
  for (const int axis : axes_) {
    if (++index_[axis] < end_[axis]) return row;
    index_[axis] = begin_[axis];
  }
  is_done_ = true;
  return row;
}

std::int64_t Addressing::Digit::offset_of(std::int64_t index) const {
  std::int64_t value = index + phase;
  if (unit > 1) value /= unit;
  if (size != 0) value %= size;
  return value * stride;
}

Addressing::Addressing(const core::Tensor& tensor, int rank, const core::Extents& dims)
    : base_(tensor.offset) {
  core::Extents units{};
  units.fill(1);
  const auto add = [&](int axis, std::int64_t size, std::int64_t stride) {
    if (size == 1) return;
    const Digit digit{axis, tensor.block_phase[axis], units[axis], size, stride};
    units[axis] *= size;
    if (dims[axis] == 1) {
      base_ += digit.offset_of(0);
      return;
    }
    digits_.push_back(digit);
    if (digit.unit == 1) fastest_[axis] = digit;
  };
  std::int64_t stride = 1;
  for (auto block = tensor.blocks.rbegin(); block != tensor.blocks.rend(); ++block) {
    add(block->axis, block->size, stride);
    stride *= block->size;
  }
  for (int axis = 0; axis < rank; ++axis) add(axis, 0, tensor.strides[axis]);
}

std::int64_t Addressing::offset_of(const core::Extents& index) const {
  std::int64_t offset = base_;
  for (const Digit& digit : digits_) offset += digit.offset_of(index[digit.axis]);
  return offset;
}

std::vector<int> axes_by_stride(const core::Tensor& tensor, int rank, const core::Extents& dims) {
  std::vector<int> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (dims[axis] != 1) axes.push_back(axis);
  }
  std::ranges::sort(axes, {}, [&](int axis) { return std::pair(std::abs(tensor.strides[axis]), -axis); });
  return axes;
}

core::Extents padded_dims(const core::Tensor& tensor, int rank) {
  core::Extents padded = tensor.dims;
  for (int axis = 0; axis < rank; ++axis) {
    if ((tensor.padded_axes >> axis & 1U) == 0 || padded[axis] == 0) continue;
    const std::int64_t block = tensor.block_on(axis);
    padded[axis] += block - 1 - (tensor.block_phase[axis] + padded[axis] - 1) % block;
  }
  return padded;
}

}  // namespace eltjit::ref

#include "ref/walk.hpp"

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

Addressing::Addressing(const core::Tensor& tensor, int rank, const core::Extents& dims) {
  core::Extents units{};
  units.fill(1);
  const auto add = [&](int axis, std::int64_t size, std::int64_t stride) {
    if (dims[axis] == 1 || size == 1) return;
    digits_.push_back({axis, units[axis], size, stride});
    if (units[axis] == 1) fastest_[axis] = digits_.back();
    units[axis] *= size;
  };
  std::int64_t stride = 1;
  for (auto block = tensor.blocks.rbegin(); block != tensor.blocks.rend(); ++block) {
    add(block->axis, block->size, stride);
    stride *= block->size;
  }
  for (int axis = 0; axis < rank; ++axis) add(axis, 0, tensor.strides[axis]);
}

std::int64_t Addressing::offset_of(const core::Extents& index) const {
  std::int64_t offset = 0;
  for (const Digit& digit : digits_) {
    std::int64_t value = index[digit.axis];
    if (digit.unit > 1) value /= digit.unit;
    if (digit.size != 0) value %= digit.size;
    offset += value * digit.stride;
  }
  return offset;
}

std::vector<int> axes_by_stride(const core::Tensor& tensor, int rank, const core::Extents& dims) {
  std::vector<int> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (dims[axis] != 1) axes.push_back(axis);
  }
  std::sort(axes.begin(), axes.end(),
            [&](int a, int b) { return std::pair(tensor.strides[a], b) < std::pair(tensor.strides[b], a); });
  return axes;
}

core::Extents padded_dims(const core::Tensor& tensor, int rank) {
  core::Extents padded = tensor.dims;
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t block = tensor.block_on(axis);
    padded[axis] = (padded[axis] + block - 1) / block * block;
  }
  return padded;
}

}  // namespace eltjit::ref

#include "core/geometry.hpp"

#include <algorithm>

namespace eltjit::core {
namespace {

constexpr std::int64_t past_limit = max_tensor_bytes + 1;

std::int64_t capped_product(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? past_limit : std::clamp(product, -past_limit, past_limit);
}

// Elements from the start of an axis to an index on it.
std::int64_t offset_on(const Geometry& geometry, int axis, std::int64_t index) {
  std::int64_t offset = 0;
  std::int64_t stride = 1;
  for (auto block = geometry.tensor.blocks.rbegin(); index != 0 && block != geometry.tensor.blocks.rend();
       ++block) {
    if (block->axis == axis) {
      offset += index % block->size * stride;
      index /= block->size;
    }
    stride *= block->size;
  }
  return offset + capped_product(index, geometry.strides[axis]);
}

}  // namespace

std::int64_t evaluate(Product product, const std::int64_t* values) {
  for (; product.slots != 0; product.slots -= power_of(first_slot_of(product.slots))) {
    product.factor = capped_product(product.factor, values[first_slot_of(product.slots)]);
  }
  return product.factor;
}

Geometry::Geometry(const Tensor& whole, const std::int64_t* values)
    : tensor(whole), dims(whole.dims), strides(whole.strides), offset(whole.offset) {
  if (values == nullptr) return;
  for (int axis = 0; axis < max_rank; ++axis) {
    dims[axis] = bound(dims[axis], values);
    strides[axis] = dims[axis] == 1 ? 0 : evaluate({strides[axis], whole.stride_slots[axis]}, values);
  }
  for (const Product& term : whole.offset_terms) offset += evaluate(term, values);
}

std::int64_t Geometry::end_on(int axis) const {
  const std::int64_t end = tensor.block_phase[axis] + dims[axis];
  if ((tensor.padded_axes >> axis & 1U) == 0) return end;
  const std::int64_t block = tensor.block_on(axis);
  return (end + block - 1) / block * block;
}

std::optional<ByteRange> Geometry::range() const {
  std::int64_t lowest = offset;
  std::int64_t highest = offset;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (dims[axis] == 0) return ByteRange{};
    const std::int64_t last = end_on(axis) - 1;
    if (last == 0) continue;
    const std::int64_t from = offset_on(*this, axis, tensor.block_phase[axis]);
    const std::int64_t to = offset_on(*this, axis, last);
    lowest += std::min(from, to);
    highest += std::max(from, to);
  }
  const int element = size_of(tensor.type);
  const std::int64_t with_pointer =
      std::max<std::int64_t>(highest, 0) - std::min<std::int64_t>(lowest, 0) + 1;
  if (with_pointer * element > max_tensor_bytes) return std::nullopt;
  return ByteRange{lowest * element, (highest - lowest + 1) * element};
}

void measure(Tensor& tensor) {
  const ByteRange range =
      Geometry(tensor).range().value_or(ByteRange{});  // Only an unread input is ever too large.
  tensor.first_byte = range.first;
  tensor.bytes = range.size;
}

}  // namespace eltjit::core

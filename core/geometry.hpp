// Where a tensor's elements lie, once every dynamic value is known. Nothing here allocates.
#pragma once

#include "core/problem.hpp"

#include <optional>
#include <span>

namespace eltjit::core {

// Its value, or one past the limit on a tensor's size if it is further from zero than that.
std::int64_t evaluate(Product product, const std::int64_t* values);

// Bytes from a pointer.
struct ByteRange {
  std::int64_t first = 0;
  std::int64_t size = 0;
};

struct Geometry {
  // The tensor must outlive this. Its extents must not be negative, and its slices must lie within their
  // axes.
  Geometry(const Tensor& whole, const std::int64_t* values = nullptr);

  // The indices that it touches on an axis end here. They count from the start of its first block.
  std::int64_t end_on(int axis) const;
  // From the lowest byte that it touches to the highest. Nothing if that is past the limit.
  std::optional<ByteRange> range() const;

  const Tensor& tensor;  // For its type and blocks.
  Extents dims;
  Extents strides;
  std::int64_t offset;
};

// Sets the bytes that a constant tensor touches.
void measure(Tensor& tensor);

}  // namespace eltjit::core

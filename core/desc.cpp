#include <eltjit/desc.hpp>

#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/layout_tag.hpp"
#include "core/names.hpp"
#include "core/problem.hpp"

#include <algorithm>

namespace eltjit {
namespace {

using detail::DescAccess;

void check_not_negative(const Dims& values, std::string_view what) {
  for (std::size_t axis = 0; axis < values.size(); ++axis) {
    if (values[axis] < 0) core::reject("axis ", axis, " has the negative ", what, " ", values[axis]);
  }
}

// a * b + c, which must be within the limit on a tensor's size.
std::int64_t grown(const Desc& desc, std::int64_t a, std::int64_t b, std::int64_t c = 0) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > core::max_tensor_bytes - c) {
    core::fail(Error::Code::limit_exceeded, "a tensor with dims ", core::text_of(desc.dims()),
               " is too large: the limit is 2^47 bytes");
  }
  return product + c;
}

std::int64_t block_elements(const Desc& desc) {
  std::int64_t elements = 1;
  for (const Block& block : desc.blocks()) elements = grown(desc, elements, block.size);
  return elements;
}

// The whole blocks on an axis; at least 1, so that an empty tensor has strides like any other.
std::int64_t outer_extent(const Desc& desc, int axis) {
  std::int64_t extent = std::max<std::int64_t>(desc.dims()[axis], 1);
  for (const Block& block : desc.blocks()) {
    if (block.axis == axis) extent = (extent - 1) / block.size + 1;
  }
  return extent;
}

}  // namespace

void Dims::assign(const std::int64_t* values, std::size_t size) {
  if (size > max_rank)
    core::fail(Error::Code::limit_exceeded, "rank ", size, " is past the limit of ", max_rank);
  std::copy_n(values, size, values_.begin());
  size_ = size;
}

void DescAccess::lay_out(Desc& desc, const core::LayoutTag& layout) {
  check_not_negative(desc.dims_, "extent");
  desc.blocks_ = layout.blocks;
  desc.block_count_ = layout.block_count;
  desc.letters_ = layout.letters;
  core::Extents strides{};
  std::int64_t stride = block_elements(desc);
  for (std::size_t place = desc.dims_.size(); place-- > 0;) {
    const int axis = layout.order[place];
    strides[axis] = stride;
    stride = grown(desc, stride, outer_extent(desc, axis));
  }
  desc.strides_ = std::span(strides).first(desc.dims_.size());
  seal(desc);
}

void DescAccess::seal(Desc& desc) {
  core::name_of(desc.type_);  // Refuses a value outside the enumeration.
  std::int64_t span = block_elements(desc);
  std::uint64_t hash = core::mix(static_cast<std::uint8_t>(desc.first_axis_) << 8U | desc.letters_,
                                 static_cast<std::uint64_t>(desc.type_) << 16U);
  for (int axis = 0; axis < static_cast<int>(desc.dims_.size()); ++axis) {
    span = grown(desc, outer_extent(desc, axis) - 1, desc.strides_[axis], span);
    hash = core::mix(core::mix(hash, desc.dims_[axis]), desc.strides_[axis]);
  }
  for (const Block& block : desc.blocks()) hash = core::mix(hash, block.size * max_rank + block.axis);
  const std::int64_t bytes = grown(desc, span, core::size_of(desc.type_));
  desc.bytes_ = std::count(desc.dims_.begin(), desc.dims_.end(), 0) > 0 ? 0 : bytes;
  desc.hash_ = hash;
}

Desc DescAccess::placed_like(Desc desc, const Desc& model) {
  desc.first_axis_ = model.first_axis_;
  desc.letters_ = model.letters_;
  seal(desc);
  return desc;
}

Desc::Desc(DType type, const Dims& dims) : dims_(dims), type_(type) { DescAccess::lay_out(*this, {}); }

Desc::Desc(DType type, const Dims& dims, std::string_view layout) : dims_(dims), type_(type) {
  DescAccess::lay_out(*this, core::parse_tag(layout, dims.size()));
}

Desc Desc::strided(DType type, const Dims& dims, const Dims& strides) {
  if (strides.size() != dims.size()) core::reject(strides.size(), " strides for dims of rank ", dims.size());
  check_not_negative(strides, "stride");
  Desc desc(type, dims);
  desc.strides_ = strides;
  DescAccess::seal(desc);
  return desc;
}

void Desc::refuse_unbound() const {
  core::reject("a tensor with dims ", core::text_of(dims_),
               " has no size until its dynamic values are bound");
}

Desc Desc::at_axis(int axis) const {
  if (axis < -1 || axis >= max_rank)
    core::reject("at_axis(", axis, "): an axis is -1, or 0 to ", max_rank - 1);
  Desc desc = *this;
  desc.first_axis_ = static_cast<std::int8_t>(axis);
  DescAccess::seal(desc);
  return desc;
}

Desc Desc::with_type(DType type) const {
  Desc desc = *this;
  desc.type_ = type;
  DescAccess::seal(desc);
  return desc;
}

}  // namespace eltjit

#include <eltjit/desc.hpp>

#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/layout_tag.hpp"
#include "core/names.hpp"
#include "core/problem.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

namespace eltjit {
namespace {

using detail::DescAccess;

// Where a stride is a product of dynamic values, strides() holds this plus its constant factor. So it is
// refused as a stride of any other tensor.
constexpr std::int64_t product_mark = std::numeric_limits<std::int64_t>::min() / 2;

[[noreturn]] void refuse_size(const Desc& desc) {
  core::fail(Error::Code::limit_exceeded, "a tensor with dims ", core::text_of(desc.dims()),
             " is too large: the limit is 2^47 bytes");
}

std::int64_t block_elements(const Desc& desc) {
  std::int64_t elements = 1;
  for (const Block& block : desc.blocks()) elements = DescAccess::times(desc, elements, block.size);
  return elements;
}

void check_extents(const Desc& desc) {
  for (std::size_t axis = 0; axis < desc.dims().size(); ++axis) {
    const std::int64_t extent = desc.dims()[axis];
    if (core::DerivedExtent::is(extent))
      core::reject("axis ", axis, " has the extent ", core::text_of(extent),
                   " of a view; give it a dynamic(k) of its own");
    if (extent < 0 && !core::is_dynamic(extent))
      core::reject("axis ", axis, " has the negative extent ", extent);
  }
  for (const Block& block : desc.blocks()) {
    if (core::is_dynamic(desc.dims()[block.axis]))
      core::reject("a block cuts axis ", block.axis, ", so its extent cannot be dynamic");
  }
}

core::SlotSet slots_of(std::int64_t value) {
  return core::is_dynamic(value) ? 1U << core::slot_of(value) : 0;
}

}  // namespace

void Dims::assign(const std::int64_t* values, std::size_t size) {
  if (size > max_rank)
    core::fail(Error::Code::limit_exceeded, "rank ", size, " is past the limit of ", max_rank);
  std::copy_n(values, size, values_.begin());
  size_ = size;
}

std::int64_t DescAccess::times(const Desc& desc, std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > core::max_tensor_bytes ||
      product < -core::max_tensor_bytes)
    refuse_size(desc);
  return product;
}

core::Product DescAccess::stride(const Desc& desc, int axis) {
  const std::int64_t shown = desc.strides_[axis];
  const core::SlotPowers slots = desc.view_.stride_slots[axis];
  if (slots == 0) return {shown, 0};
  return {core::is_dynamic(shown) ? 1 : shown - product_mark, slots};
}

void DescAccess::set_stride(Desc& desc, int axis, core::Product stride) {
  std::int64_t shown = stride.factor;
  if (stride.slots != 0) {
    const std::int64_t first = dynamic(core::first_slot_of(stride.slots));
    shown = stride == core::product_of(first) ? first : product_mark + stride.factor;
  }
  desc.strides_.size_ = desc.dims_.size();
  desc.strides_.values_[axis] = shown;
  desc.view_.stride_slots[axis] = stride.slots;
}

std::int64_t DescAccess::phase(const Desc& desc, int axis) {
  for (std::size_t index = 0; index < desc.block_count_; ++index) {
    if (desc.blocks_[index].axis == axis) return desc.view_.phases[index];
  }
  return 0;
}

std::int64_t DescAccess::outer_extent(const Desc& desc, int axis) {
  std::int64_t last = std::max<std::int64_t>(desc.dims_[axis], 1) - 1 + phase(desc, axis);
  for (const Block& block : desc.blocks()) {
    if (block.axis == axis) last /= block.size;
  }
  return last + 1;
}

void DescAccess::lay_out(Desc& desc, const core::LayoutTag& layout) {
  desc.blocks_ = layout.blocks;
  desc.block_count_ = static_cast<std::uint8_t>(layout.block_count);
  desc.letters_ = layout.letters;
  check_extents(desc);
  core::Product stride{block_elements(desc), 0};
  for (std::size_t place = desc.dims_.size(); place-- > 0;) {
    const int axis = layout.order[place];
    set_stride(desc, axis, stride);
    stride = {times(desc, stride.factor, outer_extent(desc, axis)),
              stride.slots + core::product_of(desc.dims_[axis]).slots};
  }
  seal(desc);
}

// The limits are checked with every dynamic value at its most harmless.
void DescAccess::seal(Desc& desc) {
  if (desc.windows_.count != 0) return seal_steps(desc);
  core::name_of(desc.type_);  // Refuses a value outside the enumeration.
  const View& view = desc.view_;
  std::int64_t span = block_elements(desc) + view.left_out;
  core::SlotSet slots = 0;
  std::uint64_t hash = core::mix(static_cast<std::uint8_t>(desc.first_axis_) << 8U | desc.letters_,
                                 static_cast<std::uint64_t>(desc.type_) << 16U);
  for (int axis = 0; axis < static_cast<int>(desc.dims_.size()); ++axis) {
    if (view.stride_slots[axis] == 0)
      span += std::abs(times(desc, outer_extent(desc, axis) - 1, desc.strides_[axis]));
    slots |= slots_of(desc.dims_[axis]) | core::slots_in(view.stride_slots[axis]);
    hash = core::mix(core::mix(hash, desc.dims_[axis]), desc.strides_[axis]);
  }
  for (const Block& block : desc.blocks()) hash = core::mix(hash, block.size * max_rank + block.axis);
  for (const Cut& cut : cuts(desc)) {
    slots |=
        slots_of(cut.start) | slots_of(cut.count) | slots_of(cut.extent) | core::slots_in(cut.stride_slots);
  }
  const std::int64_t bytes = times(desc, span, core::size_of(desc.type_));
  desc.bytes_ = slots != 0 || std::count(desc.dims_.begin(), desc.dims_.end(), 0) > 0 ? 0 : bytes;
  desc.slots_ = static_cast<std::uint16_t>(slots);
  desc.has_view_ = slots != 0 || is_slice(desc) ? 1 : 0;
  if (desc.has_view_ != 0) {
    for (const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, sizeof(View) / 8>>(view))
      hash = core::mix(hash, word);
  }
  desc.hash_ = hash;
}

Desc DescAccess::placed_like(Desc desc, const Desc& model) {
  desc.first_axis_ = model.first_axis_;
  desc.letters_ = model.letters_;
  seal(desc);
  return desc;
}

Desc DescAccess::unplaced(Desc desc) {
  desc.first_axis_ = nowhere;
  desc.letters_ = 0;
  seal(desc);
  return desc;
}

Desc::Desc(DType type, const Dims& dims) : dims_(dims), type_(type) { DescAccess::lay_out(*this, {}); }

Desc::Desc(DType type, const Dims& dims, std::string_view layout) : dims_(dims), type_(type) {
  DescAccess::lay_out(*this, core::parse_tag(layout, dims.size()));
}

Desc Desc::strided(DType type, const Dims& dims, const Dims& strides) {
  if (strides.size() != dims.size()) core::reject(strides.size(), " strides for dims of rank ", dims.size());
  Desc desc(type, dims);
  for (int axis = 0; axis < std::ssize(strides); ++axis) {
    const core::Product stride = core::product_of(strides[axis]);
    // No step is taken along an extent of 0 or 1, so any stride will do there.
    if (dims[axis] != 0 && dims[axis] != 1) DescAccess::times(desc, stride.factor, 1);
    DescAccess::set_stride(desc, axis, stride);
  }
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

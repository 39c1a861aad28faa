// Desc::pad and Desc::window. Such a Desc keeps its steps, which core/windows.cpp turns into indices.
#include <eltjit/desc.hpp>

#include "core/axes.hpp"
#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/names.hpp"

#include <algorithm>
#include <bit>

namespace eltjit {
namespace {

using core::DerivedExtent;
using detail::DescAccess;

constexpr std::int64_t max_number = INT32_MAX;

void check_number(std::string_view what, std::int64_t number, std::int64_t least) {
  if (core::comes_at_run_time(number)) core::reject(what, " cannot be dynamic");
  if (number < least) core::reject(what, " is ", number, ", but must be at least ", least);
  if (number > max_number)
    core::fail(Error::Code::limit_exceeded, what, " is ", number, "; the limit is 2^31 - 1");
}

// (extent + added) / divisor.
std::int64_t changed_extent(std::int64_t extent, std::int64_t added, std::int64_t divisor) {
  if (!core::comes_at_run_time(extent)) return (extent + added) / divisor;
  DerivedExtent derived = DerivedExtent::of(extent);
  const bool is_small = std::abs(added) < DerivedExtent::max_added;
  derived.added += is_small ? added * derived.divisor : 0;
  derived.divisor *= divisor;
  if (!is_small || std::abs(derived.added) >= DerivedExtent::max_added ||
      derived.divisor >= DerivedExtent::max_divisor) {
    core::fail(Error::Code::limit_exceeded,
               "on a dynamic axis, padding and windows reach less than 2^32, and strides less than 2^24");
  }
  return derived.code();
}

}  // namespace

Desc DescAccess::before_steps(Desc desc) {
  if (desc.windows_.count == 0) return desc;
  desc.dims_ = desc.windows_.whole_dims;
  desc.strides_ = desc.windows_.whole_strides;
  std::fill(desc.view_.stride_slots.begin() + desc.dims_.size(), desc.view_.stride_slots.end(), 0);
  desc.windows_ = {};
  seal(desc);
  return desc;
}

Desc DescAccess::with_step(Desc desc, Step step) {
  Desc::Windows& windows = desc.windows_;
  if (windows.count == windows.steps.size()) {
    core::fail(Error::Code::limit_exceeded, "a tensor has at most ", windows.steps.size(),
               " pads, windows and slices after those");
  }
  if (windows.count == 0) windows = {desc.dims_, desc.strides_, {}, 0};
  windows.steps[windows.count++] = step;

  std::int64_t& extent = desc.dims_.values_[step.axis];
  if (step.kind == Step::slice) extent = step.second;
  if (step.kind == Step::pad) extent = changed_extent(extent, step.first + step.second, 1);
  if (step.kind == Step::window) {
    const auto last = static_cast<int>(desc.dims_.size());
    if (last == max_rank)
      core::fail(Error::Code::limit_exceeded, "window: a tensor has at most ", max_rank, " axes");
    extent = changed_extent(extent, step.second - (step.first - 1) * step.dilation - 1, step.second);
    desc.dims_.values_[desc.dims_.size_++] = step.first;
    const core::Product along = stride(desc, step.axis);
    set_stride(desc, last, {times(desc, along.factor, step.first == 1 ? 1 : step.dilation), along.slots});
    set_stride(desc, step.axis, {times(desc, along.factor, extent == 1 ? 1 : step.second), along.slots});
    // No letter names the new axis, but a tag that starts with n or c still says where the tensor starts.
    if (desc.first_axis_ == Desc::no_axis && (desc.letters_ & 3U) != 0)
      desc.first_axis_ = (desc.letters_ & 1U) != 0 ? 0 : 1;
    desc.letters_ = 0;
  }
  seal(desc);
  return desc;
}

void DescAccess::seal_steps(Desc& desc) {
  const Desc whole = before_steps(desc);
  desc.hash_ = whole.hash_;
  desc.bytes_ = whole.bytes_;
  desc.slots_ = whole.slots_;
  desc.has_view_ = 1;
  for (const Step& step : steps(desc)) {
    for (const std::int64_t number : {step.first, step.second})
      desc.slots_ |= core::is_dynamic(number) ? 1U << core::slot_of(number) : 0;
    for (const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, sizeof(Step) / 8>>(step))
      desc.hash_ = core::mix(desc.hash_, word);
  }
}

Desc Desc::pad(int axis, std::int64_t before, std::int64_t after) const {
  axis = core::axis_of(*this, axis, "pad");
  check_number("pad: before", before, 0);
  check_number("pad: after", after, 0);
  if (before == 0 && after == 0) return *this;
  return DescAccess::with_step(*this,
                               {dims_[axis], before, after, 0, static_cast<std::uint16_t>(axis), Step::pad});
}

Desc Desc::window(int axis, std::int64_t size, std::int64_t stride, std::int64_t dilation) const {
  axis = core::axis_of(*this, axis, "window");
  check_number("window: the size", size, 1);
  check_number("window: the stride", stride, 1);
  check_number("window: the dilation", dilation, 1);
  const std::int64_t extent = dims_[axis];
  if (const std::int64_t span = (size - 1) * dilation + 1; extent >= 0 && span > extent)
    core::reject("window: a window over ", span, " elements is longer than axis ", axis, ", of extent ",
                 extent);
  return DescAccess::with_step(*this, {extent, size, stride, static_cast<std::int32_t>(dilation),
                                       static_cast<std::uint16_t>(axis), Step::window});
}

}  // namespace eltjit

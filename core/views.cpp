// The copies of a Desc that see part of its tensor, see it in another shape, or fix its dynamic values.
#include <eltjit/desc.hpp>

#include "core/axes.hpp"
#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/layout_tag.hpp"
#include "core/names.hpp"
#include "core/problem.hpp"

#include <algorithm>
#include <cstdlib>

namespace eltjit {
namespace {

using core::axis_of;
using core::is_dynamic;
using core::Product;
using core::text_of;
using detail::DescAccess;

// A dynamic number passes for as long as some value of it would.
void check_slice(std::int64_t start, std::int64_t count, std::int64_t extent) {
  const auto least = [](std::int64_t value) { return is_dynamic(value) ? 0 : value; };
  if (!core::lies_within(least(start), least(count),
                         core::comes_at_run_time(extent) ? core::max_tensor_bytes : extent)) {
    core::reject("a slice of ", text_of(count), " from ", text_of(start),
                 " does not lie within an axis of extent ", text_of(extent));
  }
}

Dims replaced(const Dims& dims, int axis, std::initializer_list<std::int64_t> values) {
  std::array<std::int64_t, max_rank + 1> result{};
  auto* end = std::copy_n(dims.begin(), axis, result.begin());
  end = std::copy(dims.begin() + axis + 1, dims.end(), std::copy(values.begin(), values.end(), end));
  return std::span<const std::int64_t>(result.data(), end);
}

// Moves the start by `skipped` steps of `stride`, and shortens the tensor by `dropped` of them.
void narrow(const Desc& desc, DescAccess::View& view, std::int64_t skipped, std::int64_t dropped,
            std::int64_t stride) {
  view.offset += DescAccess::times(desc, skipped, stride);
  view.left_out += std::abs(DescAccess::times(desc, dropped, stride));
}

}  // namespace

Desc Desc::slice(int axis, std::int64_t start, std::int64_t count) const {
  axis = axis_of(*this, axis, "slice");
  const std::int64_t extent = dims_[axis];
  check_slice(start, count, extent);
  if (start == 0 && count == extent) return *this;
  if (windows_.count != 0)
    return DescAccess::with_step(*this,
                                 {extent, start, count, 0, static_cast<std::uint16_t>(axis), Step::slice});
  const auto outermost = std::ranges::find(blocks(), axis, &Block::axis);
  const bool is_blocked = outermost != blocks().end();
  if (is_blocked && (is_dynamic(start) || is_dynamic(count))) {
    core::reject("slice: a block cuts axis ", axis, ", so its start and count cannot be dynamic");
  }

  Desc part = *this;
  part.dims_ = replaced(dims_, axis, {count});
  std::int64_t skipped = count == 0 ? 0 : start;
  std::int64_t kept = count;
  if (is_blocked) {
    std::int64_t block = 1;
    for (const Block& one : blocks()) block *= one.axis == axis ? one.size : 1;
    skipped += DescAccess::phase(*this, axis);
    part.view_.phases[outermost - blocks().begin()] = skipped % block;
    if (start + count < extent) part.view_.open_axes |= 1U << axis;
    skipped /= block;
    kept = DescAccess::outer_extent(part, axis);
  }
  const std::int64_t whole = is_dynamic(extent) ? extent : DescAccess::outer_extent(*this, axis);
  const Product stride = DescAccess::stride(*this, axis);
  if (stride.slots == 0 && !is_dynamic(start) && !is_dynamic(count) && !is_dynamic(extent)) {
    narrow(*this, part.view_, skipped, whole - std::max<std::int64_t>(kept, 1), stride.factor);
  } else if (view_.cut_count < view_.cuts.size()) {
    part.view_.cuts[part.view_.cut_count++] = {is_blocked ? skipped : start, kept,
                                               is_blocked ? whole : extent, stride.factor, stride.slots};
  } else {
    core::fail(Error::Code::limit_exceeded, "a tensor has at most ", view_.cuts.size(),
               " slices that depend on dynamic values");
  }
  DescAccess::seal(part);
  return part;
}

Desc Desc::split(int axis, std::int64_t outer) const {
  axis = axis_of(*this, axis, "split");
  if (windows_.count != 0) core::reject("split: it must come before any pad or window");
  const std::int64_t extent = dims_[axis];
  if (is_dynamic(extent) || outer <= 0 || extent % outer != 0) {
    core::reject("split: axis ", axis, " has extent ", text_of(extent), ", which is no constant multiple of ",
                 text_of(outer));
  }
  const std::int64_t rest = extent / outer;
  Desc result = *this;
  result.dims_ = replaced(dims_, axis, {outer, rest});

  // The inner axis takes the blocks from the innermost outward, until it has its extent.
  std::array<Block, max_blocks + 1> inner_first{};
  std::size_t count = 0;
  std::int64_t lacking = rest;
  for (std::size_t index = block_count_; index-- > 0;) {
    const auto [on, size] = blocks_[index];
    if (on != axis || lacking == 1) {
      inner_first[count++] = {on > axis ? on + 1 : on, size};
    } else if (lacking % size == 0) {
      inner_first[count++] = {axis + 1, size};
      lacking /= size;
    } else if (size % lacking == 0) {
      inner_first[count++] = {axis + 1, static_cast<std::int32_t>(lacking)};
      inner_first[count++] = {axis, static_cast<std::int32_t>(size / lacking)};
      lacking = 1;
    } else {
      core::reject("split: on axis ", axis, " the rest, ", rest, ", and the block of ", size,
                   " must divide one another");
    }
  }
  if (count > max_blocks)
    core::fail(Error::Code::limit_exceeded, "split: a tensor has at most ", core::max_blocks, " blocks");
  std::reverse_copy(inner_first.begin(), inner_first.begin() + count, result.blocks_.begin());
  result.block_count_ = static_cast<std::uint8_t>(count);

  const std::int64_t phase = rest == 0 ? 0 : DescAccess::phase(*this, axis);
  if (phase != 0 && phase % rest != 0) {
    core::reject("split: the slice of axis ", axis, " starts ", phase,
                 " into a block, which is no multiple of the rest, ", rest);
  }
  result.view_.phases = {};
  result.view_.open_axes = 0;
  for (std::size_t index = 0, seen = 0; index < count; ++index) {
    const int on = result.blocks_[index].axis;
    if (on == axis + 1 || (seen >> on & 1U) != 0) continue;  // The inner axis is whole blocks.
    seen |= 1U << on;
    const int was = on > axis ? on - 1 : on;
    result.view_.phases[index] = on == axis ? (phase == 0 ? 0 : phase / rest) : DescAccess::phase(*this, was);
    result.view_.open_axes |= (view_.open_axes >> was & 1U) << on;
  }

  for (int on = axis; on < std::ssize(dims_); ++on)
    DescAccess::set_stride(result, on + 1, DescAccess::stride(*this, on));
  if (lacking > 1) {
    const Product inner = DescAccess::stride(*this, axis);
    DescAccess::set_stride(result, axis, {DescAccess::times(*this, inner.factor, lacking), inner.slots});
  }

  // No letter names the new axis. The tags "n", "c" and "nc" still say where the tensor starts.
  constexpr unsigned n = 1;
  constexpr unsigned c = 2;
  if (first_axis_ == no_axis && letters_ != 0 && letters_ <= (n | c))
    result.first_axis_ = letters_ == c ? 1 : 0;
  result.letters_ = 0;
  DescAccess::seal(result);
  return result;
}

Desc Desc::bind(std::span<const std::int64_t> values) const {
  if (std::bit_width(unsigned{slots_}) > std::ssize(values)) {
    core::reject("bind: the tensor uses dynamic(", std::bit_width(unsigned{slots_}) - 1, "), but ",
                 values.size(), " values are given");
  }
  const auto count_of = [&](std::int64_t number) {
    const std::int64_t value = core::bound(number, values.data());
    if (value < 0) core::reject("bind: ", text_of(number), " has the negative value ", value);
    return value;
  };
  if (windows_.count != 0) {
    Desc result = DescAccess::before_steps(*this).bind(values);
    for (const Step& step : DescAccess::steps(*this)) {
      const std::int64_t first = count_of(step.first);
      const std::int64_t second = count_of(step.second);
      result = step.kind == Step::pad      ? result.pad(step.axis, first, second)
               : step.kind == Step::window ? result.window(step.axis, first, second, step.dilation)
                                           : result.slice(step.axis, first, second);
    }
    return result;
  }
  const auto value_of = [&](Product product) {
    for (; product.slots != 0; product.slots -= core::power_of(core::first_slot_of(product.slots))) {
      const int slot = core::first_slot_of(product.slots);
      const bool empties_it = values[slot] == 0 && std::ranges::count(dims_, dynamic(slot)) > 0;
      product.factor = DescAccess::times(*this, product.factor, empties_it ? 1 : values[slot]);
    }
    return product.factor;
  };

  Desc result = *this;
  core::Extents dims{};
  std::ranges::transform(dims_, dims.begin(), count_of);
  result.dims_ = std::span(dims).first(dims_.size());
  for (int axis = 0; axis < std::ssize(dims_); ++axis)
    DescAccess::set_stride(result, axis, {value_of(DescAccess::stride(*this, axis))});
  for (const Cut& cut : DescAccess::cuts(*this)) {
    const std::array numbers{count_of(cut.start), count_of(cut.count), count_of(cut.extent)};
    const auto [start, count, extent] = numbers;
    check_slice(start, count, extent);
    narrow(result, result.view_, count == 0 ? 0 : start,
           std::max<std::int64_t>(extent, 1) - std::max<std::int64_t>(count, 1),
           value_of({cut.stride, cut.stride_slots}));
  }
  result.view_.cuts = {};
  result.view_.cut_count = 0;
  DescAccess::seal(result);
  return result;
}

}  // namespace eltjit

#include "core/self_overlap.hpp"

#include "core/desc_access.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace eltjit::core {
namespace {

struct Axis {
  std::int64_t stride = 0;
  std::int64_t last = 0;         // The largest index.
  std::int64_t reach_below = 0;  // How far the axes of smaller stride move together.
};

// Whether steps on these axes can undo `distance`.
bool can_return(std::span<const Axis> axes, std::int64_t distance, bool has_moved, int& budget) {
  if (axes.empty()) return has_moved && distance == 0;
  const Axis& axis = axes.back();
  const std::int64_t fewest =
      std::max<std::int64_t>((distance - axis.reach_below) / axis.stride, has_moved ? -axis.last : 0);
  const std::int64_t most = std::min((distance + axis.reach_below) / axis.stride, axis.last);
  for (std::int64_t steps = fewest; steps <= most; ++steps) {
    const std::int64_t left = std::abs(distance - steps * axis.stride);
    --budget;
    if (budget < 0 || can_return(axes.first(axes.size() - 1), left, has_moved || steps != 0, budget))
      return true;
  }
  return false;
}

}  // namespace

bool overlaps_itself(std::span<const std::int64_t> dims, std::span<const std::int64_t> strides) {
  if (std::ranges::count(dims, 0) > 0) return false;
  std::array<Axis, max_rank> storage;
  std::size_t count = 0;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) continue;
    const std::int64_t stride = std::abs(strides[axis]);
    if (stride == 0) return true;
    std::size_t place = count++;
    for (; place > 0 && storage[place - 1].stride > stride; --place) storage[place] = storage[place - 1];
    storage[place] = {stride, dims[axis] - 1};
  }
  const std::span axes(storage.data(), count);
  std::int64_t reach = 0;
  bool are_nested = true;
  for (Axis& axis : axes) {
    are_nested = are_nested && axis.stride > reach;
    axis.reach_below = reach;
    reach += axis.last * axis.stride;
  }
  int budget = 1 << 20;
  return !are_nested && can_return(axes, 0, false, budget);
}

bool overlaps_itself(const Desc& desc) {
  if (!detail::DescAccess::steps(desc).empty())
    return overlaps_itself(detail::DescAccess::before_steps(desc));
  if (!desc.blocks().empty()) return false;
  std::array<std::int64_t, max_rank> dims{};
  for (int axis = 0; axis < std::ssize(desc.dims()); ++axis) {
    const bool is_known = !is_dynamic(desc.dims()[axis]) && detail::DescAccess::stride(desc, axis).slots == 0;
    dims[axis] = is_known ? desc.dims()[axis] : 1;
  }
  return overlaps_itself(std::span(dims).first(desc.dims().size()), desc.strides());
}

}  // namespace eltjit::core

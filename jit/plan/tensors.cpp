#include "jit/plan/tensors.hpp"

#include "jit/limits.hpp"

namespace eltjit::jit {
namespace {

// Longer than any tile, and shorter than what is known to be long.
constexpr double typical_extent = 512;
// A stride that is no extent as well most likely belongs to an outer axis.
constexpr double typical_stride = 1 << 24;
constexpr int max_spanned_block = 64;

Size product_of(const core::Problem& problem, Unknowns* unknowns, Size factor, core::SlotPowers powers) {
  for (int slot = 0; powers != 0; ++slot, powers >>= 4U) {
    const auto has_it = [&](const core::Tensor& it) {
      return std::ranges::count(it.dims, dynamic(slot)) > 0;
    };
    const bool is_extent = std::ranges::any_of(problem.tensors, has_it);
    for (unsigned power = powers & 15U; power > 0; --power)
      factor *= unknowns->slot(slot, is_extent ? typical_extent : typical_stride);
  }
  return factor;
}

Tensor argument_tensor(const core::Problem& problem, const core::Tensor& given, Unknowns* unknowns) {
  if (given.block_phase != core::Extents{})
    throw Error(Error::Code::unsupported, "a slice starts inside a block");
  Tensor tensor{given.is_written() ? Tensor::Kind::output : Tensor::Kind::input, given.type};
  tensor.origin = given.offset;
  for (const core::Product& term : given.offset_terms)
    tensor.origin += product_of(problem, unknowns, term.factor, term.slots);
  tensor.digits.reserve(problem.rank + given.blocks.size());
  core::Extents units;
  units.fill(1);
  std::int64_t stride = 1;
  for (auto block = given.blocks.rbegin(); block != given.blocks.rend(); ++block) {
    tensor.digits.push_back({block->axis, units[block->axis], block->size, stride});
    units[block->axis] *= block->size;
    stride *= block->size;
  }
  for (int axis = 0; axis < given.rank_in(problem.rank); ++axis) {
    if (given.dims[axis] == 1) continue;
    tensor.axes |= only(axis);
    tensor.digits.push_back(
        {axis, units[axis], 0, product_of(problem, unknowns, given.strides[axis], given.stride_slots[axis])});
  }
  if (given.blocks.size() == 1 && given.blocks[0].size <= max_spanned_block && given.padded_axes != 0) {
    tensor.block = given.blocks[0];
    const std::int64_t extent = given.dims[tensor.block.axis];
    tensor.padding = round_up(extent, tensor.block.size) - extent;
  }
  return tensor;
}

}  // namespace

Size Tensor::offset_along(int axis, std::int64_t index) const {
  Size offset = 0;
  for (const Digit& digit : digits) {
    if (digit.axis != axis || index < digit.unit) continue;
    offset += digit.stride * (digit.size == 0 ? index / digit.unit : index / digit.unit % digit.size);
  }
  return offset;
}

Size Space::size_of(std::int64_t number) const {
  if (!core::comes_at_run_time(number)) return number;
  const auto [slot, added, divisor] = core::DerivedExtent::of(number);
  return at_least_zero(unknowns->slot(slot, typical_extent) + added) / divisor;
}

std::array<Size, max_rank> dims_of(const core::Tensor& tensor, const Space& space) {
  std::array<Size, max_rank> dims{};
  std::ranges::transform(tensor.dims, dims.begin(), [&](std::int64_t it) { return space.size_of(it); });
  return dims;
}

Size Space::points(AxisSet among) const {
  Size product = 1;
  for_each_member(among & axes, [&](int axis) { product *= dims[axis]; });
  return product;
}

Space space_of(const core::Problem& problem, Unknowns* unknowns) {
  Space space{problem.rank, {}, 0, unknowns};
  for (int axis = 0; axis < problem.rank; ++axis) {
    const std::int64_t extent = problem.dims[axis];
    space.dims[axis] = space.size_of(extent);
    if (extent != 1) space.axes |= only(axis);
  }
  return space;
}

std::vector<Tensor> argument_tensors(const core::Problem& problem, Unknowns* unknowns) {
  std::vector<Tensor> tensors;
  tensors.reserve(problem.tensors.size());
  for (const core::Tensor& given : problem.tensors) {
    tensors.push_back(given.role == core::Role::unread_input ? Tensor{Tensor::Kind::input, given.type}
                                                             : argument_tensor(problem, given, unknowns));
    tensors.back().argument = static_cast<int>(tensors.size() - 1);
  }
  return tensors;
}

Tensor position_counter(const Space& space, AxisSet axes) {
  Tensor counter{Tensor::Kind::counter, DType::s64, axes & space.axes};
  for_each_member(counter.axes, [&](int axis) {
    counter.digits.push_back({axis, 1, 0, space.points(axes & ~(only(axis + 1) - 1))});
  });
  return counter;
}

int add_tensor(std::vector<Tensor>& tensors, Tensor tensor) {
  // The last number stays free, for a lead where there is none.
  if (tensors.size() + 1 == max_pass_tensors) throw DoesNotFit();
  tensors.push_back(std::move(tensor));
  return static_cast<int>(tensors.size() - 1);
}

int lead_tensor(const Space& space, std::span<const Tensor> tensors, TensorSet among) {
  int lead = max_pass_tensors - 1;
  std::int64_t most = -1;
  for_each_member(among, [&](int index) {
    const Tensor& tensor = tensors[index];
    const int rank = tensor.kind == Tensor::Kind::output ? 2 : tensor.kind == Tensor::Kind::input ? 1 : 0;
    const std::int64_t weight =
        tensor.kind == Tensor::Kind::counter ? 0 : 4 * space.points(tensor.axes).estimate() + rank;
    if (weight <= most) return;
    most = weight;
    lead = index;
  });
  return lead;
}

}  // namespace eltjit::jit

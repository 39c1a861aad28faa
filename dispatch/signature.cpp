#include "dispatch/signature.hpp"

#include "core/errors.hpp"
#include "core/names.hpp"
#include "core/placement.hpp"
#include "core/self_overlap.hpp"
#include "dispatch/overlap.hpp"

#include <array>
#include <bit>
#include <ostream>
#include <tuple>

namespace eltjit::dispatch {
namespace {

struct Argument {
  std::size_t index;
  std::size_t inputs;
};

std::ostream& operator<<(std::ostream& out, Argument argument) {
  const auto [index, inputs] = argument;
  return out << "argument " << index << (index < inputs ? " (input " : " (output ")
             << (index < inputs ? index : index - inputs) << ")";
}

// Nothing unless each stride is the size of all that lies inside it, so that one product gives the size.
std::optional<core::Product> dense_bytes(const core::Tensor& tensor) {
  if (!tensor.offset_terms.empty() || tensor.block_phase != core::Extents{}) return std::nullopt;
  core::Product size{1, 0};
  for (const Block& block : tensor.blocks) {
    if ((tensor.padded_axes >> block.axis & 1U) == 0) return std::nullopt;
    size.factor *= block.size;
  }
  const auto outer = [&](int axis) {
    const std::int64_t extent = tensor.dims[axis];
    return core::product_of(
        core::is_dynamic(extent) ? extent : (extent + tensor.block_on(axis) - 1) / tensor.block_on(axis));
  };
  core::AxisSet left = 0;
  for (int axis = 0; axis < max_rank; ++axis) left |= outer(axis) != core::Product{1, 0} ? 1U << axis : 0;
  while (left != 0) {
    int axis = 0;
    while (axis < max_rank && ((left >> axis & 1U) == 0 ||
                               core::Product{tensor.strides[axis], tensor.stride_slots[axis]} != size))
      ++axis;
    if (axis == max_rank) return std::nullopt;
    size = {size.factor * outer(axis).factor, size.slots + outer(axis).slots};
    left &= ~(1U << axis);
  }
  return core::Product{size.factor * core::size_of(tensor.type), size.slots};
}

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

}  // namespace

Signature::Signature(const core::Problem& problem) : problem_(problem), arguments_(problem.argument_count()) {
  parameters_.reserve(problem.tensors.size());
  for (const core::Tensor& tensor : problem.tensors) {
    const bool is_touched = tensor.role != core::Role::unread_input;
    Parameter parameter{{tensor.first_byte, is_touched ? tensor.bytes : 0},
                        static_cast<std::uint32_t>(core::size_of(tensor.type)),
                        0};
    if (!tensor.is_written()) ++inputs_;
    for (std::size_t input = 0; input < inputs_ && tensor.role == core::Role::output; ++input) {
      const core::Tensor& read = problem.tensors[input];
      const bool is_alike =
          problem.slots == 0
              ? are_stored_alike(tensor, read)
              : std::tie(tensor.type, tensor.dims, tensor.strides, tensor.stride_slots, tensor.blocks,
                         tensor.block_phase) == std::tie(read.type, read.dims, read.strides,
                                                         read.stride_slots, read.blocks, read.block_phase);
      if (is_alike && !read.is_table()) parameter.in_place_of |= 1U << input;
    }
    parameters_.push_back(parameter);
    if (problem.slots != 0) dense_bytes_.push_back(is_touched ? dense_bytes(tensor) : core::Product{});
  }
}

void Signature::check_types(std::size_t count, const detail::Pointee* pointees) const {
  const std::size_t tensors = parameters_.size();
  if (count != arguments_) {
    core::reject("the kernel takes ", arguments_, " arguments (inputs: ", inputs_,
                 ", then outputs: ", tensors - inputs_,
                 arguments_ > tensors ? ", then the dynamic values" : "", "), but was given ", count);
  }
  if (pointees == nullptr) return;
  for (std::size_t i = 0; i < tensors; ++i) {
    if (pointees[i].size != parameters_[i].element_size && pointees[i].size != 0) {
      core::reject(Argument{i, inputs_}, " points to a type of size ", pointees[i].size,
                   ", but its tensor is ", core::name_of(problem_.tensors[i].type), ", of size ",
                   parameters_[i].element_size);
    }
    if (i >= inputs_ && pointees[i].is_const)
      core::reject(Argument{i, inputs_}, " is written, but points to const");
  }
  if (count > tensors && pointees[tensors].size != sizeof(std::int64_t) && pointees[tensors].size != 0) {
    core::reject("argument ", tensors, " points to a type of size ", pointees[tensors].size,
                 ", but dynamic values are int64_t");
  }
}

template <class Reach>
void Signature::check_tensors(void* const* pointers, const Reach& reach, const std::int64_t* values) const {
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const auto bytes = static_cast<std::uint64_t>(reach(i).size);
    if (bytes == 0) continue;
    if (pointers[i] == nullptr) core::reject(Argument{i, inputs_}, " is null");
    if (i < inputs_) continue;
    const std::uintptr_t start = address_of(pointers[i]) + reach(i).first;
    for (std::size_t other = 0; other < i; ++other) {
      const std::uint64_t ahead = address_of(pointers[other]) + reach(other).first - start;
      const auto other_bytes = static_cast<std::uint64_t>(reach(other).size);
      const bool are_apart = ahead >= bytes && -ahead >= other_bytes;
      const bool is_in_place = ahead == 0 && (parameters_[i].in_place_of >> other & 1U) != 0;
      if (!are_apart && !is_in_place && other_bytes != 0) check_overlap(pointers, i, other, values);
    }
  }
}

void Signature::check_addresses(void* const* pointers) const {
  if (arguments_ != parameters_.size()) return check_with_values(pointers);
  check_tensors(
      pointers, [this](std::size_t index) { return parameters_[index].reach; }, nullptr);
}

void Signature::check_overlap(void* const* pointers, std::size_t output, std::size_t other,
                              const std::int64_t* values) const {
  const core::Geometry written(problem_.tensors[output], values);
  const core::Geometry beside(problem_.tensors[other], values);
  const auto distance = static_cast<std::int64_t>(address_of(pointers[other]) - address_of(pointers[output]));
  // Tensors with different dynamic strides may be alike for these values.
  if (values != nullptr && other < inputs_ && written.tensor.role == core::Role::output &&
      !beside.tensor.is_table() && are_stored_alike(written, beside) &&
      distance == (written.offset - beside.offset) * parameters_[output].element_size) {
    return;
  }
  if (!provably_overlap(written, beside, distance)) return;
  core::reject(Argument{output, inputs_}, " overlaps ", Argument{other, inputs_},
               "; an output may only be the very buffer of an input with the same Desc, and a sum may not");
}

void Signature::check_with_values(void* const* pointers) const {
  const std::size_t tensors = parameters_.size();
  const auto* values = static_cast<const std::int64_t*>(pointers[tensors]);
  if (values == nullptr) core::reject("argument ", tensors, " (the dynamic values) is null");
  check_space(values);
  std::array<std::array<std::int64_t, 2>, core::max_tensors> reaches;  // Left as it is, to save the time.
  for (std::size_t i = 0; i < tensors; ++i) {
    const core::ByteRange reach = reach_of(i, values);
    reaches[i] = {reach.first, reach.size};
  }
  check_tensors(
      pointers,
      [&](std::size_t i) {
        return core::ByteRange{reaches[i][0], reaches[i][1]};
      },
      values);

  // The kernel reads the values as it goes, so it must not write over them.
  const std::int64_t value_bytes = std::bit_width(problem_.slots) * std::int64_t{sizeof(*values)};
  for (std::size_t i = inputs_; i < tensors; ++i) {
    const auto distance = static_cast<std::int64_t>(address_of(values) - address_of(pointers[i]));
    const auto [first, size] = reaches[i];
    if (size == 0 || distance >= first + size || distance <= first - value_bytes) continue;
    core::Tensor held;
    held.type = DType::u8;
    held.dims = {value_bytes, 1, 1, 1, 1, 1, 1, 1};
    held.strides[0] = 1;
    if (provably_overlap({problem_.tensors[i], values}, held, distance))
      core::reject(Argument{i, inputs_}, " overlaps the dynamic values");
  }
}

void Signature::check_space(const std::int64_t* values) const {
  core::Extents dims;
  for (int axis = 0; axis < problem_.rank; ++axis) {
    dims[axis] = core::bound(problem_.dims[axis], values);
    if (dims[axis] < 0)
      core::reject("axis ", axis, " has the negative extent ", dims[axis], ", from ",
                   core::text_of(problem_.dims[axis]));
  }
  core::check_size(std::span(dims).first(problem_.rank));
  for (const core::SliceBound& slice : problem_.slice_bounds) {
    const std::int64_t start = core::bound(slice.start, values);
    const std::int64_t count = core::bound(slice.count, values);
    const std::int64_t extent = core::bound(slice.extent, values);
    if (core::lies_within(start, count, extent)) continue;
    if (slice.is_window) {
      core::reject(Argument{static_cast<std::size_t>(slice.tensor), inputs_}, ": a window over ", count,
                   " elements is longer than its axis, of extent ", extent);
    }
    core::reject(Argument{static_cast<std::size_t>(slice.tensor), inputs_}, ": a slice of ", count, " from ",
                 start, " does not lie within an axis of extent ", extent);
  }
  for (const core::DerivedAxis& view : problem_.derived_axes) {
    if (const std::int64_t extent = core::bound(view.extent, values); extent != dims[view.axis]) {
      core::reject(Argument{static_cast<std::size_t>(view.tensor), inputs_}, ": its view has the extent ",
                   extent, " on axis ", view.axis, ", where another tensor has ", dims[view.axis]);
    }
  }
}

core::ByteRange Signature::reach_of(std::size_t index, const std::int64_t* values) const {
  const core::Tensor& tensor = problem_.tensors[index];
  for (int axis = 0; axis < tensor.table_rank; ++axis) {
    if (const std::int64_t extent = core::bound(tensor.dims[axis], values); extent < 0)
      core::reject(Argument{index, inputs_}, " has the negative extent ", extent, " on its axis ", axis);
  }
  if (const std::optional<core::Product>& dense = dense_bytes_[index]) {
    const std::int64_t bytes = core::evaluate(*dense, values);
    if (bytes <= core::max_tensor_bytes) return {tensor.offset * parameters_[index].element_size, bytes};
  }
  const core::Geometry geometry(tensor, values);
  const auto shown = [&](const core::Extents& numbers) {
    return core::text_of(std::span(numbers).first(tensor.rank_in(problem_.rank)));
  };
  const std::optional<core::ByteRange> reach = geometry.range();
  if (!reach) {
    core::fail(Error::Code::limit_exceeded, Argument{index, inputs_}, " with dims ", shown(geometry.dims),
               " is too large: the limit is 2^47 bytes");
  }
  if (index >= inputs_ && tensor.blocks.empty() && core::overlaps_itself(geometry.dims, geometry.strides)) {
    core::reject(Argument{index, inputs_}, " overlaps itself: its dims are ", shown(geometry.dims),
                 " and its strides ", shown(geometry.strides));
  }
  return *reach;
}

}  // namespace eltjit::dispatch

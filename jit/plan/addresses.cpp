#include "jit/plan/addresses.hpp"

#include "core/axes.hpp"
#include "core/types.hpp"

#include <algorithm>
#include <cmath>

namespace eltjit::jit {
namespace {

using core::Node;

// The product of the blocks on an axis.
std::int64_t block_on(const Tensor& tensor, int axis) {
  std::int64_t product = 1;
  for (const Digit& digit : tensor.digits) product *= digit.axis == axis && digit.size != 0 ? digit.size : 1;
  return product;
}

// From its first element to its last, roughly.
double span_of(const Memory& memory) {
  double span = 1;
  for (const Digit& digit : memory.tensor.digits) {
    const std::int64_t count =
        digit.size != 0 ? digit.size : ceil_div(memory.dims[digit.axis].estimate(), digit.unit);
    span += std::abs(static_cast<double>(digit.stride.estimate())) *
            static_cast<double>(std::max<std::int64_t>(count - 1, 0));
  }
  return span;
}

bool is_constant(const Memory& memory) {
  return std::ranges::all_of(memory.dims, &Size::is_constant) &&
         std::ranges::all_of(memory.tensor.digits, &Size::is_constant, &Digit::stride);
}

// Each node just before its first use, and the longest chain first, so that few values are live at once.
// Renumbers `roots`.
std::vector<Node> in_order_of_use(std::span<const Node> nodes, std::span<std::int32_t> roots) {
  std::vector<int> depths;
  for (const Node& node : nodes) {
    int depth = 0;
    for (const std::int32_t operand : node.operands)
      depth = std::max(depth, operand < 0 ? 0 : depths[operand] + 1);
    depths.push_back(depth);
  }
  std::vector<Node> ordered;
  std::vector<std::int32_t> numbers(nodes.size(), -1);
  std::vector<std::int32_t> pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    const std::int32_t id = pending.back();
    std::int32_t next = -1;
    for (const std::int32_t operand : nodes[id].operands) {
      if (operand >= 0 && numbers[operand] < 0 && (next < 0 || depths[operand] > depths[next]))
        next = operand;
    }
    next >= 0 ? pending.push_back(next) : pending.pop_back();
    if (next >= 0 || numbers[id] >= 0) continue;
    numbers[id] = static_cast<std::int32_t>(ordered.size());
    ordered.push_back(core::renumbered(nodes[id], numbers));
  }
  for (std::int32_t& root : roots) root = numbers[root];
  return ordered;
}

core::Tensor unused_tensor(DType type) {
  core::Tensor tensor;
  tensor.type = type;
  tensor.role = core::Role::unread_input;
  tensor.dims.fill(1);
  return tensor;
}

}  // namespace

PartBuilder::PartBuilder(const core::Problem& whole, const core::Extents& dims, int rank, Unknowns* unknowns,
                         const Room& room)
    : room_(room), sources_(whole.tensors.size()) {
  core::Problem& problem = part_.problem;
  problem.rank = problem.given_rank = rank;
  problem.dims = dims;
  problem.accuracy = whole.accuracy;
  for (const core::Tensor& tensor : whole.tensors) {
    problem.tensors.push_back(unused_tensor(tensor.type));
    part_.tensors.push_back({Tensor::Kind::input, tensor.type});
  }
  part_.space = space_of(problem, unknowns);
}

void PartBuilder::scatter_in_order(AxisSet axes) {
  part_.scatters = true;
  part_.ordered = axes;
}

Value PartBuilder::access(const Indexed& access, DType type, std::array<std::int32_t, 3> operands) {
  std::vector<Indexed>& known = part_.accesses;
  const auto number = static_cast<std::uint64_t>(std::ranges::find(known, access) - known.begin());
  if (number == known.size()) known.push_back(access);
  AxisSet axes = access.tensor == Indexed::no_tensor ? 0 : part_.tensors[access.tensor].axes;
  for (const Border& border : access.borders) axes |= part_.tensors[border.counter].axes;
  return builder_.value(
      {.kind = Node::Kind::access, .type = type, .operands = operands, .payload = number << 32U | axes});
}

Value PartBuilder::number(Size size, DType type) {
  if (size.is_constant()) return builder_.value(builder_.node(size.constant(), type));
  return cast(access({.kind = Indexed::Kind::number, .shift = size}, DType::s64, {-1, -1, -1}), type);
}

Value PartBuilder::value_of(const Affine& form) {
  std::optional<Value> sum;
  for_each_member(form.axes(), [&](int axis) {
    Value term = builder_.value({.kind = Node::Kind::index, .type = DType::s64, .payload = only(axis)});
    if (form.steps[axis] != 1) term *= form.steps[axis];
    sum = sum ? *sum + term : term;
  });
  return !sum ? number(form.offset) : form.offset == 0 ? *sum : *sum + number(form.offset);
}

Coordinates PartBuilder::in_place(const Memory& memory) const {
  Coordinates coordinates;
  for (int axis = 0; axis < max_rank; ++axis)
    coordinates[axis].form = contains(memory.tensor.axes, axis) ? Affine::along(axis) : Affine();
  return coordinates;
}

// The first view of an argument takes its number, and so its register.
int PartBuilder::number_of(const Memory* memory, const Tensor& view) {
  std::vector<Tensor>& tensors = part_.tensors;
  for (int index = 0; index < std::ssize(tensors); ++index) {
    const Tensor& known = tensors[index];
    if (sources_[index] == memory && known.kind == view.kind && known.digits == view.digits &&
        known.padding == view.padding)
      return index;
  }
  int index = view.argument;
  if (index < 0 || sources_[index] != nullptr) {
    index = add_tensor(tensors, view);
    sources_.emplace_back();
    part_.problem.tensors.push_back(unused_tensor(view.type));
  }
  tensors[index] = view;
  sources_[index] = memory;
  for_each_member(view.axes,
                  [&](int axis) { part_.problem.tensors[index].dims[axis] = part_.problem.dims[axis]; });
  return index;
}

// Loops are cut at blocks, so a blocked axis must go along one axis of the space, from the start of a block.
bool PartBuilder::can_stride(const Memory& memory, const Coordinates& coordinates, int axis) const {
  const std::optional<Affine>& form = coordinates[axis].form;
  if (!form) return false;
  const AxisSet axes = form->axes();
  const bool is_in_place = *form == Affine::along(axis) && memory.dims[axis] == space().dims[axis];
  const bool is_table = memory.given != nullptr && memory.given->is_table();
  if (axes != 0 && !room_.strides_tables && (is_table || !is_in_place)) return false;

  const double farthest =
      std::max(std::abs(form->lowest(space()).estimate()), std::abs(form->highest(space()).estimate()));
  const double stride = std::abs(
      static_cast<double>(memory.tensor.offset_along(axis, block_on(memory.tensor, axis)).constant_part()));
  if (farthest * stride > 0x1p55) return false;

  const std::int64_t block = block_on(memory.tensor, axis);
  if (block == 1 || (axes == 0 && form->offset.is_constant())) return true;
  if (!std::has_single_bit(axes) || (axes & part_.ordered) != 0 || !contains(memory.tensor.axes, axis))
    return false;
  const int along = std::countr_zero(axes);
  const auto uses_it = [&](const Coordinate& it) { return it.form && contains(it.form->axes(), along); };
  return form->steps[along] == 1 && form->offset.is_multiple_of(block) && form->offset.is_constant() &&
         space().dims[along].is_constant() && std::ranges::count_if(coordinates, uses_it) == 1;
}

void PartBuilder::add_strides(const Memory& memory, int axis, const Affine& form, Tensor& view,
                              Size& shift) const {
  const Tensor& whole = memory.tensor;
  const std::int64_t block = block_on(whole, axis);
  if (block > 1 && form.axes() == 0) return void(shift += whole.offset_along(axis, form.offset.constant()));
  for (Digit digit : whole.digits) {
    if (digit.axis != axis || (digit.size != 0 && block == 1)) continue;
    if (digit.size == 0) shift += digit.stride * (block == 1 ? form.offset : form.offset.constant() / block);
    for_each_member(form.axes(), [&](int along) {
      const Digit moved{along, digit.unit, digit.size, digit.stride * form.steps[along]};
      const auto same = std::ranges::find(view.digits, along, &Digit::axis);
      block == 1 && same != view.digits.end() ? void(same->stride += moved.stride)
                                              : view.digits.push_back(moved);
      view.axes |= only(along);
    });
  }
  if (whole.padding == 0 || whole.block.axis != axis || block == 1 || form.offset != 0) return;
  const int along = std::countr_zero(form.axes());
  if (space().dims[along] != memory.dims[axis]) return;
  view.block = {along, whole.block.size};
  view.padding = whole.padding;
}

// Where an index is outside, the offset is that of an element that exists, or else one that is skipped.
void PartBuilder::add_offsets(const Memory& memory, const Coordinates& coordinates, AxisSet computed,
                              Address& address) {
  std::array<Coordinate, max_rank> indices = coordinates;
  bool is_narrow = is_constant(memory) && span_of(memory) < 0x1p30;
  for_each_member(computed, [&](int axis) {
    Coordinate& index = indices[axis];
    if (index.form) {
      const auto end = [](Size size, double otherwise) {
        return size.is_constant() ? static_cast<double>(size.constant()) : otherwise;
      };
      index.range = {end(index.form->lowest(space()), index.range.low),
                     end(index.form->highest(space()), index.range.high)};
      index.value = value_of(*index.form);
    }
    is_narrow = is_narrow && memory.dims[axis].estimate() < INT32_MAX &&
                (index.value.type() == DType::s32 || index.range.is_within(core::s32_range));
  });

  const DType type = is_narrow ? DType::s32 : DType::s64;
  std::optional<Value> offset;
  for_each_member(computed, [&](int axis) {
    const Value index = cast(indices[axis].value, type);
    const Size extent = memory.dims[axis];
    const auto require = [&](const Value& holds) {
      address.is_inside = address.is_inside ? *address.is_inside & holds : holds;
      address.access.may_skip |= !extent.is_constant();
    };
    if (!(indices[axis].range.low >= 0)) require(index > -1);
    if (!extent.is_constant() || !(indices[axis].range.high < static_cast<double>(extent.constant())))
      require(index < number(extent, type));
    for (const Digit& digit : memory.tensor.digits) {
      if (digit.axis != axis) continue;
      Value term = digit.unit == 1 ? index : floor_div(index, digit.unit);
      if (digit.size != 0) term = mod(term, digit.size);
      if (digit.stride != 1) term *= number(digit.stride, type);
      offset = offset ? *offset + term : term;
    }
  });
  address.offset = offset.value_or(number(0, type));
  address.access.may_skip = address.is_inside && (address.access.may_skip || address.access.is_store());
  const std::int64_t instead = !address.access.may_skip ? 0 : is_narrow ? INT32_MIN : INT64_MIN;
  if (address.is_inside) address.offset = select(*address.is_inside, *address.offset, number(instead, type));
}

void PartBuilder::bound(Address& address, const Affine& form, Size extent) {
  const Size lowest = form.lowest(space());
  const Size highest = form.highest(space());
  if (is_surely_natural(lowest) && is_surely_natural(extent - 1 - highest)) return;
  if (is_surely_natural(-1 - highest) || is_surely_natural(lowest - extent))
    return void(address.is_never_inside = true);
  Tensor counter{Tensor::Kind::counter, DType::s64, form.axes()};
  for_each_member(counter.axes, [&](int axis) { counter.digits.push_back({axis, 1, 0, form.steps[axis]}); });
  address.access.borders.push_back({number_of(nullptr, counter), form.offset, extent});
}

Address PartBuilder::address(const Memory& memory, const Coordinates& coordinates,
                             std::optional<AxisSet> stored_over) {
  Address address{{stored_over ? Indexed::Kind::store : Indexed::Kind::load}};
  AxisSet computed = 0;
  for (int axis = 0; axis < max_rank; ++axis) {
    const std::optional<Affine>& form = coordinates[axis].form;
    const Size extent = memory.dims[axis];
    if (form == Affine() && extent == 1) continue;
    can_stride(memory, coordinates, axis) ? bound(address, *form, extent) : void(computed |= only(axis));
    address.is_never_inside |= extent == 0;
  }
  if (address.is_never_inside) return address;

  Tensor view = memory.tensor;
  view.axes = 0;
  view.digits.clear();
  view.padding = 0;
  view.is_view = true;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (!contains(computed, axis))
      add_strides(memory, axis, *coordinates[axis].form, view, address.access.shift);
  }
  if (computed != 0) add_offsets(memory, coordinates, computed, address);
  if (computed == 0) view.whole_bytes = span_of(memory) * core::size_of(view.type);
  if (stored_over) {
    view.padding = 0;
    for_each_member(*stored_over & ~view.axes, [&](int axis) { view.digits.push_back({axis}); });
    view.axes |= *stored_over;
  }
  view.is_steady = !stored_over && view.is_steady;
  address.access.tensor = number_of(&memory, view);
  return address;
}

Value PartBuilder::load(const Memory& memory, const Address& address) {
  const DType type = core::value_type_of(memory.tensor.type);
  if (address.is_never_inside) return builder_.value(builder_.node(0, type));
  const Indexed& loaded = address.access;
  part_.problem.tensors[loaded.tensor].role = core::Role::input;
  if (loaded.shift == 0 && loaded.borders.empty() && !address.offset)
    return builder_.value(
        {.kind = Node::Kind::input, .type = type, .payload = static_cast<std::uint64_t>(loaded.tensor)});
  return access(loaded, type, {address.offset ? builder_.node(*address.offset) : -1, -1, -1});
}

Value PartBuilder::choose(const Address& address, const Value& inside, const Value& outside) {
  if (address.is_never_inside) return outside;
  Value chosen = address.is_inside ? select(*address.is_inside, inside, outside) : inside;
  if (address.access.borders.empty()) return chosen;
  return access({.kind = Indexed::Kind::choice, .borders = address.access.borders}, chosen.type(),
                {builder_.node(chosen), builder_.node(outside), -1});
}

void PartBuilder::store(const Address& address, const Value& value, Indexed::Kind how) {
  if (address.is_never_inside) return;
  Indexed stored = address.access;
  stored.kind = how;
  core::Tensor& tensor = part_.problem.tensors[stored.tensor];
  tensor.role = core::Role::output;
  const std::array operands{builder_.node(value), address.offset ? builder_.node(*address.offset) : -1,
                            tensor.value};
  tensor.value = builder_.node(access(stored, value.type(), operands));
}

void PartBuilder::output(const Memory& memory, const Value& value) {
  core::Tensor& tensor = part_.problem.tensors[number_of(&memory, memory.tensor)];
  if (memory.given != nullptr) tensor = *memory.given;
  tensor.table_rank = -1;
  tensor.role = core::Role::output;
  tensor.value = builder_.node(value);
}

std::optional<Part> PartBuilder::finish() {
  core::Problem& problem = part_.problem;
  std::vector<std::int32_t> roots;
  for (const core::Tensor& tensor : problem.tensors) {
    if (tensor.is_written()) roots.push_back(tensor.value);
  }
  if (roots.empty()) return std::nullopt;
  problem.nodes = in_order_of_use(graph_->nodes(), roots);
  for (Node& node : problem.nodes) node.axes = core::varying_axes(node, problem.nodes, problem);
  auto root = roots.begin();
  for (std::size_t index = 0; index < problem.tensors.size(); ++index) {
    core::Tensor& tensor = problem.tensors[index];
    if (tensor.is_written()) tensor.value = *root++;
    if (!part_.tensors[index].is_view) continue;
    for (const Digit& digit : part_.tensors[index].digits) {
      if (digit.size != 0) tensor.blocks.push_back({digit.axis, static_cast<std::int32_t>(digit.size)});
    }
  }
  return std::move(part_);
}

}  // namespace eltjit::jit

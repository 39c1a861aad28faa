#include "jit/plan/dataflow.hpp"

#include "core/graph.hpp"
#include "core/operators.hpp"

#include <cstdlib>

namespace eltjit::jit {
namespace {

using core::Node;

// The digit with this stride, of those that take more than one value.
const Digit* digit_at(const Space& space, const Tensor& tensor, std::int64_t stride) {
  const auto found = std::ranges::find_if(tensor.digits, [&](const Digit& digit) {
    return digit.stride == stride && space.dims[digit.axis].estimate() > digit.unit;
  });
  return found != tensor.digits.end() ? &*found : nullptr;
}

// The axis whose vectors the fastest would share, if that is short and fills no whole ones.
AxisSet neighbour_of(const Space& space, const Tensor& lead, const Digit& fastest, int lanes) {
  const Size extent = space.dims[fastest.axis];
  if (!extent.is_constant() || extent.constant() % lanes == 0 || extent.constant() > 4 * lanes) return 0;
  const Digit* next = digit_at(space, lead, extent.constant());
  return next != nullptr && next->axis != fastest.axis ? only(next->axis) : 0;
}

// A reduction with such an axis becomes two: over its other axes, and then over these.
std::unique_ptr<core::Problem> with_late_axes(const core::Problem& problem,
                                              std::span<const AxisSet> late_axes) {
  auto rewritten = std::make_unique<core::Problem>(problem);
  std::vector<Node>& nodes = rewritten->nodes;
  nodes.clear();
  std::vector<std::int32_t> numbers;
  for (const Node& given : problem.nodes) {
    Node node = core::renumbered(given, numbers);
    if (const AxisSet late = late_axes[numbers.size()]; late != 0) {
      Node& first = nodes.emplace_back(node);
      first.payload ^= late;
      first.axes |= late;
      node.payload ^= first.axis_set();
      node.operands[0] = static_cast<std::int32_t>(nodes.size() - 1);
    }
    numbers.push_back(static_cast<std::int32_t>(nodes.size()));
    nodes.push_back(node);
  }
  for (core::Tensor& tensor : rewritten->tensors)
    tensor.value = tensor.is_written() ? numbers[tensor.value] : -1;
  return rewritten;
}

// The axes that the first reduction keeps whose result is used over all that it reduced.
AxisSet row_axes(std::span<const Node> nodes) {
  std::vector<std::int32_t> first_reduction(nodes.size(), -1);
  for (std::int32_t index = 0; index < std::ssize(nodes); ++index) {
    std::int32_t& first = first_reduction[index];
    for_each_operand(nodes[index],
                     [&](std::int32_t operand) { first = first >= 0 ? first : first_reduction[operand]; });
    if (first >= 0 && is_within(domain_of(nodes[first]), nodes[index].axes)) return nodes[first].axes;
    if (is_reduction(nodes[index])) first = index;
  }
  return 0;
}

}  // namespace

Dataflow make_dataflow(const core::Problem& problem, const Space& space, std::span<const Tensor> arguments,
                       const Target& target) {
  Dataflow flow;
  if (std::ranges::none_of(problem.nodes, is_reduction)) return flow;
  const int lanes = vector_bytes(target.isa) / 4;
  const Tensor& lead = arguments[lead_tensor(space, arguments, only(static_cast<int>(arguments.size())) - 1)];
  const Digit* fastest = digit_at(space, lead, 1);
  const AxisSet neighbour = fastest != nullptr ? neighbour_of(space, lead, *fastest, lanes) : 0;
  flow.fastest_axis = fastest != nullptr ? only(fastest->axis) : 0;

  const AxisSet rows = row_axes(problem.nodes);
  std::int64_t room = 2 * Tuning::row_scratch_bytes;
  std::vector<AxisSet> late_axes;
  for (const Node& node : problem.nodes) {
    AxisSet& late = late_axes.emplace_back();
    if (!is_reduction(node)) continue;
    const auto can_wait = [&](AxisSet axes) {
      return axes != 0 && is_within(axes, node.axis_set() & problem.nodes[node.operands[0]].axes) &&
             space.points(node.axis_set() & ~axes).estimate() >= lanes;
    };
    if ((node.axes & neighbour) != 0 && can_wait(flow.fastest_axis)) {
      late = flow.late_axis = flow.fastest_axis;
    } else if ((node.axes & rows) != 0 && can_wait(node.axis_set() & rows)) {
      // It could neither stay within a block of rows nor be carried across them, as the gradient of an
      // instance norm's gain cannot. Its first part can stay, which spares a pass.
      const Size bytes = space.points(node.axes | rows) * core::size_of(node.type);
      if (!bytes.is_constant() || bytes.constant() > room) continue;
      room -= bytes.constant();
      late = node.axis_set() & rows;
    }
  }
  if (std::ranges::count(late_axes, 0U) < std::ssize(late_axes))
    flow.rewritten = with_late_axes(problem, late_axes);
  return flow;
}

int cost_of(const Node& node, std::span<const Tensor> arguments) {
  constexpr int function = 16;
  switch (node.kind) {
    case Node::Kind::constant:
    case Node::Kind::extent: return 0;
    case Node::Kind::input: return arguments[node.tensor()].type == node.type ? 1 : 2;
    case Node::Kind::reduction: return 1;
    case Node::Kind::cast:
    case Node::Kind::index: return 2;
    case Node::Kind::random: return 4 * function;
    case Node::Kind::operation: break;
  }
  if (node.op == Op::floor_div || node.op == Op::mod || !core::operator_of(node.op).is_exact())
    return function;
  return node.op == Op::div || node.op == Op::sqrt ? 5 : 1;
}

}  // namespace eltjit::jit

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

// Each such reduction becomes two.
void reduce_late(Dataflow& flow, const core::Problem& problem, const Space& space, AxisSet neighbour,
                 int lanes) {
  const auto is_split = [&](const Node& node) {
    return is_reduction(node) && (node.axis_set() & flow.fastest_axis) != 0 && (node.axes & neighbour) != 0 &&
           (problem.nodes[node.operands[0]].axes & flow.fastest_axis) != 0 &&
           space.points(node.axis_set() & ~flow.fastest_axis).estimate() >= lanes;
  };
  if (std::ranges::none_of(problem.nodes, is_split)) return;
  flow.late_axis = flow.fastest_axis;
  std::vector<Node> nodes;
  std::vector<std::int32_t> numbers;
  for (const Node& given : problem.nodes) {
    Node node = core::renumbered(given, numbers);
    if (is_split(given)) {
      Node& first = nodes.emplace_back(node);
      first.payload ^= flow.late_axis;
      first.axes |= flow.late_axis;
      node.payload ^= first.axis_set();
      node.operands[0] = static_cast<std::int32_t>(nodes.size() - 1);
    }
    numbers.push_back(static_cast<std::int32_t>(nodes.size()));
    nodes.push_back(node);
  }
  flow.rewritten = std::make_unique<core::Problem>(problem);
  flow.rewritten->nodes = std::move(nodes);
  for (core::Tensor& tensor : flow.rewritten->tensors)
    tensor.value = tensor.is_written() ? numbers[tensor.value] : -1;
}

}  // namespace

Dataflow make_dataflow(const core::Problem& problem, const Space& space, std::span<const Tensor> arguments,
                       const Target& target) {
  Dataflow flow;
  if (std::ranges::none_of(problem.nodes, is_reduction)) return flow;
  const Tensor& lead = arguments[lead_tensor(space, arguments, only(static_cast<int>(arguments.size())) - 1)];
  const Digit* fastest = digit_at(space, lead, 1);
  if (fastest == nullptr) return flow;
  flow.fastest_axis = only(fastest->axis);
  const int lanes = vector_bytes(target.isa) / 4;
  reduce_late(flow, problem, space, neighbour_of(space, lead, *fastest, lanes), lanes);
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

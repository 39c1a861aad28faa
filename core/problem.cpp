#include "core/problem.hpp"

#include "core/axes.hpp"
#include "core/builder.hpp"
#include "core/errors.hpp"
#include "core/geometry.hpp"
#include "core/graph.hpp"
#include "core/names.hpp"
#include "core/placement.hpp"
#include "core/ties.hpp"

#include <algorithm>
#include <limits>

namespace eltjit::core {
namespace {

using detail::Graph;
using detail::ProgramAccess;
using Kind = Node::Kind;

bool names_axes(const Node& node) {
  return node.combines_points() || node.kind == Kind::index || node.kind == Kind::extent;
}

std::int32_t append_placed(Builder& builder, Node node, const Problem& space) {
  const AxisSet axes = named_axes(node, space);
  if (node.kind == Kind::extent) return builder.append(extent_of(axes, space));
  // Over one point, an argmax is its position and any other reduction its value.
  if (axes == 0 && node.kind == Kind::index) return builder.append(integer_constant(0));
  if (axes == 0) return node.operands[node.operands[1] >= 0 ? 1 : 0];
  node.payload = axes | Node::payload_of(node.reduction()) |
                 (node.reduction() != Reduction::sum ? node.payload & Node::loose_bit : 0);
  return builder.append(node);
}

// The nodes with their axes placed in the space, and each share of a tie written out. Renumbers `roots`.
std::vector<Node> settled(std::span<const Node> nodes, std::span<std::int32_t> roots, const Problem& space,
                          Ties ties) {
  const auto graph = std::make_shared<Graph>(std::numeric_limits<int>::max());
  Builder builder(graph);
  std::vector<std::int32_t> numbers;
  numbers.reserve(nodes.size());
  for (const Node& given : nodes) {
    const Node node = renumbered(given, numbers);
    const auto [x, y, z] = node.operands;
    if (is_tie_share(node)) {
      const std::array operands{builder.value(x), builder.value(y), builder.value(z)};
      numbers.push_back(builder.node(settle(node, operands, ties)));
    } else if (node.kind == Kind::cast) {
      numbers.push_back(builder.cast(x, node.cast_type()));
    } else {
      numbers.push_back(names_axes(node) ? append_placed(builder, node, space) : builder.append(node));
    }
  }
  for (std::int32_t& root : roots) root = numbers[root];
  return graph->nodes();
}

// Renumbers `roots`.
void drop_unneeded(std::vector<Node>& nodes, std::span<std::int32_t> roots) {
  const std::vector<bool> needed = needed_nodes(nodes, roots);
  std::vector<std::int32_t> numbers(nodes.size());
  std::int32_t kept = 0;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (!needed[id]) continue;
    nodes[kept] = renumbered(nodes[id], numbers);
    numbers[id] = kept++;
  }
  nodes.resize(kept);
  for (std::int32_t& root : roots) root = numbers[root];
}

std::int32_t sum_of(std::vector<Node>& nodes, std::int32_t value, AxisSet axes) {
  const Node sum{.kind = Kind::reduction,
                 .type = nodes[value].type,
                 .axes = static_cast<std::uint8_t>(nodes[value].axes & ~axes),
                 .operands = {value, -1, -1},
                 .payload = axes};
  const auto id = static_cast<std::int32_t>(std::ranges::find(nodes, sum) - nodes.begin());
  if (id == std::ssize(nodes)) nodes.push_back(sum);
  return id;
}

void store(Problem& problem, const Graph& graph, std::size_t output, std::int32_t value) {
  const Written& written = graph.written()[output];
  Tensor& tensor = problem.tensors[graph.inputs().size() + output];
  tensor.value = value;
  if (tensor.role == Role::output) return;
  const AxisSet lacking = varying_axes(problem.dims) & ~varying_axes(tensor.dims);
  if (written.is_sum) {
    tensor.value = sum_of(problem.nodes, value, lacking);
  } else if (const AxisSet lost = problem.nodes[value].axes & lacking; lost != 0) {
    const int axis = std::countr_zero(lost);
    reject("output ", output, " (", text_of(written.desc.dims()), ") does not span the space: on axis ", axis,
           " it has extent 1, but its value varies along that axis, of extent ", text_of(problem.dims[axis]),
           "; only a sum or a reduced value may be smaller");
  }
}

}  // namespace

Problem resolve(const Program& program, const Options& options) {
  if (options.accuracy > Accuracy::native) reject(static_cast<int>(options.accuracy), " is no accuracy");
  if (options.ties > Ties::split) reject(static_cast<int>(options.ties), " is no rule for ties");
  const Graph& graph = ProgramAccess::graph(program);
  if (graph.written().empty()) reject("the program has no output");
  Problem problem = place_tensors(graph);
  problem.accuracy = options.accuracy;

  std::array<std::int32_t, max_tensors> storage{};
  const std::span roots(storage.data(), graph.written().size());
  std::ranges::transform(graph.written(), roots.begin(), &Written::value);
  const auto is_open = [](const Node& node) { return names_axes(node) || is_tie_share(node); };
  problem.nodes = std::ranges::any_of(graph.nodes(), is_open)
                      ? settled(graph.nodes(), roots, problem, options.ties)
                      : graph.nodes();
  drop_unneeded(problem.nodes, roots);

  for (std::size_t index = 0; index < graph.inputs().size(); ++index)
    problem.tensors[index].role = Role::unread_input;
  for (Node& node : problem.nodes) {
    if (node.kind == Kind::input) problem.tensors[node.tensor()].role = Role::input;
    node.axes = varying_axes(node, problem.nodes, problem);
  }
  for (std::size_t output = 0; output < roots.size(); ++output) store(problem, graph, output, roots[output]);
  return problem;
}

Problem bind(const Problem& problem, const std::int64_t* values) {
  Problem result = problem;
  if (problem.slots == 0) return result;
  result.slots = 0;
  result.slice_bounds.clear();
  for (std::int64_t& extent : result.dims) extent = bound(extent, values);
  std::vector<std::int32_t> roots;
  for (Tensor& tensor : result.tensors) {
    const Geometry geometry(tensor, values);
    tensor.dims = geometry.dims;
    tensor.strides = geometry.strides;
    tensor.offset = geometry.offset;
    tensor.stride_slots = {};
    tensor.offset_terms.clear();
    measure(tensor);
    if (!tensor.is_written()) continue;
    tensor.role = tensor.dims == result.dims ? Role::output : Role::sum;
    roots.push_back(tensor.value);
  }

  // An extent that turns out to be 1 leaves its reductions and indices.
  result.nodes = settled(problem.nodes, roots, result, Ties::first);
  drop_unneeded(result.nodes, roots);
  for (Node& node : result.nodes) node.axes = varying_axes(node, result.nodes, result);
  const std::size_t inputs = result.tensors.size() - roots.size();
  for (std::size_t output = 0; output < roots.size(); ++output)
    result.tensors[inputs + output].value = roots[output];
  return result;
}

}  // namespace eltjit::core

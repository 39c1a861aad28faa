#include "core/problem.hpp"

#include "core/axes.hpp"
#include "core/builder.hpp"
#include "core/checks.hpp"
#include "core/errors.hpp"
#include "core/geometry.hpp"
#include "core/graph.hpp"
#include "core/names.hpp"
#include "core/placement.hpp"
#include "core/ties.hpp"
#include "core/windows.hpp"

#include <algorithm>
#include <limits>
#include <optional>

namespace eltjit::core {
namespace {

using detail::Graph;
using detail::ProgramAccess;
using Kind = Node::Kind;

bool names_axes(const Node& node) {
  return node.combines_points() || node.kind == Kind::index || node.kind == Kind::extent ||
         node.kind == Kind::share;
}

std::int32_t append_placed(Builder& builder, Node node, const Problem& space) {
  const AxisSet axes = named_axes(node, space);
  if (node.kind == Kind::extent) return builder.append(extent_of(axes, space));
  if (node.kind == Kind::share) {
    node.payload = axes | (node.payload & (Node::checked_bit | Node::replacing_bit));
    return builder.append(node);
  }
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
      numbers.push_back(builder.node(settle(node, operands, ties, space)));
    } else if (node.kind == Kind::cast) {
      numbers.push_back(builder.cast(x, node.cast_type()));
    } else {
      numbers.push_back(names_axes(node) ? append_placed(builder, node, space) : builder.append(node));
    }
  }
  for (std::int32_t& root : roots) root = numbers[root];
  return graph->nodes();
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
  if (tensor.role == Role::output || tensor.is_table()) return;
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

void mark_reads(Problem& problem) {
  for (Tensor& tensor : problem.tensors) tensor.role = tensor.is_written() ? tensor.role : Role::unread_input;
  for (Node& node : problem.nodes) {
    if (node.kind == Kind::input || node.kind == Kind::lookup)
      problem.tensors[node.tensor()].role = Role::input;
    node.axes = varying_axes(node, problem.nodes, problem);
  }
}

Problem resolve(const Program& program, const Options& options) {
  if (options.accuracy > Accuracy::native) reject(static_cast<int>(options.accuracy), " is no accuracy");
  if (options.ties > Ties::split) reject(static_cast<int>(options.ties), " is no rule for ties");
  const Graph& given = ProgramAccess::graph(program);
  if (given.written().empty()) reject("the program has no output");

  Problem problem = place_tensors(given, false);
  problem.accuracy = options.accuracy;
  const std::optional<Graph> expanded =
      has_windows(given) ? std::optional(with_windows_as_tables(given, problem)) : std::nullopt;
  const Graph& graph = expanded ? *expanded : given;

  const std::size_t outputs = graph.written().size();
  std::vector<Required> required = graph.required();
  std::vector<std::int32_t> roots(outputs + required.size());
  std::ranges::transform(required,
                         std::ranges::transform(graph.written(), roots.begin(), &Written::value).out,
                         &Required::condition);
  const auto is_open = [](const Node& node) { return names_axes(node) || is_tie_share(node); };
  problem.nodes = std::ranges::any_of(graph.nodes(), is_open)
                      ? settled(graph.nodes(), roots, problem, options.ties)
                      : graph.nodes();
  drop_unneeded(problem.nodes, roots);
  mark_reads(problem);
  for (std::size_t output = 0; output < outputs; ++output) store(problem, graph, output, roots[output]);

  for (std::size_t at = 0; at < required.size(); ++at) required[at].condition = roots[outputs + at];
  problem.checks = checks_of(problem, required);
  if (required.empty()) return problem;
  // What only the checks read keeps its role, since a run needs it.
  const std::span written = std::span(problem.tensors).last(outputs);
  std::ranges::transform(written, roots.begin(), &Tensor::value);
  drop_unneeded(problem.nodes, std::span(roots).first(outputs));
  for (std::size_t output = 0; output < outputs; ++output) written[output].value = roots[output];
  return problem;
}

void bind_numbers(std::span<Node> nodes, const std::int64_t* values) {
  for (Node& node : nodes) {
    if (node.kind == Kind::number) node = integer_constant(bound(node.run_time_number(), values));
  }
}

Problem bind(const Problem& problem, const std::int64_t* values) {
  Problem result = problem;
  if (problem.slots == 0) return result;
  result.slots = 0;
  result.slice_bounds.clear();
  result.derived_axes.clear();
  result.checks = nullptr;
  bind_numbers(result.nodes, values);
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
    tensor.role = tensor.dims == result.dims && !tensor.is_table() ? Role::output : Role::sum;
    roots.push_back(tensor.value);
  }

  // An extent that turns out to be 1 leaves its reductions and indices.
  result.nodes = settled(result.nodes, roots, result, Ties::first);
  drop_unneeded(result.nodes, roots);
  for (Node& node : result.nodes) node.axes = varying_axes(node, result.nodes, result);
  const std::size_t inputs = result.tensors.size() - roots.size();
  for (std::size_t output = 0; output < roots.size(); ++output)
    result.tensors[inputs + output].value = roots[output];
  return result;
}

}  // namespace eltjit::core

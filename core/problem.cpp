#include "core/problem.hpp"

#include "core/errors.hpp"
#include "core/graph.hpp"
#include "core/placement.hpp"
#include "core/ties.hpp"

#include <algorithm>
#include <limits>

namespace eltjit::core {
namespace {

using detail::Graph;
using detail::ProgramAccess;

// The same nodes with every share of min and max written out. Renumbers `roots`.
std::vector<Node> with_ties_settled(std::span<const Node> nodes, std::span<std::int32_t> roots, Ties ties) {
  const auto settled = std::make_shared<Graph>(std::numeric_limits<int>::max());
  std::vector<std::int32_t> numbers;
  for (const Node& given : nodes) {
    const Node node = renumbered(given, numbers);
    if (is_tie_share(node)) {
      const auto operand = [&](int index) { return ProgramAccess::value(settled, node.operands[index]); };
      const std::array operands{operand(0), operand(1), operand(2)};
      numbers.push_back(ProgramAccess::node(*settled, settle(node, operands, ties)));
    } else {
      numbers.push_back(settled->append(node));
    }
  }
  for (std::int32_t& root : roots) root = numbers[root];
  return settled->nodes();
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
  problem.nodes = std::ranges::any_of(graph.nodes(), is_tie_share)
                      ? with_ties_settled(graph.nodes(), roots, options.ties)
                      : graph.nodes();
  drop_unneeded(problem.nodes, roots);

  const std::size_t inputs = graph.inputs().size();
  for (std::size_t index = 0; index < inputs; ++index) problem.tensors[index].role = Role::unread_input;
  for (const Node& node : problem.nodes) {
    if (node.kind == Node::Kind::input) problem.tensors[node.payload].role = Role::input;
  }
  for (std::size_t index = 0; index < roots.size(); ++index)
    problem.tensors[inputs + index].value = roots[index];
  return problem;
}

}  // namespace eltjit::core

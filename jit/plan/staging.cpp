#include "jit/plan/staging.hpp"

#include <algorithm>
#include <utility>

namespace eltjit::jit {
namespace {

constexpr std::size_t max_staged_values = 16;
constexpr double min_reuse = 4;
constexpr int min_saved_instructions = 4;

bool is_within(AxisSet part, AxisSet whole) { return part != 0 && (part & ~whole) == 0; }

double reuse(const core::Problem& problem, AxisSet axes) {
  double product = 1;
  for (int axis = 0; axis < problem.rank; ++axis) {
    if (!contains(axes, axis)) product *= static_cast<double>(problem.dims[axis]);
  }
  return product;
}

// For each needed operation, the axes along which it varies; 0 for any other node.
std::vector<AxisSet> variation(const core::Problem& problem, const std::vector<bool>& needed) {
  std::vector<AxisSet> axes(problem.nodes.size());
  for (std::size_t index = 0; index < axes.size(); ++index) {
    for (const std::int32_t operand : problem.nodes[index].operands) {
      if (operand < 0 || !needed[index]) continue;
      const core::Node& node = problem.nodes[operand];
      const bool is_input = node.kind == core::Node::Kind::input;
      axes[index] |= is_input ? varying_axes(problem, problem.tensors[node.payload].dims) : axes[operand];
    }
  }
  return axes;
}

AxisSet best_axes(const core::Problem& problem, const std::vector<AxisSet>& axes) {
  AxisSet best = 0;
  std::ptrdiff_t most = 0;
  std::array<bool, 1U << max_rank> tried{};
  for (const AxisSet candidate : axes) {
    if (std::exchange(tried[candidate], true) || reuse(problem, candidate) < min_reuse) continue;
    const auto spared =
        std::count_if(axes.begin(), axes.end(), [&](AxisSet own) { return is_within(own, candidate); });
    if (spared > most) {
      most = spared;
      best = candidate;
    }
  }
  return best;
}

}  // namespace

AxisSet varying_axes(const core::Problem& problem, const core::Extents& dims) {
  AxisSet axes = 0;
  for (int axis = 0; axis < problem.rank; ++axis)
    axes |= dims[axis] != 1 ? 1U << static_cast<unsigned>(axis) : 0;
  return axes;
}

Staging choose_staging(const core::Problem& problem, std::span<const Binding> wanted,
                       std::optional<AxisSet> axes) {
  const std::vector<bool> needed = needed_nodes(problem, wanted, {});
  const std::vector<AxisSet> varies = variation(problem, needed);
  Staging staging{axes ? *axes : best_axes(problem, varies), {}};
  if (staging.axes == 0 || reuse(problem, staging.axes) < min_reuse) return staging;

  std::vector<bool> is_staged(varies.size());
  const auto use = [&](std::int32_t node) {
    if (node < 0 || !is_within(varies[node], staging.axes) || is_staged[node]) return;
    is_staged[node] = true;
    staging.values.push_back({node, {staged_tensor}});
  };
  for (const Binding& binding : wanted) use(binding.node);
  for (std::size_t index = 0; index < varies.size(); ++index) {
    if (!needed[index] || is_within(varies[index], staging.axes)) continue;
    for (const std::int32_t operand : problem.nodes[index].operands) use(operand);
  }
  // Each value costs a store and a load.
  const int moves = 2 * static_cast<int>(staging.values.size());
  if (moves == 0 || staging.values.size() > max_staged_values ||
      make_body("", problem, {}, staging.values).cost < moves + min_saved_instructions) {
    staging.values.clear();
  }
  return staging;
}

}  // namespace eltjit::jit

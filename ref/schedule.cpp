#include "ref/schedule.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

namespace eltjit::ref {
namespace {

using core::AxisSet;
using core::Node;
using core::Problem;
using core::Tensor;

// The most values that the batches of all nodes hold together.
constexpr std::int64_t most_values = 1 << 17;

bool has(AxisSet axes, int axis) { return (axes >> axis & 1U) != 0; }

AxisSet axes_of(const core::Extents& dims, int rank) {
  AxisSet axes = 0;
  for (int axis = 0; axis < rank; ++axis) axes |= dims[axis] == 1 ? 0 : 1U << axis;
  return axes;
}

core::Extents dims_on(AxisSet axes, const Problem& problem) {
  core::Extents dims{};
  for (int axis = 0; axis < max_rank; ++axis) {
    dims[axis] = axis < problem.rank && has(axes, axis) ? problem.dims[axis] : 1;
  }
  return dims;
}

Addressing positions_over(AxisSet axes, const Problem& problem) {
  Tensor dense;
  dense.dims = dims_on(axes, problem);
  for (int axis = 0; axis < problem.rank; ++axis)
    dense.strides[axis] = count_on(axes & ~0U << (axis + 1), problem);
  return {dense, problem.rank, dense.dims};
}

// The nodes stay as they are. core::bind drops a sum over an extent of 1, which the kernel still does, and
// which takes -0 to 0.
Problem with_tensors_bound(const Problem& problem, const std::int64_t* values) {
  Problem bound = core::bind(problem, values);
  bound.nodes = problem.nodes;
  core::bind_numbers(bound.nodes, values);
  for (std::size_t i = 0; i < problem.tensors.size(); ++i) bound.tensors[i].value = problem.tensors[i].value;
  return bound;
}

// Worked out here and not taken from the nodes, so that the oracle does not share the generator's belief.
struct Shape {
  AxisSet axes = 0;  // Along which a node varies.
  int depth = 0;     // The longest chain of reductions that ends in it.
};

std::vector<Shape> shapes_of(const Problem& problem) {
  std::vector<Shape> shapes;
  shapes.reserve(problem.nodes.size());
  for (const Node& node : problem.nodes) {
    Shape shape;
    for (const int operand : node.operands) {
      if (operand >= 0)
        shape = {shape.axes | shapes[operand].axes, std::max(shape.depth, shapes[operand].depth)};
    }
    if (node.kind == Node::Kind::input)
      shape.axes = axes_of(problem.tensors[node.tensor()].dims, problem.rank);
    if (node.kind == Node::Kind::index) shape.axes = node.axis_set();
    if (node.kind == Node::Kind::share) shape.axes |= node.axis_set();
    if (node.kind == Node::Kind::last_writer) ++shape.depth;
    if (node.kind == Node::Kind::scan) shape = {shape.axes | node.axis_set(), shape.depth + 1};
    if (node.kind == Node::Kind::reduction) shape = {shape.axes & ~node.axis_set(), shape.depth + 1};
    shapes.push_back(shape);
  }
  return shapes;
}

enum class Reach : bool { to_reductions, through_reductions };

// The roots and what they depend on, in order.
std::vector<int> nodes_under(const Problem& problem, const std::vector<int>& roots, Reach reach) {
  std::vector<char> is_needed(problem.nodes.size());
  for (const int root : roots) is_needed[root] = 1;
  std::vector<int> nodes;
  for (int index = static_cast<int>(is_needed.size()) - 1; index >= 0; --index) {
    if (is_needed[index] == 0) continue;
    nodes.push_back(index);
    const Node& node = problem.nodes[index];
    if (node.combines_points() && reach == Reach::to_reductions) continue;
    for (const int operand : node.operands) {
      if (operand >= 0) is_needed[operand] = 1;
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

Pass pass_over(const Problem& problem, AxisSet kept, AxisSet reduced, const std::vector<int>& roots) {
  Pass pass;
  pass.dims = dims_on(kept | reduced, problem);
  pass.axes =
      axes_by_stride(*std::ranges::max_element(problem.tensors, {}, &Tensor::bytes), problem.rank, pass.dims);
  std::stable_partition(pass.axes.begin(), pass.axes.end(), [&](int axis) { return has(reduced, axis); });
  pass.terms = count_on(reduced, problem);
  pass.nodes = nodes_under(problem, roots, Reach::to_reductions);
  return pass;
}

Pass scattering_pass(const Problem& problem, int node, int tensor, AxisSet axes) {
  std::vector<int> roots;
  for (const int operand : std::span(problem.nodes[node].operands).first(2)) {
    if (operand >= 0) roots.push_back(operand);
  }
  Pass pass = pass_over(problem, axes, 0, roots);
  std::ranges::sort(pass.axes, std::greater<>());
  pass.scattered = node;
  pass.scatter = tensor;
  return pass;
}

void add_reductions(Schedule& schedule, const std::vector<int>& written_values) {
  const Problem& problem = schedule.problem;
  const std::vector<Shape> shapes = shapes_of(problem);
  // A last writer has a pass of its own.
  std::map<std::tuple<int, AxisSet, AxisSet, int>, std::vector<int>> groups;
  for (const int index : nodes_under(problem, written_values, Reach::through_reductions)) {
    const Node& node = problem.nodes[index];
    const auto [axes, depth] = shapes[index];
    if (node.kind == Node::Kind::last_writer) groups[{depth, 0, 0, index}] = {};
    if (!node.combines_points()) continue;
    groups[{depth, axes, node.axis_set() & ~axes, -1}].push_back(index);
    schedule.table_numbers[index] = static_cast<int>(schedule.tables.size());
    schedule.tables.push_back({positions_over(axes, problem), count_on(axes, problem)});
  }
  for (auto& [key, reductions] : groups) {
    if (const int writer = std::get<3>(key); writer >= 0) {
      schedule.passes.push_back(
          scattering_pass(problem, writer, problem.nodes[writer].tensor(), ~AxisSet{0}));
      continue;
    }
    std::vector<int> operands;
    for (const int index : reductions) {
      std::ranges::copy_if(problem.nodes[index].operands, std::back_inserter(operands),
                           [](int operand) { return operand >= 0; });
    }
    schedule.passes.push_back(pass_over(problem, std::get<1>(key), std::get<2>(key), operands));
    schedule.passes.back().reductions = std::move(reductions);
  }
}

void add_paddings(Schedule& schedule, int index) {
  const Tensor& tensor = schedule.problem.tensors[index];
  const int rank = tensor.rank_in(schedule.problem.rank);
  const core::Extents padded = padded_dims(tensor, rank);
  for (int axis = 0; axis < rank; ++axis) {
    core::Extents begin{};
    begin[axis] = tensor.dims[axis];
    if (begin[axis] == padded[axis]) continue;
    schedule.paddings.push_back(
        {index, Addressing(tensor, rank, padded), Walk(axes_by_stride(tensor, rank, padded), begin, padded)});
  }
}

}  // namespace

std::int64_t count_on(AxisSet axes, const Problem& problem) {
  const core::Extents dims = dims_on(axes, problem);
  if (std::ranges::count(dims, 0) > 0) return 0;
  return std::accumulate(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies());
}

std::int64_t elements_of(const Tensor& table) {
  return std::accumulate(table.dims.begin(), table.dims.end(), std::int64_t{1}, std::multiplies());
}

core::Extents index_at(const Tensor& table, std::int64_t element) {
  core::Extents index{};
  for (int axis = table.table_rank; axis-- > 0; element /= table.dims[axis])
    index[axis] = element % table.dims[axis];
  return index;
}

Schedule::Schedule(const Problem& given, const std::int64_t* values)
    : problem(with_tensors_bound(given, values)), table_numbers(problem.nodes.size()) {
  // The input that a tensor replaces is read only for tensors with at least its axes, so those come first.
  std::map<AxisSet, std::vector<int>, std::greater<>> groups;
  std::vector<int> written_values;
  std::vector<int> scatters;
  for (int index = 0; index < std::ssize(problem.tensors); ++index) {
    const Tensor& tensor = problem.tensors[index];
    addressings.emplace_back(tensor, tensor.rank_in(problem.rank), tensor.dims);
    if (tensor.is_written() && tensor.is_table()) {
      if (elements_of(tensor) == 0) continue;
      scatters.push_back(index);
      written_values.push_back(tensor.value);
      if (!problem.nodes[tensor.value].replaces()) add_paddings(*this, index);
      continue;
    }
    const AxisSet axes = axes_of(tensor.dims, problem.rank);
    if (!tensor.is_written() || count_on(axes, problem) == 0) continue;
    groups[axes].push_back(index);
    written_values.push_back(tensor.value);
    add_paddings(*this, index);
  }
  add_reductions(*this, written_values);
  const std::vector<Shape> shapes = scatters.empty() ? std::vector<Shape>{} : shapes_of(problem);
  for (const int tensor : scatters) {
    for (const int share : core::shares_of(problem.nodes, problem.tensors[tensor].value)) {
      const Node& node = problem.nodes[share];
      const AxisSet axes =
          node.axis_set() | shapes[node.operands[0]].axes | (node.list() < 0 ? 0 : shapes[node.list()].axes);
      passes.push_back(scattering_pass(problem, share, tensor, axes));
    }
  }
  for (auto& [axes, tensors] : groups) {
    std::vector<int> roots;
    for (const int index : tensors) roots.push_back(problem.tensors[index].value);
    passes.push_back(pass_over(problem, axes, 0, roots));
    passes.back().tensors = std::move(tensors);
  }
  for (const Pass& pass : passes)
    batch = std::max(batch, count_on(axes_of(pass.dims, problem.rank), problem));
  batch = std::min({batch, longest_batch, 1 + most_values / (1 + std::ssize(problem.nodes))});
}

Scheduler::Scheduler(const Problem& problem) {
  if (problem.slots == 0) {
    constant_.emplace(problem, nullptr);
  } else {
    unbound_ = problem;
  }
}

}  // namespace eltjit::ref

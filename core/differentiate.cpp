// Chooses what a backward kernel reads of the forward pass, so that it need not work that out again.
#include "core/axes.hpp"
#include "core/desc_access.hpp"
#include "core/gradient.hpp"
#include "core/operators.hpp"
#include "core/out_of_memory.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

namespace eltjit {
namespace core {
namespace {

using detail::Graph;
using detail::ProgramAccess;

// A result is saved if a tensor that it is made from is so many times as large.
constexpr double least_shrinking = 8;
// Stands for any value that comes at run time.
constexpr double typical_extent = 512;

double points_on(AxisSet axes, const Problem& space) {
  double points = 1;
  for (int axis = 0; axis < max_rank; ++axis) {
    if ((axes >> axis & 1U) != 0)
      points *= comes_at_run_time(space.dims[axis]) ? typical_extent : static_cast<double>(space.dims[axis]);
  }
  return points;
}

// Dense, and in the order and the blocks of `source`. The forward kernel's loops then merge just as they did
// without it, so its sums add in the same order.
Desc laid_out_like(const Tensor& source, DType type, AxisSet axes, const Problem& space) {
  const auto reach = [&](int axis) {
    double stride = std::abs(static_cast<double>(source.strides[axis]));
    for (SlotPowers left = source.stride_slots[axis]; left != 0; left -= power_of(first_slot_of(left)))
      stride *= typical_extent;
    return stride;
  };
  std::vector<int> order(space.given_rank);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), reach);
  std::vector<std::int64_t> dims(order.size(), 1);
  std::string tag;
  for (const int axis : order) {
    const bool varies = (axes >> axis & 1U) != 0;
    if (varies) dims[axis] = space.dims[axis];
    tag += static_cast<char>((varies && source.block_on(axis) > 1 ? 'A' : 'a') + axis);
  }
  for (const Block& block : source.blocks) {
    if ((axes >> block.axis & 1U) != 0 && block.size > 1)
      tag += std::to_string(block.size) + static_cast<char>('a' + block.axis);
  }
  return {type, dims, tag};
}

// Whether a tensor laid out like that has padding, which would keep the loops of a reduction over just those
// axes from merging, and so change the order of its sum.
bool would_disturb(const Tensor& source, AxisSet axes, const Graph& forward, Draft& draft) {
  const auto is_padded = [&](const Block& block) {
    return (axes >> block.axis & 1U) != 0 && source.dims[block.axis] % source.block_on(block.axis) != 0;
  };
  const auto sweeps_them = [&](const Node& node) {
    return node.combines_points() &&
           (draft.axes(draft.value(node.operands[0])) | named_axes(node, draft.space())) == axes;
  };
  return std::ranges::any_of(source.blocks, is_padded) && std::ranges::any_of(forward.nodes(), sweeps_them);
}

// No Desc has an extent that a view derives, nor a block on an extent that comes at run time.
bool can_describe(AxisSet axes, const Tensor& source, const Problem& space) {
  for (int axis = 0; axis < max_rank; ++axis) {
    const std::int64_t extent = (axes >> axis & 1U) != 0 ? space.dims[axis] : 1;
    if (DerivedExtent::is(extent) || (is_dynamic(extent) && source.block_on(axis) > 1)) return false;
  }
  return true;
}

struct Saved {
  std::int32_t node;
  Desc desc;
};

// The reductions that are worth saving. Each needs all those before it saved too: worked out again, they
// could differ in their last bits, and no longer agree with it.
std::vector<Saved> small_reductions(const Graph& forward, Draft& draft) {
  const Problem& space = draft.space();
  const auto size_of = [&](const Tensor* tensor) {
    return tensor != nullptr ? points_on(varying_axes(tensor->dims), space) : 0;
  };
  std::vector<const Tensor*> sources;  // For each node, the largest input that it depends on.
  std::vector<bool> may_differ;
  std::vector<Saved> found;
  for (const Node& node : forward.nodes()) {
    const auto id = static_cast<std::int32_t>(sources.size());
    const Tensor* source = node.kind == Node::Kind::input ? &space.tensors[node.tensor()] : nullptr;
    bool differs = false;
    for (const std::int32_t operand : node.operands) {
      if (operand >= 0 && size_of(sources[operand]) > size_of(source)) source = sources[operand];
      differs = differs || (operand >= 0 && may_differ[operand]);
    }
    if (node.combines_points() && named_axes(node, space) != 0) {
      const AxisSet axes = draft.axes(draft.value(id));
      differs = differs || source == nullptr || (axes & ~varying_axes(source->dims)) != 0 ||
                least_shrinking * points_on(axes, space) > size_of(source) || node.kind == Node::Kind::scan ||
                would_disturb(*source, axes, forward, draft) || !can_describe(axes, *source, space);
      if (!differs) found.push_back({id, laid_out_like(*source, node.type, axes, space)});
    }
    sources.push_back(source);
    may_differ.push_back(differs);
  }
  return found;
}

// For each output, its node if the tensor holds that very value; else -1.
std::vector<std::int32_t> exact_outputs(const Graph& forward, Draft& draft) {
  std::vector<std::int32_t> nodes;
  for (const Written& written : forward.written()) {
    const Tensor& tensor = draft.space().tensors[forward.inputs().size() + nodes.size()];
    const bool is_exact = !written.is_sum && detail::DescAccess::steps(written.desc).empty() &&
                          !tensor.is_table() && tensor.type == forward.nodes()[written.value].type &&
                          varying_axes(tensor.dims) == draft.axes(draft.value(written.value));
    nodes.push_back(is_exact ? written.value : -1);
  }
  return nodes;
}

Derivative derivative_of(const Program& program, std::span<const WantedGradient> wanted) {
  const Graph& forward = ProgramAccess::graph(program);
  Draft draft(forward);
  std::vector<Saved> candidates = small_reductions(forward, draft);
  std::vector<std::int32_t> given = exact_outputs(forward, draft);
  const Backpropagation backpropagation(forward, draft, wanted, given);
  // Exact arithmetic is quicker than a further stream from memory.
  const auto is_cheap = [&](std::int32_t id) {
    if (id < 0 || backpropagation.starts_from(id) || std::ranges::count(candidates, id, &Saved::node) > 0)
      return false;
    return forward.nodes()[id].kind != Node::Kind::operation ||
           operator_of(forward.nodes()[id].op).is_exact();
  };
  std::ranges::replace_if(given, is_cheap, -1);

  const auto room = max_tensors - std::ssize(forward.inputs()) - 2 * std::ssize(given) - std::ssize(wanted);
  std::erase_if(candidates, [&](const Saved& it) { return std::ranges::count(given, it.node) > 0; });
  while (std::ssize(candidates) > std::max<std::int64_t>(room, 0)) candidates.pop_back();
  std::vector<std::int32_t> all = given;
  for (const Saved& candidate : candidates) all.push_back(candidate.node);
  const std::vector<bool> is_needed = backpropagation.needed(all);

  Derivative derivative{program, {}, {}};
  std::vector<Desc> tensors;
  for (const Written& written : forward.written()) tensors.push_back(written.desc);
  for (const auto& [node, desc] : candidates) {
    if (!is_needed[node]) continue;
    ProgramAccess::writable_graph(derivative.forward)->add_written({desc, node, false});
    derivative.saved.push_back(desc);
    given.push_back(node);
    tensors.push_back(desc);
  }
  derivative.backward = backpropagation.program(given, tensors);
  return derivative;
}

}  // namespace
}  // namespace core

Derivative differentiate(const Program& program, std::span<const int> inputs) {
  return core::reporting_bad_alloc(
      [&] { return core::derivative_of(program, core::gradients_of(program, inputs)); });
}

}  // namespace eltjit

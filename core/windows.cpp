#include "core/windows.hpp"

#include "core/axes.hpp"
#include "core/builder.hpp"
#include "core/desc_access.hpp"
#include "core/reductions.hpp"

#include <algorithm>
#include <climits>
#include <optional>

namespace eltjit::core {
namespace {

using detail::DescAccess;
using detail::Graph;
using Step = DescAccess::Step;

bool is_windowed(const Desc& desc) { return !DescAccess::steps(desc).empty(); }

// Where each point of a view lies in the whole tensor.
struct Place {
  Place(Builder& builder, const Desc& desc, const Tensor& tensor) {
    std::vector<Value> indices;
    for (std::size_t axis = 0; axis < desc.dims().size(); ++axis) {
      const AxisSet own = desc.dims()[axis] == 1 ? 0 : 1U << tensor.space_axes[axis];
      indices.push_back(builder.value({.kind = Node::Kind::index, .type = DType::s64, .payload = own}));
      axes |= own;
    }
    const auto number = [&](std::int64_t value) { return builder.value(builder.number(value)); };
    for (std::span steps = DescAccess::steps(desc); !steps.empty(); steps = steps.first(steps.size() - 1)) {
      const Step& step = steps.back();
      Value& index = indices[step.axis];
      if (step.kind == Step::slice) index += number(step.first);
      if (step.kind == Step::window) {
        index = index * step.second + indices.back() * step.dilation;
        indices.pop_back();
      }
      if (step.kind != Step::pad) continue;
      index -= step.first;
      // The padding of the tensor's own axis lies outside the table anyway.
      const auto narrows = [&](const Step& it) { return it.axis == step.axis && it.kind != Step::pad; };
      if (step.axis < tensor.table_rank && std::ranges::none_of(steps, narrows)) continue;
      const Value holds = (index >= 0) & (index < number(step.extent));
      is_in_view = is_in_view ? *is_in_view & holds : holds;
    }
    std::vector<std::int32_t> nodes(indices.size());
    std::ranges::transform(indices, nodes.begin(), [&](const Value& it) { return builder.node(it); });
    list = builder.list(nodes);
  }

  // `value` where the point is no padding of a slice or of a window, and else 0.
  Value kept(const Value& value) const {
    return is_in_view ? select(*is_in_view, value, cast(0, value.type())) : value;
  }

  AxisSet axes = 0;  // Of the space.
  std::int32_t list;
  std::optional<Value> is_in_view;
};

}  // namespace

bool has_windows(const Graph& graph) {
  return std::ranges::any_of(graph.inputs(), is_windowed) ||
         std::ranges::any_of(graph.written(), is_windowed, &Written::desc);
}

Graph with_windows_as_tables(const Graph& graph, const Problem& space) {
  const auto result = std::make_shared<Graph>(INT_MAX);
  Builder builder(result);
  for (const Desc& desc : graph.inputs()) result->add_input(desc);

  std::vector<std::int32_t> numbers;
  for (const Node& given : graph.nodes()) {
    Node node = renumbered(given, numbers);
    const bool reads = node.kind == Node::Kind::input || node.kind == Node::Kind::inside;
    if (!reads || !is_windowed(graph.inputs()[node.tensor()])) {
      numbers.push_back(builder.append(node));
      continue;
    }
    const Place place(builder, graph.inputs()[node.tensor()], space.tensors[node.tensor()]);
    if (node.kind == Node::Kind::input) node.kind = Node::Kind::lookup;
    node.operands[0] = place.list;
    numbers.push_back(builder.node(place.kept(builder.value(node))));
  }

  std::size_t tensor = graph.inputs().size();
  for (Written written : graph.written()) {
    written.value = numbers[written.value];
    if (is_windowed(written.desc)) {
      const Place place(builder, written.desc, space.tensors[tensor]);
      const AxisSet summed = written.is_sum ? varying_axes(space.dims) & ~place.axes : 0;
      const Value value = place.kept(reduce(Reduction::sum, builder.value(written.value), summed));
      written.value = builder.append({.kind = Node::Kind::share,
                                      .type = value.type(),
                                      .operands = {builder.node(value), place.list, -1},
                                      .payload = place.axes});
    }
    result->add_written(written);
    ++tensor;
  }
  for (const Required& required : graph.required())
    result->add_required({numbers[required.condition], required.message});
  return std::move(*result);
}

}  // namespace eltjit::core

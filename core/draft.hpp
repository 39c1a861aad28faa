// The draft of a backward program: nodes that know their axes, and sums that are kept shallow.
#pragma once

#include "core/builder.hpp"

#include <memory>
#include <vector>

namespace eltjit::core {

class Draft {
 public:
  // Begins with the forward nodes, under the same numbers. Its inputs are the forward tensors.
  explicit Draft(const detail::Graph& forward);

  const detail::Graph& graph() const { return *graph_; }
  const Problem& space() const { return space_; }
  // The node that reads a tensor of the forward program: its inputs, then the gradient of each output.
  std::int32_t input(std::size_t tensor) const { return inputs_[tensor]; }
  Value value(std::int32_t id) const { return id < 0 ? Value() : builder_.value(id); }
  std::int32_t node(const Value& value) { return builder_.node(value); }

  // The axes along which it varies.
  AxisSet axes(const Value& value) { return known(value).axes; }
  // How many reductions it lies beyond, each needing the one before.
  int depth(const Value& value) { return depths_[learn(value)]; }
  // The sum over `axes`, with as much of the work as can be moved out of it.
  Value sum(const Value& value, AxisSet axes) { return axes == 0 ? value : sum(value, axes, 0); }

 private:
  std::int32_t learn(const Value& value);
  const Node& known(const Value& value) { return known_[learn(value)]; }
  Value sum(const Value& value, AxisSet over, int level);

  std::shared_ptr<detail::Graph> graph_;
  Builder builder_;
  std::int32_t forward_nodes_;
  Problem space_;
  std::vector<std::int32_t> inputs_;
  std::vector<Node> known_;  // The first of the graph's nodes, with their axes.
  std::vector<int> depths_;
};

}  // namespace eltjit::core

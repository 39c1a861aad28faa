// Adds nodes to the graph that some Values belong to.
#pragma once

#include "core/graph.hpp"

#include <memory>
#include <span>

namespace eltjit::core {

class Builder {
 public:
  // In the program of any of `operands`, or else in a new expression of constants.
  explicit Builder(std::span<const Value> operands);
  explicit Builder(std::shared_ptr<detail::Graph> graph) : graph_(std::move(graph)) {}

  std::int32_t append(const Node& node) { return graph_->append(node); }
  // The node of `value`, converted to a value type. Throws Error for a value of another program.
  std::int32_t node(const Value& value, DType type);
  // The same, in the value's own type.
  std::int32_t node(const Value& value) { return node(value, value.type()); }
  // The node, stored as `type` and loaded again.
  std::int32_t cast(std::int32_t id, DType type);
  // An operation whose result has the type of its operands, a condition aside.
  std::int32_t operation(Op op, std::int32_t x, std::int32_t y = -1, std::int32_t z = -1);

  // The list of these integers, or -1 for none.
  std::int32_t list(std::span<const std::int32_t> indices);
  // An s64 constant, or else what it stands for at run time.
  std::int32_t number(std::int64_t value);

  const Node& operator[](std::int32_t id) const { return graph_->nodes()[id]; }
  Value value(std::int32_t id) const { return detail::ProgramAccess::value(graph_, id); }
  Value value(const Node& node) { return value(append(node)); }

 private:
  std::shared_ptr<detail::Graph> graph_;
  const detail::Graph* copied_ = nullptr;  // Its nodes are here too, under the same numbers.
};

}  // namespace eltjit::core

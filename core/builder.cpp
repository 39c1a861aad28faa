#include "core/builder.hpp"

#include "core/errors.hpp"

namespace eltjit::core {

using detail::Graph;
using detail::ProgramAccess;

Builder::Builder(std::span<const Value> operands) {
  const Graph* largest = nullptr;
  for (const Value& operand : operands) {
    const std::shared_ptr<Graph>& graph = ProgramAccess::graph(operand);
    if (!graph) continue;
    if (!graph->is_constant_expression) {
      graph_ = graph;
      return;
    }
    if (largest == nullptr || graph->nodes().size() > largest->nodes().size()) largest = graph.get();
  }
  // A copy is far quicker than an import, which matters to a long chain of constants.
  copied_ = largest;
  graph_ = largest != nullptr ? std::make_shared<Graph>(*largest) : std::make_shared<Graph>();
  graph_->is_constant_expression = true;
}

std::int32_t Builder::node(const Value& value, DType type) {
  if (const std::optional<Literal> literal = ProgramAccess::literal(value))
    return append(literal->converted(type));
  std::int32_t id = ProgramAccess::node(value);
  const Graph* owner = ProgramAccess::graph(value).get();
  if (owner != graph_.get() && owner != copied_) {
    if (!owner->is_constant_expression) reject("a Value belongs to another Program");
    graph_->import(*owner, {&id, 1});
  }
  return cast(id, type);
}

std::int32_t Builder::cast(std::int32_t id, DType type) {
  const Node& node = (*this)[id];
  if (node.type == type) return id;
  if (node.kind == Node::Kind::constant && value_type_of(type) == type) return append(converted(node, type));
  // A promoted boolean is 0 or 1 in every type.
  std::int32_t source = id;
  while ((*this)[source].type != DType::boolean && graph_->is_promotion((*this)[source]))
    source = (*this)[source].operands[0];
  if ((*this)[source].type == DType::boolean) id = source;
  if ((*this)[id].type == type) return id;
  return append({.kind = Node::Kind::cast,
                 .type = value_type_of(type),
                 .operands = {id, -1, -1},
                 .payload = static_cast<std::uint64_t>(type)});
}

std::int32_t Builder::list(std::span<const std::int32_t> indices) {
  std::int32_t list = -1;
  for (const std::int32_t index : indices)
    list = append({.kind = Node::Kind::list, .type = DType::s64, .operands = {index, list, -1}});
  return list;
}

std::int32_t Builder::number(std::int64_t value) {
  Node node = integer_constant(value);
  if (comes_at_run_time(value)) node.kind = Node::Kind::number;
  return append(node);
}

std::int32_t Builder::operation(Op op, std::int32_t x, std::int32_t y, std::int32_t z) {
  return append(
      {.kind = Node::Kind::operation, .op = op, .type = (*this)[y >= 0 ? y : x].type, .operands = {x, y, z}});
}

}  // namespace eltjit::core

#include <eltjit/program.hpp>

#include "core/errors.hpp"
#include "core/graph.hpp"
#include "core/operators.hpp"
#include "core/out_of_memory.hpp"

#include <bit>
#include <utility>

namespace eltjit {

using detail::Graph;
using detail::ProgramAccess;

// A program has no graph until it is first changed, nor after a move.
const Graph& ProgramAccess::graph(const Program& program) {
  if (!program.graph_) core::reject("the program has no output");
  return *program.graph_;
}

const std::shared_ptr<Graph>& ProgramAccess::writable_graph(Program& program) {
  if (!program.graph_) program.graph_ = std::make_shared<Graph>();
  return program.graph_;
}

Value ProgramAccess::value(std::shared_ptr<Graph> graph, std::int32_t node) {
  Value value;
  value.graph_ = std::move(graph);
  value.node_ = node;
  return value;
}

std::int32_t ProgramAccess::node(Graph& graph, const Value& value) {
  if (!value.graph_) {
    const float constant = value.literal_ == detail::Literal::single
                               ? std::bit_cast<float>(static_cast<std::uint32_t>(value.bits_))
                           : value.literal_ == detail::Literal::real
                               ? static_cast<float>(std::bit_cast<double>(value.bits_))
                               : static_cast<float>(static_cast<std::int64_t>(value.bits_));
    return graph.append({.payload = std::bit_cast<std::uint32_t>(constant)});
  }
  std::int32_t id = value.node_;
  if (value.graph_.get() == &graph) return id;
  if (!value.graph_->is_constant_expression) core::reject("a Value belongs to another Program");
  graph.import(*value.graph_, {&id, 1});
  return id;
}

Value ProgramAccess::operation(Op op, std::span<const Value> operands, std::uint32_t payload) {
  std::shared_ptr<Graph> graph;
  for (const Value& operand : operands) {
    if (!graph && operand.graph_ && !operand.graph_->is_constant_expression) graph = operand.graph_;
  }
  if (!graph) {
    graph = std::make_shared<Graph>();
    graph->is_constant_expression = true;
  }
  core::Node made{.kind = core::Node::Kind::operation, .op = op, .payload = payload};
  for (std::size_t index = 0; index < operands.size(); ++index)
    made.operands[index] = node(*graph, operands[index]);
  const std::int32_t id = graph->append(made);
  return value(std::move(graph), id);
}

Program::Program() = default;
Program::Program(const Program& other) {
  if (other.graph_)
    graph_ = core::reporting_bad_alloc([&] { return std::make_shared<Graph>(*other.graph_); });
}
Program::Program(Program&& other) noexcept = default;
Program& Program::operator=(Program&& other) noexcept = default;
Program::~Program() = default;

Program& Program::operator=(const Program& other) {
  if (this != &other) *this = Program(other);
  return *this;
}

Value Program::input(const Desc& desc) {
  return core::reporting_bad_alloc([&] {
    const std::shared_ptr<Graph>& graph = ProgramAccess::writable_graph(*this);
    return ProgramAccess::value(graph, graph->add_input(desc));
  });
}

void Program::output(const Desc& desc, const Value& value) {
  core::reporting_bad_alloc([&] {
    Graph& graph = *ProgramAccess::writable_graph(*this);
    graph.add_written({desc, ProgramAccess::node(graph, value), false});
  });
}

void Program::sum(const Desc& desc, const Value& value) {
  core::reporting_bad_alloc([&] {
    Graph& graph = *ProgramAccess::writable_graph(*this);
    graph.add_written({desc, ProgramAccess::node(graph, value), true});
  });
}

Value call(Op op, std::span<const Value> operands) {
  return core::reporting_bad_alloc([&] {
    core::check_arity(op, operands.size());
    return ProgramAccess::operation(op, operands);
  });
}

}  // namespace eltjit

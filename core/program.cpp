#include <eltjit/program.hpp>

#include "core/axes.hpp"
#include "core/builder.hpp"
#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/graph.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/out_of_memory.hpp"
#include "core/typing.hpp"

#include <utility>
#include <vector>

namespace eltjit {

using core::Builder;
using core::Node;
using detail::Graph;
using detail::ProgramAccess;

namespace {

void check_writable(const Desc& desc) {
  if (!detail::DescAccess::steps(desc).empty())
    core::reject("pad and window are for inputs only, not for an output");
}

// A constant takes the tensor's value type. To the types of release 0.1 it therefore goes through f32.
std::int32_t node_to_store(Builder& builder, const Value& value, DType stored) {
  const std::optional<core::Literal> literal = ProgramAccess::literal(value);
  if (!literal) return builder.node(value);
  const DType type = core::value_type_of(stored);
  return builder.append(stored > DType::u8 && type != stored ? literal->exact() : literal->converted(type));
}

// Integers add up in s64. Booleans and constants add up in f32, unless the tensor's type holds more.
DType type_of_sum(const Value& value, DType stored) {
  const std::optional<core::Literal> literal = ProgramAccess::literal(value);
  if (!literal && value.type() != DType::boolean) return core::promoted(value.type(), DType::s64);
  const DType type = core::value_type_of(stored);
  if (core::is_floating(type)) return type;
  return literal && literal->is_floating() ? literal->exact().type : DType::s64;
}

}  // namespace

namespace {

std::int32_t list_of(Builder& builder, std::span<const Value> indices, const Desc& desc,
                     std::string_view user) {
  if (indices.size() != desc.dims().size()) {
    core::reject(user, " takes an index for each of the ", desc.dims().size(), " axes of its tensor (",
                 core::text_of(desc.dims()), "), not ", indices.size());
  }
  std::vector<std::int32_t> nodes;
  for (const Value& index : indices) {
    const std::optional<core::Literal> literal = ProgramAccess::literal(index);
    const DType type = literal && !literal->is_floating() ? DType::s64 : index.type();
    if (core::is_floating(type)) {
      core::reject(user, ": the index on axis ", nodes.size(), " is ", core::name_of(type),
                   ", and not an integer; cast it to s32 or s64");
    }
    nodes.push_back(builder.node(index, core::promoted(type, DType::s32)));
  }
  return builder.list(nodes);
}

Value read_table(const Value& table, std::span<const Value> indices, Node::Kind kind, std::uint64_t flags) {
  return core::reporting_bad_alloc([&] {
    Builder builder({&table, 1});
    Node node = builder[builder.node(table)];
    node.operands[0] = list_of(builder, indices, ProgramAccess::graph(table)->inputs()[node.tensor()], "at");
    node.kind = kind;
    node.payload |= flags;
    if (kind == Node::Kind::inside) node.type = DType::boolean;
    return builder.value(node);
  });
}

void add_scatter(Program& program, const Desc& desc, std::span<const Value> indices, const Value& value,
                 bool adds) {
  core::reporting_bad_alloc([&] {
    check_writable(desc);
    const std::shared_ptr<Graph>& graph = ProgramAccess::writable_graph(program);
    Builder builder(graph);
    const std::int32_t list = list_of(builder, indices, desc, adds ? "scatter_add" : "scatter");
    const std::int32_t given = adds ? builder.node(value, type_of_sum(value, desc.type()))
                                    : node_to_store(builder, value, desc.type());
    const std::int32_t share =
        builder.append({.kind = Node::Kind::share,
                        .type = builder[given].type,
                        .operands = {given, list, -1},
                        .payload = core::every_axis | Node::checked_bit | (adds ? 0 : Node::replacing_bit)});
    graph->add_written({detail::DescAccess::unplaced(desc), share, adds});
  });
}

}  // namespace

Value Table::at(const detail::IndexList& indices) const {
  return read_table(input_, indices.indices(), Node::Kind::lookup, Node::checked_bit);
}

Value Table::at(const detail::IndexList& indices, const Value& outside) const {
  return select(read_table(input_, indices.indices(), Node::Kind::inside, 0),
                read_table(input_, indices.indices(), Node::Kind::lookup, 0), cast(outside, input_.type()));
}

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

const std::shared_ptr<Graph>& ProgramAccess::graph(const Value& value) {
  if (!value.graph_ && value.node_ >= 0) core::reject("a Value was moved from");
  return value.graph_;
}

DType Value::type() const {
  if (ProgramAccess::graph(*this)) return graph_->nodes()[node_].type;
  return literal_ == detail::Literal::truth ? DType::boolean : DType::f32;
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

Value Program::input(const Desc& desc, const Value& outside) {
  return core::reporting_bad_alloc([&] {
    Builder builder(ProgramAccess::writable_graph(*this));
    const Value other = builder.value(builder.node(outside, core::value_type_of(desc.type())));
    Value elements = input(desc);
    if (detail::DescAccess::steps(desc).empty()) return elements;
    const Node inside{
        .kind = Node::Kind::inside, .type = DType::boolean, .payload = graph_->inputs().size() - 1};
    return select(builder.value(inside), elements, other);
  });
}

Table Program::table(const Desc& desc) {
  if (!detail::DescAccess::steps(desc).empty())
    core::reject(
        "a table takes no pad or window: work them into its indices, and give `at` an outside value");
  return Table(input(detail::DescAccess::unplaced(desc)));
}

void Program::scatter_add(const Desc& desc, const detail::IndexList& indices, const Value& value) {
  add_scatter(*this, desc, indices.indices(), value, true);
}

void Program::scatter(const Desc& desc, const detail::IndexList& indices, const Value& value) {
  add_scatter(*this, desc, indices.indices(), value, false);
}

void Program::require(const Value& condition, std::string_view message) {
  core::reporting_bad_alloc([&] {
    Builder builder(ProgramAccess::writable_graph(*this));
    graph_->add_required({builder.node(condition, DType::boolean), std::string(message)});
  });
}

Value Program::index(int axis) {
  return core::reporting_bad_alloc([&] {
    Builder builder(ProgramAccess::writable_graph(*this));
    return builder.value(
        {.kind = Node::Kind::index, .type = DType::s64, .payload = core::payload_of({axis}, "index")});
  });
}

Value Program::uniform(const Value& seed) {
  return core::reporting_bad_alloc([&] {
    const std::optional<core::Literal> literal = ProgramAccess::literal(seed);
    const DType type = literal && !literal->is_floating() && !literal->is_truth() ? DType::s64 : seed.type();
    if (!core::is_integer(type)) core::reject("uniform takes an integer seed, not ", core::name_of(type));
    Builder builder(ProgramAccess::writable_graph(*this));
    const std::int32_t key =
        literal ? builder.append(literal->wrapped(DType::s64)) : builder.node(seed, DType::s64);
    const std::int32_t position =
        builder.append({.kind = Node::Kind::index, .type = DType::s64, .payload = core::every_axis});
    return builder.value({.kind = Node::Kind::random, .operands = {key, position, -1}});
  });
}

void Program::output(const Desc& desc, const Value& value) {
  core::reporting_bad_alloc([&] {
    check_writable(desc);
    Builder builder(ProgramAccess::writable_graph(*this));
    graph_->add_written({desc, node_to_store(builder, value, desc.type()), false});
  });
}

void Program::sum(const Desc& desc, const Value& value) {
  core::reporting_bad_alloc([&] {
    check_writable(desc);
    Builder builder(ProgramAccess::writable_graph(*this));
    graph_->add_written({desc, builder.node(value, type_of_sum(value, desc.type())), true});
  });
}

Value call(Op op, std::span<const Value> operands) {
  return core::reporting_bad_alloc([&] {
    core::check_arity(op, operands.size());
    return core::apply(core::operator_of(op), operands);
  });
}

Value cast(const Value& x, DType type) {
  return core::reporting_bad_alloc([&] {
    core::name_of(type);  // Refuses a value outside the enumeration.
    Builder builder({&x, 1});
    if (core::value_type_of(type) == type) return builder.value(builder.node(x, type));
    const std::optional<core::Literal> literal = ProgramAccess::literal(x);
    return builder.value(builder.cast(literal ? builder.append(literal->exact()) : builder.node(x), type));
  });
}

}  // namespace eltjit

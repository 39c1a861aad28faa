// What a Program and its Values share.
#pragma once

#include "core/constants.hpp"
#include "core/problem.hpp"

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace eltjit::core {

struct Required {
  std::int32_t condition;
  std::string message;

  bool operator==(const Required&) const = default;
};

// The value of a scatter, whose Desc is unplaced, is its last share.
struct Written {
  Desc desc;
  std::int32_t value;
  bool is_sum;

  bool operator==(const Written&) const = default;
};

}  // namespace eltjit::core

namespace eltjit::detail {

// Nodes in SSA form, and the tensors that they read and write. Every change checks the limits.
struct Graph {
 public:
  explicit Graph(int operation_limit = core::max_operations) : operation_limit_(operation_limit) {}

  // Equal nodes merge.
  std::int32_t append(const core::Node& node);
  std::int32_t add_input(const Desc& desc);
  void add_written(const core::Written& written);
  void add_required(core::Required required);
  // Appends the nodes of `other` that `roots` need, and renumbers `roots`.
  void import(const Graph& other, std::span<std::int32_t> roots);

  // Whether it is a cast that an operator makes by itself. The limit on operations does not count those.
  bool is_promotion(const core::Node& node) const;

  const std::vector<core::Node>& nodes() const { return nodes_; }
  const std::vector<Desc>& inputs() const { return inputs_; }
  const std::vector<core::Written>& written() const { return written_; }
  const std::vector<core::Required>& required() const { return required_; }
  std::uint64_t hash() const { return hash_; }

  // An expression of constants alone belongs to no program. It never changes, and is copied where it is used.
  bool is_constant_expression = false;

 private:
  std::int32_t& bucket_of(const core::Node& node);
  void check_room_for_tensor() const;

  std::vector<core::Node> nodes_;
  std::vector<Desc> inputs_;
  std::vector<core::Written> written_;
  std::vector<core::Required> required_;
  std::vector<std::int32_t> buckets_;
  std::uint64_t hash_ = 0;
  int operations_ = 0;
  int operation_limit_;
};

struct ProgramAccess {
  static const Graph& graph(const Program& program);
  static const std::shared_ptr<Graph>& writable_graph(Program& program);
  static Value value(std::shared_ptr<Graph> graph, std::int32_t node);
  // Null for a literal. Throws Error for a value that was moved from.
  static const std::shared_ptr<Graph>& graph(const Value& value);
  static std::int32_t node(const Value& value) { return value.node_; }
  static std::optional<core::Literal> literal(const Value& value) {
    return graph(value) ? std::nullopt : std::optional(core::Literal{value.literal_, value.bits_});
  }
};

}  // namespace eltjit::detail

namespace eltjit::core {

// Which nodes the roots depend on.
std::vector<bool> needed_nodes(std::span<const Node> nodes, std::span<const std::int32_t> roots);

// `node`, with each operand replaced by its entry in `numbers`.
Node renumbered(Node node, std::span<const std::int32_t> numbers);

// Renumbers `roots`.
void drop_unneeded(std::vector<Node>& nodes, std::span<std::int32_t> roots);

}  // namespace eltjit::core

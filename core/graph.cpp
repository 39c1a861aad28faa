#include "core/graph.hpp"

#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/hash.hpp"

#include <algorithm>

namespace eltjit::core {

std::vector<bool> needed_nodes(std::span<const Node> nodes, std::span<const std::int32_t> roots) {
  std::vector<bool> needed(nodes.size());
  for (const std::int32_t root : roots) needed[root] = true;
  for (std::size_t id = nodes.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const std::int32_t operand : nodes[id].operands) {
      if (operand >= 0) needed[operand] = true;
    }
  }
  return needed;
}

void drop_unneeded(std::vector<Node>& nodes, std::span<std::int32_t> roots) {
  const std::vector<bool> needed = needed_nodes(nodes, roots);
  std::vector<std::int32_t> numbers(nodes.size());
  std::int32_t kept = 0;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    if (!needed[id]) continue;
    nodes[kept] = renumbered(nodes[id], numbers);
    numbers[id] = kept++;
  }
  nodes.resize(kept);
  for (std::int32_t& root : roots) root = numbers[root];
}

std::vector<std::int32_t> indices_of(std::span<const Node> nodes, std::int32_t list) {
  std::vector<std::int32_t> indices;
  for (; list >= 0; list = nodes[list].operands[1]) indices.insert(indices.begin(), nodes[list].operands[0]);
  return indices;
}

std::vector<std::int32_t> shares_of(std::span<const Node> nodes, std::int32_t last) {
  std::vector<std::int32_t> shares;
  for (; last >= 0; last = nodes[last].operands[2]) shares.insert(shares.begin(), last);
  return shares;
}

Node renumbered(Node node, std::span<const std::int32_t> numbers) {
  for (std::int32_t& operand : node.operands) operand = operand < 0 ? operand : numbers[operand];
  return node;
}

}  // namespace eltjit::core

namespace eltjit::detail {
namespace {

using core::Node;

std::uint64_t hash_node(const Node& node) {
  const auto field = [](auto value, unsigned place) { return static_cast<std::uint64_t>(value) << place; };
  const auto [x, y, z] = node.operands;
  const std::uint64_t hash =
      core::mix(field(node.kind, 0) | field(node.op, 8) | field(node.type, 16) | field(z + 1, 32),
                field(x + 1, 0) | field(y + 1, 32));
  // A round moves high bits only part of the way down, and buckets go by the low ones.
  return core::mix(core::mix(hash, node.payload), 0);
}

}  // namespace

std::int32_t& Graph::bucket_of(const Node& node) {
  const std::size_t mask = buckets_.size() - 1;
  std::size_t bucket = hash_node(node) & mask;
  while (buckets_[bucket] >= 0 && nodes_[buckets_[bucket]] != node) bucket = (bucket + 1) & mask;
  return buckets_[bucket];
}

std::int32_t Graph::append(const Node& node) {
  if (2 * nodes_.size() >= buckets_.size()) {
    const std::size_t size = std::max<std::size_t>(16, 4 * buckets_.size());
    nodes_.reserve(size / 2);
    buckets_ = std::vector<std::int32_t>(size, -1);
    for (std::size_t id = 0; id < nodes_.size(); ++id) bucket_of(nodes_[id]) = static_cast<std::int32_t>(id);
  }
  std::int32_t& bucket = bucket_of(node);
  if (bucket >= 0) return bucket;
  const bool is_operation = node.operands[0] >= 0 && !is_promotion(node);
  if (is_operation && operations_ == operation_limit_) {
    core::fail(Error::Code::limit_exceeded, "a program has at most ", core::max_operations, " operations");
  }
  nodes_.push_back(node);
  operations_ += is_operation ? 1 : 0;
  hash_ = core::mix(hash_, hash_node(node));
  return bucket = static_cast<std::int32_t>(nodes_.size() - 1);
}

bool Graph::is_promotion(const Node& node) const {
  if (node.kind != Node::Kind::cast || node.cast_type() != node.type) return false;
  return node.type == DType::boolean || core::promoted(nodes_[node.operands[0]].type, node.type) == node.type;
}

void Graph::check_room_for_tensor() const {
  if (inputs_.size() + written_.size() == core::max_tensors) {
    core::fail(Error::Code::limit_exceeded, "a program has at most ", core::max_tensors, " tensors");
  }
}

std::int32_t Graph::add_input(const Desc& desc) {
  check_room_for_tensor();
  const std::int32_t id = append(
      {.kind = Node::Kind::input, .type = core::value_type_of(desc.type()), .payload = inputs_.size()});
  inputs_.reserve(2);  // A Desc is large, and most programs have two.
  inputs_.push_back(desc);
  hash_ = core::mix(hash_, DescAccess::hash(desc));
  return id;
}

void Graph::add_written(const core::Written& written) {
  check_room_for_tensor();
  written_.push_back(written);
  hash_ = core::mix(core::mix(hash_, DescAccess::hash(written.desc)),
                    2 * written.value + (written.is_sum ? 1 : 0));
}

void Graph::add_required(core::Required required) {
  if (required_.size() == core::max_operations)
    core::fail(Error::Code::limit_exceeded, "a program has at most ", core::max_operations, " requirements");
  const std::uint64_t hash = core::mix(std::hash<std::string>()(required.message), required.condition);
  required_.push_back(std::move(required));
  hash_ = core::mix(hash_, hash);
}

void Graph::import(const Graph& other, std::span<std::int32_t> roots) {
  const std::vector<bool> needed = core::needed_nodes(other.nodes_, roots);
  std::vector<std::int32_t> numbers(other.nodes_.size());
  for (std::size_t id = 0; id < numbers.size(); ++id) {
    if (needed[id]) numbers[id] = append(core::renumbered(other.nodes_[id], numbers));
  }
  for (std::int32_t& root : roots) root = numbers[root];
}

}  // namespace eltjit::detail

#include "core/draft.hpp"

#include "core/axes.hpp"
#include "core/placement.hpp"
#include "core/reductions.hpp"

#include <algorithm>
#include <limits>

namespace eltjit::core {

// It holds much that no result needs, so the limit on operations waits for the finished program.
Draft::Draft(const detail::Graph& forward)
    : graph_(std::make_shared<detail::Graph>(std::numeric_limits<int>::max())),
      builder_(graph_),
      forward_nodes_(static_cast<std::int32_t>(forward.nodes().size())) {
  for (const Node& node : forward.nodes()) graph_->append(node);
  for (const Desc& input : forward.inputs()) inputs_.push_back(graph_->add_input(input));
  for (const Written& written : forward.written()) inputs_.push_back(graph_->add_input(written.desc));
  space_ = place_tensors(*graph_, true);
}

std::int32_t Draft::learn(const Value& value) {
  const std::int32_t id = node(value);
  while (std::ssize(known_) <= id) {
    Node next = graph_->nodes()[known_.size()];
    next.axes = varying_axes(next, known_, space_);
    int depth = 0;
    for (const std::int32_t operand : next.operands)
      depth = std::max(depth, operand < 0 ? 0 : depths_[operand]);
    depths_.push_back(depth + (next.combines_points() ? 1 : 0));
    known_.push_back(next);
  }
  return id;
}

// Only what the derivatives made is taken apart. A forward difference, such as x - mean, must stay as it is.
Value Draft::sum(const Value& value, AxisSet over, int level) {
  constexpr int max_level = 5;
  const auto varies = [&](const Value& part) { return (axes(part) & over) != 0; };
  if (!varies(value)) return value * builder_.value(extent_of(over, space_));
  const Node made = known(value);
  Value whole = reduce(Reduction::sum, value, over);
  if (made.kind != Node::Kind::operation || node(value) < forward_nodes_ || level == max_level) return whole;

  const Value x = this->value(made.operands[0]);
  const Value y = this->value(made.operands[1]);
  if (made.op == Op::neg) return -sum(x, over, level + 1);
  if (made.op == Op::mul && !varies(x)) return x * sum(y, over, level + 1);
  if ((made.op == Op::mul || made.op == Op::div) && !varies(y))
    return call(made.op, {sum(x, over, level + 1), y});
  if (made.op != Op::add) return whole;
  // Two sums cost more than one, unless they save a sweep.
  const Value left = sum(x, over, level + 1);
  const Value apart = left + sum(y, over, level + 1);
  return depth(apart) < depth(whole) ? apart : whole;
}

}  // namespace eltjit::core

// What every part of the planner is given.
#pragma once

#include "jit/limits.hpp"
#include "jit/operators/narrowing.hpp"
#include "jit/operators/reducers.hpp"
#include "jit/plan/bounds.hpp"
#include "jit/plan/indexed.hpp"
#include "jit/target.hpp"

#include <memory>
#include <vector>

namespace eltjit::jit {

// The problem in the form that plans best, and what is known of it.
struct Rewritten {
  std::shared_ptr<const core::Problem> problem;  // Null if it serves as it was given.
  WorkingTypes types;
  // Values that get a pass of their own, so that later passes read them and do not work them out again.
  std::vector<std::int32_t> stored;
  int lead = 0;              // The largest argument.
  AxisSet fastest_axis = 0;  // The lead's.
  AxisSet blocked_axes = 0;
  // A short reduced axis that shares vectors with a kept one, as a group's channels do with the next group's.
  // It is reduced last, and results are spread over it again, so that sweeps can treat it as kept.
  AxisSet late_axis = 0;
};

Rewritten rewrite(const core::Problem& problem, const Space& space, std::span<const Tensor> arguments,
                  const Target& target, const Room& room);

struct Context {
  const core::Problem& problem;
  const Rewritten& facts;
  const Space& space;
  std::span<const Tensor> arguments;
  const Target& target;
  const Room& room;
  Budget& budget;
  const Part* part = nullptr;  // If the problem is one.
  Size workspace_start = 0;
  Bounds bounds{};

  const core::Node& node(std::int32_t index) const { return problem.nodes[index]; }
  std::int32_t node_count() const { return static_cast<std::int32_t>(problem.nodes.size()); }
  std::int32_t value_of(int output) const { return problem.tensors[output].value; }
  const Indexed* access_of(std::int32_t index) const {
    return node(index).kind == core::Node::Kind::access ? &part->access_of(node(index)) : nullptr;
  }
  bool scatters() const { return part != nullptr && part->scatters; }
  Reducer reducer(std::int32_t index) const { return {problem.nodes, index, facts.blocked_axes}; }
  std::int32_t owner(std::int32_t index) const { return owner_of_tuple(problem.nodes, index); }
  bool is_stored(std::int32_t index) const { return std::ranges::binary_search(facts.stored, index); }
  // A barrier belongs to one pass, and later ones read it from the workspace.
  bool is_barrier(std::int32_t index) const { return node(index).combines_points() || is_stored(index); }
  // Roughly the instructions of one node, for a vector.
  int cost_of(const core::Node& node) const;
  int lanes() const { return vector_bytes(target.isa) / 4; }
};

inline bool is_reduction(const core::Node& node) { return node.kind == core::Node::Kind::reduction; }

// The axes that a reduction or a scan sweeps.
inline AxisSet domain_of(const core::Node& node) { return node.axes | node.axis_set(); }

template <class Visit>
void for_each_operand(const core::Node& node, Visit visit) {
  for (const std::int32_t operand : node.operands) {
    if (operand >= 0) visit(operand);
  }
}

// Marks what the marked nodes need, and stops at those for which `is_given` holds.
template <class IsGiven>
void mark_operands(std::span<const core::Node> nodes, std::vector<bool>& is_needed, IsGiven is_given) {
  for (auto index = static_cast<std::int32_t>(nodes.size()); index-- > 0;) {
    if (is_needed[index] && !is_given(index))
      for_each_operand(nodes[index], [&](std::int32_t operand) { is_needed[operand] = true; });
  }
}

}  // namespace eltjit::jit

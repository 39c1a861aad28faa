// The problem, as the planner sees it.
#pragma once

#include "jit/plan/limits.hpp"
#include "jit/target.hpp"

#include <cstdint>
#include <memory>
#include <vector>

namespace eltjit::jit {

struct Dataflow {
  std::unique_ptr<core::Problem> rewritten;  // Null if the problem serves as it is.
  // The fastest axis of the largest tensor.
  AxisSet fastest_axis = 0;
  // A short reduced axis that shares vectors with a kept one, as a group's channels do with the next group's.
  // It is reduced last, and results are spread over it again, so that sweeps can treat it as kept.
  AxisSet late_axis = 0;
};

Dataflow make_dataflow(const core::Problem& problem, const Space& space, std::span<const Tensor> arguments,
                       const Target& target);

inline bool is_reduction(const core::Node& node) { return node.kind == core::Node::Kind::reduction; }

// The axes that a reduction sweeps.
inline AxisSet domain_of(const core::Node& reduction) { return reduction.axes | reduction.axis_set(); }

template <class Visit>
void for_each_operand(const core::Node& node, Visit visit) {
  for (const std::int32_t operand : node.operands) {
    if (operand >= 0) visit(operand);
  }
}

// Roughly the instructions of one node, for a vector.
int cost_of(const core::Node& node, std::span<const Tensor> arguments);

// What every part of the planner is given.
struct Context {
  const core::Problem& problem;
  const Target& target;
  const Space& space;
  std::span<const Tensor> arguments;
  const Dataflow& dataflow;
  Budget& budget;
  Assumptions assumptions;

  int lanes() const { return vector_bytes(target.isa) / 4; }
};

}  // namespace eltjit::jit

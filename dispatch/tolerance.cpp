// No fixed tolerance suits every program: tanh(x) - x magnifies an error, and floor(exp(x)) makes it a step.
// So the program is run again with each inexact result nudged, and the tolerance is how far the output moves.
#include "dispatch/tolerance.hpp"

#include "ref/scalar_operators.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <vector>

namespace eltjit::dispatch {
namespace {

using core::Node;
using Index = std::int32_t;

constexpr float relative_error = 1e-5F;  // Of an inexact operator, and of a sum.

class Builder {
 public:
  Builder(std::vector<Node>& nodes, float absolute_error)
      : nodes_(nodes),
        originals_(static_cast<Index>(nodes.size())),
        zero_(constant(0)),
        relative_error_(constant(relative_error)),
        absolute_error_(constant(absolute_error)),
        largest_(constant(std::numeric_limits<float>::max())) {
    // Nudges can cancel. Any two differ in direction in one of these trials, and agree in the first two.
    const auto inexact = static_cast<unsigned>(std::count_if(nodes.begin(), nodes.end(), is_inexact));
    if (inexact == 0) return;
    for (unsigned mask = 0; mask < inexact; mask = std::max(1U, 2 * mask)) {
      trials_.push_back(add_trial(mask, false));
      trials_.push_back(add_trial(mask, true));
    }
  }

  Index tolerance_of(Index value, bool is_summed) {
    Index total = is_summed ? add(Op::mul, add(Op::abs, value), relative_error_) : zero_;
    for (const std::vector<Index>& trial : trials_) {
      const Index moved = trial[value];
      if (moved == value) continue;
      const Index both_nan = add(Op::mul, add(Op::ne, value, value), add(Op::ne, moved, moved));
      const Index is_same = add(Op::add, add(Op::eq, moved, value), both_nan);
      total = add(Op::add, total, add(Op::select, is_same, zero_, add(Op::abs, add(Op::sub, moved, value))));
    }
    return total;
  }

 private:
  static bool is_inexact(const Node& node) {
    return node.kind == Node::Kind::operation && !ref::is_exact(node.op);
  }

  Index append(const Node& node) {
    nodes_.push_back(node);
    return static_cast<Index>(nodes_.size()) - 1;
  }
  Index constant(float value) { return append({.payload = std::bit_cast<std::uint32_t>(value)}); }
  Index add(Op op, Index x, Index y = -1, Index z = -1) {
    return append({Node::Kind::operation, op, {x, y, z}});
  }

  Index nudge(Index value, bool is_down) {
    const Index magnitude = add(Op::min, add(Op::abs, value), largest_);  // Infinity is to stay infinity.
    return add(is_down ? Op::sub : Op::add, value, add(Op::fma, magnitude, relative_error_, absolute_error_));
  }

  // Returns each original node's counterpart. The n-th inexact one goes the other way if n & mask.
  std::vector<Index> add_trial(unsigned mask, bool is_down) {
    std::vector<Index> moved(originals_);
    unsigned nudges = 0;
    for (Index i = 0; i < originals_; ++i) {
      Node node = nodes_[i];
      for (Index& operand : node.operands) operand = operand < 0 ? operand : moved[operand];
      moved[i] = node == nodes_[i] ? i : append(node);
      if (is_inexact(node)) moved[i] = nudge(moved[i], is_down != ((nudges++ & mask) != 0));
    }
    return moved;
  }

  std::vector<Node>& nodes_;
  Index originals_;
  Index zero_;
  Index relative_error_;
  Index absolute_error_;
  Index largest_;
  std::vector<std::vector<Index>> trials_;
};

}  // namespace

core::Problem tolerance_problem(const core::Problem& problem, float absolute_error) {
  core::Problem result = problem;
  Builder builder(result.nodes, absolute_error);
  for (core::Tensor& tensor : result.tensors) {
    if (!tensor.is_written()) continue;
    tensor.value = builder.tolerance_of(tensor.value, tensor.role == core::Role::sum);
    tensor.bytes *= core::size_of(DType::f32) / core::size_of(tensor.type);
    tensor.type = DType::f32;
  }
  return result;
}

}  // namespace eltjit::dispatch

// No fixed tolerance suits every program: tanh(x) - x magnifies an error, and floor(exp(x)) makes it a step.
// So the program is run again with each inexact result nudged, and the tolerance is how far the output moves.
#include "dispatch/tolerance.hpp"

#include "core/graph.hpp"
#include "ref/scalar_operators.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <vector>

namespace eltjit::dispatch {
namespace {

using core::Node;
using Index = std::int32_t;

constexpr float relative_error = 1e-5F;  // Of an inexact operator, and of a sum.
constexpr float rounding_error = 0x1p-22F;

enum class Doubt : std::uint8_t {
  none,
  inherited,  // It is exact, but an operand is in doubt.
  rounding,   // It also rounds, and so may round the other way.
  inexact,
};

std::vector<Doubt> doubts_of(const std::vector<Node>& nodes) {
  constexpr std::array rounding_ops{Op::add, Op::sub, Op::mul, Op::div, Op::fma};
  std::vector<Doubt> doubts(nodes.size());
  const auto is_in_doubt = [&](Index operand) { return operand >= 0 && doubts[operand] != Doubt::none; };
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].kind != Node::Kind::operation) continue;
    if (!ref::is_exact(nodes[i].op)) {
      doubts[i] = Doubt::inexact;
    } else if (std::ranges::any_of(nodes[i].operands, is_in_doubt)) {
      doubts[i] = std::ranges::count(rounding_ops, nodes[i].op) > 0 ? Doubt::rounding : Doubt::inherited;
    }
  }
  return doubts;
}

bool is_nudged(Doubt doubt) { return doubt >= Doubt::rounding; }

class Builder {
 public:
  Builder(std::vector<Node>& nodes, float absolute_error)
      : nodes_(nodes),
        doubts_(doubts_of(nodes)),
        zero_(constant(0)),
        relative_error_(constant(relative_error)),
        rounding_error_(constant(rounding_error)),
        absolute_error_(constant(absolute_error)),
        largest_(constant(std::numeric_limits<float>::max())) {
    // Nudges can cancel. Any two differ in direction in one of these trials, and agree in the first two.
    const auto nudges = static_cast<unsigned>(std::ranges::count_if(doubts_, is_nudged));
    for (unsigned mask = 0; mask < nudges; mask = std::max(1U, 2 * mask)) {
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
  Index append(const Node& node) {
    nodes_.push_back(node);
    return static_cast<Index>(nodes_.size()) - 1;
  }
  Index constant(float value) { return append({.payload = std::bit_cast<std::uint32_t>(value)}); }
  Index add(Op op, Index x, Index y = -1, Index z = -1) {
    return append({Node::Kind::operation, op, {x, y, z}});
  }

  Index nudge(Index value, Doubt doubt, bool is_down) {
    const Index magnitude = add(Op::min, add(Op::abs, value), largest_);  // Infinity is to stay infinity.
    const Index step = doubt == Doubt::inexact ? add(Op::fma, magnitude, relative_error_, absolute_error_)
                                               : add(Op::mul, magnitude, rounding_error_);
    return add(is_down ? Op::sub : Op::add, value, step);
  }

  // Returns each original node's counterpart. The n-th nudge goes the other way if n & mask.
  std::vector<Index> add_trial(unsigned mask, bool is_down) {
    std::vector<Index> moved(doubts_.size());
    unsigned nudges = 0;
    for (Index i = 0; i < std::ssize(doubts_); ++i) {
      const Node node = core::renumbered(nodes_[i], moved);
      moved[i] = node == nodes_[i] ? i : append(node);
      if (is_nudged(doubts_[i])) moved[i] = nudge(moved[i], doubts_[i], is_down != ((nudges++ & mask) != 0));
    }
    return moved;
  }

  std::vector<Node>& nodes_;
  std::vector<Doubt> doubts_;  // Of the original nodes.
  Index zero_;
  Index relative_error_;
  Index rounding_error_;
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

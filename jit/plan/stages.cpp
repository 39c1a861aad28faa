#include "jit/plan/stages.hpp"

#include "jit/plan/blocks.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace eltjit::jit {
namespace {

using core::Node;

// Each kind of reduction in a pass takes two of its tensors.
constexpr std::size_t max_kinds = 8;
constexpr std::size_t max_reductions = 64;

// The partial results of a reduction take at most so many bytes for each of its elements.
std::int64_t partial_bytes(const Context& context, const Node& reduction) {
  const bool is_spread = (reduction.axis_set() & context.dataflow.fastest_axis) != 0;
  return is_spread ? vector_bytes(context.target.isa) : core::size_of(reduction.type);
}

// The axes of the values that are most worth computing once, onto the stack; none if no value is. Hoisting
// cannot lift a value that varies along the innermost loop, as a channel's sigmoid does in nhwc.
AxisSet staged_axes(const Context& context, const Stage& stage) {
  const Dataflow& flow = context.dataflow;
  const auto is_candidate = [&](const Node& node) {
    return node.kind != Node::Kind::input && node.axes != 0 && node.axes != stage.domain;
  };
  if (std::ranges::none_of(context.problem.nodes, is_candidate)) return 0;
  std::vector<bool> is_needed(context.problem.nodes.size());
  for (const int tensor : stage.outputs) is_needed[context.problem.tensors[tensor].value] = true;
  std::array<int, 1U << max_rank> costs{};
  for (std::size_t index = context.problem.nodes.size(); index-- > 0;) {
    const Node& node = context.problem.nodes[index];
    if (!is_needed[index]) continue;
    costs[node.axes] += is_reduction(node) && flow.late_axis != 0 ? Tuning::min_stored_cost
                                                                  : cost_of(node, context.arguments);
    if (!is_reduction(node)) for_each_operand(node, [&](std::int32_t operand) { is_needed[operand] = true; });
  }
  AxisSet best = 0;
  int most = Tuning::min_stored_cost - 1;
  for (AxisSet own = 1; own < costs.size(); ++own) {
    const AxisSet axes = own | (flow.late_axis & stage.domain);
    if (costs[own] == 0 || context.space.points(stage.domain & ~axes).estimate() < Tuning::min_reuse)
      continue;
    int spared = 0;
    for (AxisSet part = axes; part != 0; part = (part - 1) & axes) spared += costs[part];
    if (spared > most) std::tie(most, best) = std::pair(spared, axes);
  }
  return best;
}

}  // namespace

Stages::Stages(Context& context) : context_(context), nodes_(context.problem.nodes) {
  for (std::size_t tensor = 0; tensor < context.problem.tensors.size(); ++tensor) {
    if (context.problem.tensors[tensor].is_written()) unwritten_ |= only(static_cast<int>(tensor));
  }
  if (std::ranges::none_of(nodes_, is_reduction)) return;
  for (const Node& node : nodes_) is_pending_.push_back(is_reduction(node));
}

std::optional<Stage> Stages::next() {
  context_.budget.spend(std::ssize(nodes_) / 8);
  if (!in_chunks_.empty()) {
    Stage stage = combining_stage();
    finish(stage, std::exchange(in_chunks_, {}));
    return stage;
  }
  const std::int32_t seed = choose_seed();
  std::optional<Stage> stage = seed >= 0 ? around(seed) : plain_stage();
  if (!stage) return stage;
  in_chunks_ = stage->carried;
  for (const std::int32_t node : in_chunks_) is_pending_[node] = false;
  finish(*stage, stage->local);
  return stage;
}

// Those that wait for a reduction.
std::vector<bool> Stages::blocked_nodes() const {
  std::vector<bool> is_blocked = is_pending_;
  for (std::size_t index = 0; index < is_blocked.size(); ++index) {
    for_each_operand(nodes_[index],
                     [&](std::int32_t it) { is_blocked[index] = is_blocked[index] || is_blocked[it]; });
  }
  return is_blocked;
}

// Of the reductions that can start, the one that most others wait for. Of equals, one along the fastest axis
// lets the others be carried.
std::int32_t Stages::choose_seed() const {
  if (std::ranges::count(is_pending_, true) == 0) return -1;
  const std::vector<bool> is_blocked = blocked_nodes();
  std::vector<int> heights(nodes_.size());
  for_each_member(unwritten_, [&](int tensor) {
    if (context_.arguments[tensor].axes == context_.space.axes)
      heights[context_.problem.tensors[tensor].value] = 1;
  });
  std::int32_t seed = -1;
  std::pair<int, bool> best{-1, false};
  for (auto index = static_cast<std::int32_t>(nodes_.size()); index-- > 0;) {
    const Node& node = nodes_[index];
    const int height = heights[index] + (is_reduction(node) ? 1 : 0);
    for_each_operand(node,
                     [&](std::int32_t operand) { heights[operand] = std::max(heights[operand], height); });
    const std::pair rank(height, (node.axis_set() & context_.dataflow.fastest_axis) != 0);
    if (is_pending_[index] && !is_blocked[node.operands[0]] && rank >= best)
      std::tie(seed, best) = std::pair(index, rank);
  }
  return seed;
}

// The seed is local, unless that leaves threads too few blocks, and chunks cost little or the blocks would
// not stay in the cache anyway.
Stage Stages::around(std::int32_t seed) {
  const Node& node = nodes_[seed];
  Stage local = admit(seed, node.axes & ~context_.dataflow.late_axis);
  local.chunks = count_chunks(local);
  // Rows of a known length need no flushes.
  context_.assumptions.fits(context_.space.points(local.domain & ~local.outer), Tuning::long_row_points);
  const Size points = context_.space.points(local.domain);
  const Size rows = context_.space.points(local.outer);
  if (!rows.is_constant() || context_.assumptions.fits(points, 2 * Tuning::chunk_points - 1)) return local;

  const std::int64_t blocks = points_in(foresee_blocks(context_, local).loops);
  if (points == 0 || blocks > Tuning::many_threads / 2) return local;
  // Chunks give each sweep a pass of its own, so the sweeps no longer share the cache.
  const std::int64_t cached = std::max(2 * Tuning::chunk_points, Tuning::points_in_l2 * blocks / 8);
  if (local.sweeps > 1 && points.is_constant() && points.constant() / blocks <= cached) return local;
  Stage chunked = admit(seed, node.axis_set());
  if (std::ranges::count(chunked.carried, seed) == 0) return local;
  chunked.chunks = count_chunks(chunked);
  return chunked.chunks >= 2 * blocks ? chunked : local;
}

Stage Stages::admit(std::int32_t seed, AxisSet outer) {
  Stage stage{outer, domain_of(nodes_[seed])};
  // With few blocks, threads would gain more from a further pass than the cache does from joining this one.
  const bool may_grow = context_.space.points(outer).estimate() >= Tuning::many_threads;
  std::vector<std::tuple<int, AxisSet, AxisSet, DType>> kinds;
  std::int64_t local_room = Tuning::row_scratch_bytes;
  std::int64_t carried_room = 2 * Tuning::row_scratch_bytes;
  const auto take = [&](std::int32_t index, int depth) {
    const Node& node = nodes_[index];
    const bool is_local = is_within(outer, node.axes);
    const std::tuple kind(depth, AxisSet{node.axes}, node.axis_set(), node.type);
    const bool is_new = std::ranges::count(kinds, kind) == 0;
    if ((!is_local && !is_within(outer, node.axis_set())) || (is_new && kinds.size() == max_kinds) ||
        (!may_grow && !is_within(domain_of(node), stage.domain)) ||
        stage.local.size() + stage.carried.size() == max_reductions) {
      return;
    }
    std::int64_t& room = is_local ? local_room : carried_room;
    const std::int64_t bytes = partial_bytes(context_, node);
    if (!context_.assumptions.fits(context_.space, node.axes & ~outer, room / bytes)) return;
    room -= bytes * context_.assumptions.most(context_.space.points(node.axes & ~outer));
    if (is_new) kinds.push_back(kind);
    if (is_within(domain_of(nodes_[seed]), domain_of(node))) stage.sweeps = std::max(stage.sweeps, depth + 1);
    stage.domain |= domain_of(node);
    (is_local ? stage.local : stage.carried).push_back(index);
  };
  take(seed, 0);
  std::vector<bool> is_blocked(nodes_.size());
  std::vector<int> depths(nodes_.size());
  for (std::int32_t index = 0; index < std::ssize(nodes_); ++index) {
    if (is_reduction(nodes_[index]) && !is_pending_[index]) continue;
    for_each_operand(nodes_[index], [&](std::int32_t operand) {
      is_blocked[index] = is_blocked[index] || is_blocked[operand];
      depths[index] = std::max(depths[index], depths[operand]);
    });
    if (!is_pending_[index] || is_blocked[index]) continue;
    if (index != seed) take(index, depths[index]);
    ++depths[index];
    is_blocked[index] = std::ranges::count(stage.local, index) == 0;
  }
  admit_outputs(stage, is_blocked, may_grow);
  for (const int tensor : stage.outputs) {
    if (context_.arguments[tensor].axes == stage.domain)
      stage.sweeps = std::max(stage.sweeps, depths[context_.problem.tensors[tensor].value] + 1);
  }
  return stage;
}

// An output that spans the space may replace an input. So all such are written together, and only once no
// later stage can read an input that spans it.
void Stages::admit_outputs(Stage& stage, const std::vector<bool>& is_blocked, bool may_grow) const {
  const AxisSet all = context_.space.axes;
  const auto fits = [&](int tensor) {
    const AxisSet axes = context_.arguments[tensor].axes;
    return !is_blocked[context_.problem.tensors[tensor].value] && is_within(stage.outer, axes) &&
           (may_grow || is_within(axes, stage.domain));
  };
  bool is_last = true;
  for_each_member(unwritten_, [&](int tensor) {
    if (context_.arguments[tensor].axes == all) is_last = is_last && fits(tensor);
  });
  for (std::int32_t index = 0; index < std::ssize(nodes_); ++index) {
    if (is_pending_[index] && nodes_[nodes_[index].operands[0]].axes == all)
      is_last =
          is_last && std::ranges::count(stage.local, index) + std::ranges::count(stage.carried, index) > 0;
  }
  for_each_member(unwritten_, [&](int tensor) {
    const AxisSet axes = context_.arguments[tensor].axes;
    if (axes == all ? !is_last : !fits(tensor)) return;
    stage.outputs.push_back(tensor);
    stage.domain |= axes;
  });
}

// It depends on the problem alone, so the bits do not depend on the threads.
std::int64_t Stages::count_chunks(const Stage& stage) {
  if (stage.carried.empty()) return 1;
  Assumptions& assumptions = context_.assumptions;
  std::int64_t bytes = 1;
  for (const std::int32_t node : stage.carried)
    bytes += assumptions.most(context_.space.points(nodes_[node].axes)) * core::size_of(nodes_[node].type);
  const Size points = context_.space.points(stage.domain);
  if (assumptions.fits(points, 2 * Tuning::chunk_points - 1)) return 1;
  // Few rows of run-time length are not worth clearing and combining many chunks.
  const Size rows = context_.space.points(stage.outer);
  if (!rows.is_constant() && assumptions.fits(rows * Tuning::many_threads, Tuning::short_row_points))
    return 1;
  const std::int64_t worthwhile =
      points.is_constant() ? points.constant() / Tuning::chunk_points : Tuning::many_threads / 4;
  // What does not divide evenly makes one more.
  const std::int64_t count = std::min({Tuning::many_threads, worthwhile, Tuning::chunk_bytes / bytes - 1});
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(count, 1))));
}

Stage Stages::combining_stage() const {
  Stage stage;
  const std::vector<bool> is_blocked = blocked_nodes();
  for (const std::int32_t node : in_chunks_) stage.domain |= nodes_[node].axes;
  for_each_member(unwritten_, [&](int tensor) {
    const AxisSet axes = context_.arguments[tensor].axes;
    const auto has_axes = [&](std::int32_t node) { return nodes_[node].axes == axes; };
    if (!is_blocked[context_.problem.tensors[tensor].value] && std::ranges::any_of(in_chunks_, has_axes))
      stage.outputs.push_back(tensor);
  });
  return stage;
}

// The outputs with one set of axes. Those that span the space come last.
std::optional<Stage> Stages::plain_stage() const {
  if (unwritten_ == 0) return std::nullopt;
  Stage stage{0, context_.space.axes};
  for_each_member(unwritten_, [&](int tensor) {
    stage.domain = std::min(stage.domain, context_.arguments[tensor].axes);
  });
  for_each_member(unwritten_, [&](int tensor) {
    if (context_.arguments[tensor].axes == stage.domain) stage.outputs.push_back(tensor);
  });
  stage.outer = staged_axes(context_, stage);
  return stage;
}

void Stages::finish(Stage& stage, std::span<const std::int32_t> completed) {
  for (const int tensor : stage.outputs) unwritten_ &= ~only(tensor);
  if (completed.empty()) return;
  for (const std::int32_t node : completed) is_pending_[node] = false;
  std::vector<bool> is_needed = is_pending_;
  for_each_member(unwritten_, [&](int tensor) { is_needed[context_.problem.tensors[tensor].value] = true; });
  for (std::size_t index = nodes_.size(); index-- > 0;) {
    if (is_needed[index] && (is_pending_[index] || !is_reduction(nodes_[index])))
      for_each_operand(nodes_[index], [&](std::int32_t operand) { is_needed[operand] = true; });
  }
  std::ranges::copy_if(completed, std::back_inserter(stage.saved),
                       [&](std::int32_t node) { return is_needed[node]; });
}

}  // namespace eltjit::jit

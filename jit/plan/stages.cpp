#include "jit/plan/stages.hpp"

#include "jit/plan/blocks.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace eltjit::jit {
namespace {

using core::Node;
using Nodes = std::vector<std::int32_t>;

bool has(const Nodes& list, std::int32_t node) { return std::ranges::count(list, node) > 0; }

// What is still to be done, between two stages.
struct Work {
  std::vector<bool> is_pending;  // For each node, whether it is a barrier that no stage has yet.
  TensorSet unwritten = 0;
  Nodes in_workspace{};
};

// Which nodes wait for a pending barrier, other than those that are `done`.
std::vector<bool> waiting_nodes(const Context& context, const Work& work, const Nodes& done = {}) {
  std::vector<bool> waits = work.is_pending;
  for (const std::int32_t node : done) waits[node] = false;
  for (std::int32_t index = 0; index < context.node_count(); ++index)
    for_each_operand(context.node(index), [&](std::int32_t it) { waits[index] = waits[index] || waits[it]; });
  return waits;
}

// Of the barriers that can start, the one that most others wait for. Of equals, a reduction along the fastest
// axis lets the others be carried.
std::optional<std::int32_t> choose_seed(const Context& context, const Work& work) {
  if (std::ranges::count(work.is_pending, true) == 0) return std::nullopt;
  const std::vector<bool> waits = waiting_nodes(context, work);
  std::vector<int> heights(waits.size());
  for_each_member(work.unwritten, [&](int tensor) {
    if (context.arguments[tensor].axes == context.space.axes) heights[context.value_of(tensor)] = 1;
  });
  std::tuple best(-1, false, 0);
  for (std::int32_t index = context.node_count(); index-- > 0;) {
    const Node& node = context.node(index);
    const int height = heights[index] + (work.is_pending[index] ? 1 : 0);
    bool can_start = work.is_pending[index];
    for_each_operand(node, [&](std::int32_t operand) {
      heights[operand] = std::max(heights[operand], height);
      can_start = can_start && !waits[operand];
    });
    const bool is_along_lanes = is_reduction(node) && (node.axis_set() & context.facts.fastest_axis) != 0;
    if (can_start) best = std::max(best, {height, is_along_lanes, -index});
  }
  return -std::get<2>(best);
}

// An output that spans the space may replace an input. So all such are written together, and only once no
// later stage can read an input that spans it.
void add_outputs(const Context& context, const Work& work, Stage& stage, bool may_grow) {
  const AxisSet all = context.space.axes;
  const std::vector<bool> waits = waiting_nodes(context, work, stage.local);
  const auto fits = [&](int tensor) {
    const AxisSet axes = context.arguments[tensor].axes;
    return !waits[context.value_of(tensor)] && is_within(stage.outer, axes) &&
           (may_grow || is_within(axes, stage.domain));
  };
  bool is_last = true;
  for_each_member(work.unwritten, [&](int tensor) {
    if (context.arguments[tensor].axes == all) is_last = is_last && fits(tensor);
  });
  for (std::int32_t index = 0; index < context.node_count(); ++index) {
    if (!work.is_pending[index] || has(stage.local, index) || has(stage.carried, index)) continue;
    const Node& node = context.node(index);
    is_last = is_last && context.node(node.combines_points() ? node.operands[0] : index).axes != all;
  }
  for_each_member(work.unwritten, [&](int tensor) {
    const AxisSet axes = context.arguments[tensor].axes;
    if (axes == all ? !is_last : !fits(tensor)) return;
    stage.outputs.push_back(tensor);
    stage.domain |= axes;
  });
}

// The most stack that the partial results of some reductions take, at one point of the outer axes.
std::int64_t partial_bytes(const Context& context, const Nodes& reductions, AxisSet outer) {
  std::int64_t bytes = 0;
  for (const std::int32_t index : reductions) {
    const Node& node = context.node(index);
    const Reducer reducer = context.reducer(index);
    const bool fills_vectors = (node.axis_set() & context.facts.fastest_axis) != 0;
    const int each = fills_vectors ? vector_bytes(context.target.isa) : core::size_of(reducer.type);
    if (context.owner(index) == index)
      bytes += capped_product(context.bounds.most_on_stack(context.space, node.axes & ~outer),
                              reducer.parts() * each);
  }
  return bytes;
}

bool has_room(const Context& context, const Stage& stage) {
  std::set<std::tuple<int, AxisSet, AxisSet, DType>> accumulators;
  std::size_t reductions = 0;
  for (const Nodes* list : {&stage.local, &stage.carried}) {
    for (const std::int32_t index : *list) {
      const Node& node = context.node(index);
      accumulators.emplace(stage.depths[index], node.axes, node.axis_set(), context.reducer(index).type);
      reductions += context.owner(index) == index ? 1 : 0;
    }
  }
  return reductions <= context.room.reductions && accumulators.size() <= context.room.accumulators &&
         partial_bytes(context, stage.local, stage.outer) <= context.room.row_bytes &&
         partial_bytes(context, stage.carried, stage.outer) <= context.room.carried_bytes;
}

// The chunks depend on the problem alone, so that the bits do not depend on the threads.
std::int64_t count_chunks(const Context& context, const Stage& stage) {
  std::int64_t bytes = 1;
  for (const std::int32_t node : stage.carried) {
    const Reducer reducer = context.reducer(node);
    const std::int64_t points = context.bounds.most_on_stack(context.space, context.node(node).axes);
    if (context.owner(node) == node)
      bytes += capped_product(points, reducer.parts() * core::size_of(reducer.type));
  }
  const Size points = context.space.points(stage.domain);
  const Size rows = context.space.points(stage.outer);
  if (stage.carried.empty() || (!rows.is_constant() && context.bounds.most(rows) <= Tuning::few_rows))
    return 1;
  // What does not divide evenly makes one more.
  const std::int64_t count =
      std::min({points.is_constant() ? Tuning::many_threads : Tuning::many_threads / 4,
                context.bounds.most(points) / Tuning::chunk_points, context.room.chunk_bytes / bytes - 1});
  return power_of_two_below(count);
}

// The seed, and each further reduction that can share these outer axes while there is room.
Stage reducing_stage(const Context& context, const Work& work, std::int32_t seed, AxisSet outer) {
  Stage stage{.outer = outer, .domain = domain_of(context.node(seed))};
  stage.depths.resize(context.node_count());
  stage.depths[seed] = 1;
  (is_within(outer, context.node(seed).axes) ? stage.local : stage.carried).push_back(seed);
  // With few blocks, threads would gain more from a further pass than the cache does from joining this one.
  const bool may_grow = context.space.points(outer).estimate() >= Tuning::many_threads;
  std::vector<bool> waits(context.node_count());
  for (std::int32_t index = 0; index < context.node_count(); ++index) {
    const Node& node = context.node(index);
    if (context.is_barrier(index) && !work.is_pending[index]) continue;
    for_each_operand(node, [&](std::int32_t operand) {
      waits[index] = waits[index] || waits[operand];
      stage.depths[index] =
          std::max(stage.depths[index], stage.depths[operand] + (is_reduction(node) ? 1 : 0));
    });
    if (!work.is_pending[index] || waits[index]) continue;
    const bool is_local = is_within(outer, node.axes);
    Nodes& list = is_local ? stage.local : stage.carried;
    const bool suits = is_reduction(node) && (is_local || is_within(outer, node.axis_set())) &&
                       (may_grow || is_within(domain_of(node), stage.domain));
    if (suits && index != seed && (context.owner(index) == index || has(list, context.owner(index)))) {
      list.push_back(index);
      if (context.owner(index) == index && !has_room(context, stage)) list.pop_back();
    }
    waits[index] = !has(stage.local, index);
    if (!has(list, index)) continue;
    stage.domain |= domain_of(node);
    stage.has_later_sweep |=
        stage.depths[index] > 1 && is_within(domain_of(context.node(seed)), domain_of(node));
  }
  add_outputs(context, work, stage, may_grow);
  for (const int tensor : stage.outputs)
    stage.has_later_sweep |=
        context.arguments[tensor].axes == stage.domain && stage.depths[context.value_of(tensor)] > 0;
  stage.block_points = choose_block_points(context, stage);
  stage.chunks = count_chunks(context, stage);
  return stage;
}

// The seed is local, unless that leaves threads too few blocks, and chunks cost little or the blocks would
// not stay in the cache anyway.
Stage stage_around(const Context& context, const Work& work, std::int32_t seed) {
  const Node& node = context.node(seed);
  Stage local = reducing_stage(context, work, seed, node.axes & ~context.facts.late_axis);
  const std::int64_t points = context.bounds.most(context.space.points(local.domain));
  const Size rows = context.space.points(local.outer);
  if (!rows.is_constant() || points < 2 * Tuning::chunk_points) return local;
  const std::int64_t blocks = std::max<std::int64_t>(rows.constant() / local.block_points, 1);
  // Chunks give each sweep a pass of its own, so the sweeps no longer share the cache.
  const std::int64_t cached = std::max(2 * Tuning::chunk_points, Tuning::points_in_l2 * blocks / 8);
  const bool is_local =
      blocks > Tuning::many_threads / 2 || (local.has_later_sweep && points / blocks <= cached);
  if (is_local != context.target.departures.takes_other_passes) return local;
  Stage chunked = reducing_stage(context, work, seed, node.axis_set());
  return has_room(context, chunked) && (is_local || chunked.chunks >= 2 * blocks) ? chunked : local;
}

Stage scanning_stage(const Context& context, const Work& work, std::int32_t scan) {
  const Node& node = context.node(scan);
  Stage stage{.outer = node.axes & ~node.axis_set(), .domain = node.axes, .local = {scan}};
  add_outputs(context, work, stage, false);
  stage.block_points = choose_block_points(context, stage);
  return stage;
}

Stage combining_stage(const Context& context, const Work& work, const Nodes& carried) {
  Stage stage{.combined = carried};
  const std::vector<bool> waits = waiting_nodes(context, work, carried);
  for (const std::int32_t node : carried) stage.domain |= context.node(node).axes;
  for_each_member(work.unwritten, [&](int tensor) {
    const auto has_axes = [&](std::int32_t node) {
      return context.node(node).axes == context.arguments[tensor].axes;
    };
    if (!waits[context.value_of(tensor)] && std::ranges::any_of(carried, has_axes))
      stage.outputs.push_back(tensor);
  });
  return stage;
}

// The axes of the values that are most worth computing once, onto the stack; none if no value is. Hoisting
// cannot lift a value that varies along the innermost loop, as a channel's sigmoid does in nhwc.
AxisSet staged_axes(const Context& context, const Stage& stage) {
  const auto is_candidate = [&](const Node& node) {
    return node.kind != Node::Kind::input && node.axes != 0 && node.axes != stage.domain;
  };
  if (std::ranges::none_of(context.problem.nodes, is_candidate)) return 0;
  std::vector<bool> is_needed(context.node_count());
  for (const int tensor : stage.outputs) is_needed[context.value_of(tensor)] = true;
  mark_operands(context.problem.nodes, is_needed,
                [&](std::int32_t node) { return context.is_barrier(node); });
  std::array<int, 1U << max_rank> costs{};
  for (std::int32_t index = 0; index < context.node_count(); ++index)
    costs[context.node(index).axes] += is_needed[index] ? context.cost_of(context.node(index)) : 0;
  AxisSet best = 0;
  int most = Tuning::min_stored_cost - 1;
  for (AxisSet own = 1; own < costs.size(); ++own) {
    const AxisSet axes = own | (context.facts.late_axis & stage.domain);
    if (costs[own] == 0 || context.space.points(stage.domain & ~axes).estimate() < Tuning::min_reuse)
      continue;
    int spared = 0;
    for (AxisSet part = axes; part != 0; part = (part - 1) & axes) spared += costs[part];
    if (spared > most) std::tie(most, best) = std::pair(spared, axes);
  }
  return best;
}

// The outputs with one set of axes. Those that span the space come last.
Stage plain_stage(const Context& context, const Work& work) {
  Stage stage{.domain = context.space.axes};
  for_each_member(work.unwritten,
                  [&](int it) { stage.domain = std::min(stage.domain, context.arguments[it].axes); });
  for_each_member(work.unwritten, [&](int tensor) {
    if (context.arguments[tensor].axes == stage.domain) stage.outputs.push_back(tensor);
  });
  stage.outer = context.scatters() ? 0 : staged_axes(context, stage);
  if (stage.outer != 0) stage.block_points = choose_block_points(context, stage);
  return stage;
}

Stage next_stage(const Context& context, const Work& work) {
  const std::optional<std::int32_t> seed = choose_seed(context, work);
  if (!seed) return plain_stage(context, work);
  if (context.is_stored(*seed)) return {.domain = context.node(*seed).axes, .saved = {*seed}};
  return is_reduction(context.node(*seed)) ? stage_around(context, work, context.owner(*seed))
                                           : scanning_stage(context, work, *seed);
}

// Takes a stage's part out of the work, and tells it what the rest needs in the workspace.
void hand_over(const Context& context, Work& work, Stage& stage) {
  for (const int tensor : stage.outputs) work.unwritten &= ~only(tensor);
  for (const Nodes* list : {&stage.local, &stage.combined})
    stage.saved.insert(stage.saved.end(), list->begin(), list->end());
  if (stage.saved.empty()) return;
  for (const std::int32_t node : stage.saved) work.is_pending[node] = false;
  std::vector<bool> is_needed = work.is_pending;
  for (const std::int32_t node : stage.carried) is_needed[node] = false;
  for_each_member(work.unwritten, [&](int tensor) { is_needed[context.value_of(tensor)] = true; });
  mark_operands(context.problem.nodes, is_needed, [&](std::int32_t node) {
    return context.is_barrier(node) && (!work.is_pending[node] || has(stage.carried, node));
  });
  const auto is_unneeded = [&](std::int32_t node) { return !is_needed[node]; };
  std::erase_if(stage.saved, is_unneeded);
  std::ranges::copy_if(work.in_workspace, std::back_inserter(stage.freed), is_unneeded);
  std::erase_if(work.in_workspace, is_unneeded);
  work.in_workspace.insert(work.in_workspace.end(), stage.saved.begin(), stage.saved.end());
}

}  // namespace

std::vector<Stage> choose_stages(const Context& context) {
  Work work{std::vector<bool>(context.node_count())};
  for (std::int32_t node = 0; node < context.node_count(); ++node)
    work.is_pending[node] = context.is_barrier(node);
  for (int tensor = 0; tensor < std::ssize(context.arguments); ++tensor)
    work.unwritten |= context.problem.tensors[tensor].is_written() ? only(tensor) : 0;
  std::vector<Stage> stages;
  while (work.unwritten != 0) {
    context.budget.spend(context.node_count() / 32);
    const bool combines = !stages.empty() && !stages.back().carried.empty();
    stages.push_back(combines ? combining_stage(context, work, stages.back().carried)
                              : next_stage(context, work));
    hand_over(context, work, stages.back());
  }
  return stages;
}

}  // namespace eltjit::jit

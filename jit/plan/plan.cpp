#include "jit/plan/plan.hpp"

#include "jit/plan/parts.hpp"
#include "jit/plan/schedule.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// Takes the first rows of run-time length to have at most `row_points`, so that they fit the stack and need
// no flushes. Rows along the lanes count first. Short ones may also be too few to be worth chunks.
Bounds bounds_on_rows(const Context& context, std::int64_t row_points) {
  const bool is_short = row_points == Tuning::short_row_points;
  Bounds bounds;
  for (const bool along_lanes : {true, false}) {
    for (const core::Node& node : context.problem.nodes) {
      if (!node.combines_points() || ((node.axis_set() & context.facts.fastest_axis) != 0) != along_lanes)
        continue;
      const Size row = context.space.points(node.axis_set());
      const std::int64_t columns = Bounds{}.most(context.space.points(node.axes & ~node.axis_set()));
      if (bounds.guards.empty()) {
        const bool may_be_chunked = is_short && !along_lanes && columns > 0 && columns != unbounded;
        bounds.add(row, may_be_chunked ? std::min(row_points, (2 * Tuning::chunk_points - 1) / columns)
                                       : row_points);
      } else if (is_short && !along_lanes) {
        bounds.add(row, Tuning::few_rows);
      }
    }
  }
  return bounds;
}

bool keeps_rows(const Schedule& schedule) {
  return std::ranges::any_of(schedule.passes, [](const PassSchedule& pass) {
    return std::ranges::count(pass.phases.buffers, Buffer::Use::kept, &Buffer::use) > 0;
  });
}

// The most points with which the largest pass moves no more than `bytes`; none if no size comes at run time.
std::optional<Guard> guard_on_bytes(const Context& context, const Schedule& schedule, std::int64_t bytes) {
  const auto points_of = [&](const PassSchedule& pass) { return context.space.points(pass.stage.domain); };
  const auto largest = std::ranges::max_element(schedule.passes, {}, [&](const PassSchedule& pass) {
    return points_of(pass).is_constant() ? -1 : points_of(pass).estimate();
  });
  const Size points = points_of(*largest);
  if (points.is_constant()) return std::nullopt;
  const double each = std::max(largest->bytes / static_cast<double>(points.estimate()), 1.0);
  return Guard{points, static_cast<std::int64_t>(static_cast<double>(bytes) / each)};
}

const Schedule& add_variant(Plan& plan, Context context, Bounds bounds, Distance distance) {
  context.bounds = std::move(bounds);
  const auto schedule = std::make_shared<const Schedule>(choose_schedule(context, distance));
  Variant& variant =
      plan.variants.emplace_back(Variant{context.bounds.guards, schedule, {}, schedule->workspace_bytes});
  for (const PassSchedule& pass : schedule->passes) variant.passes.push_back(build_pass(context, pass));
  return *schedule;
}

// With run-time extents there are variants for short rows, long rows and any rows. Where no row has a
// run-time length, there are variants for the caches and for the memory instead.
void add_variants(Plan& plan, const Context& context) {
  const Target& target = context.target;
  const Schedule& first =
      add_variant(plan, context, bounds_on_rows(context, Tuning::short_row_points), Distance::l2);
  if (!plan.variants[0].guards.empty()) {
    if (keeps_rows(first))
      add_variant(plan, context, bounds_on_rows(context, Tuning::long_row_points), Distance::l2);
    add_variant(plan, context, {}, Distance::last_cache);
  } else if (const std::optional<Guard> in_cache =
                 guard_on_bytes(context, first, target.last_cache_share())) {
    if (target.tuning.in_last_cache.streams > 1) {
      plan.variants[0].guards = {*guard_on_bytes(context, first, target.l2_bytes)};
      add_variant(plan, context, {}, Distance::last_cache);
    }
    plan.variants.back().guards = {*in_cache};
    add_variant(plan, context, {}, Distance::memory);
  }
}

// Calls `use` with the context of a problem, or of a part.
template <class Use>
void with_context(Plan& plan, const core::Problem& problem, const Space& space,
                  std::span<const Tensor> arguments, const Target& target, const Room& room, Budget& budget,
                  Use use) {
  const Rewritten facts = rewrite(problem, space, arguments, target, room);
  plan.rewritten.push_back(facts.problem);
  use(Context{facts.problem ? *facts.problem : problem, facts, space, arguments, target, room, budget});
}

// One part gets the variants of any problem. Several share one, which suits any extents.
void plan_parts(Plan& plan, const Target& target, const Room& room, Budget& budget) {
  const auto& [parts, temporary_bytes] = *plan.parts;
  const auto is_derived = [](const Part& it) {
    return std::ranges::any_of(it.problem.dims, core::DerivedExtent::is);
  };
  const bool has_variants = parts.size() == 1 && !is_derived(parts[0]) && !parts[0].scatters;
  const auto all = std::make_shared<Schedule>(Schedule{{}, temporary_bytes});
  std::vector<Pass> passes;
  for (const Part& part : parts) {
    with_context(plan, part.problem, part.space, part.tensors, target, room, budget, [&](Context context) {
      context.part = &part;
      context.workspace_start = plan.parts->temporary_bytes;
      if (has_variants) return add_variants(plan, context);
      Schedule own = choose_schedule(context, Distance::l2);
      all->workspace_bytes = greatest(all->workspace_bytes, own.workspace_bytes);
      for (PassSchedule& pass : own.passes)
        passes.push_back(build_pass(context, all->passes.emplace_back(std::move(pass))));
    });
  }
  if (!has_variants) plan.variants.push_back({{}, all, std::move(passes), all->workspace_bytes});
}

}  // namespace

Plan make_plan(const core::Problem& problem, const Target& target, const Room& room, Budget& budget) {
  Plan plan{problem.slots != 0 ? std::make_shared<Unknowns>() : nullptr};
  Unknowns* unknowns = plan.unknowns.get();
  if (problem.has_tables() ||
      std::ranges::count(problem.nodes, core::Node::Kind::number, &core::Node::kind) > 0) {
    plan.parts = std::make_shared<Parts>(split_into_parts(problem, unknowns, room));
    plan_parts(plan, target, room, budget);
  } else {
    const Space space = space_of(problem, unknowns);  // First, since unknowns are numbered as they are met.
    with_context(plan, problem, space, argument_tensors(problem, unknowns), target, room, budget,
                 [&](const Context& context) { add_variants(plan, context); });
  }
  return plan;
}

}  // namespace eltjit::jit

#include "jit/plan/plan.hpp"

#include "jit/plan/pass.hpp"
#include "jit/plan/threads.hpp"
#include "jit/plan/traffic.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// A variant whose passes do not yet know how far away their tensors are.
struct Draft {
  Variant variant;
  std::vector<Size> points;  // Of each pass.
  bool keeps_rows = false;   // It would gain from a guard on longer rows too.
};

Draft make_draft(Context& context) {
  Draft draft;
  Workspace workspace;
  Stages stages(context);
  while (const std::optional<Stage> stage = stages.next()) {
    const Pass& pass = draft.variant.passes.emplace_back(make_pass(context, *stage, workspace));
    draft.points.push_back(context.space.points(stage->domain));
    draft.keeps_rows |= std::ranges::any_of(pass.tensors, [&](const Tensor& tensor) {
      return tensor.kind == Tensor::Kind::scratch && tensor.axes == stage->domain;
    });
  }
  draft.variant.workspace_bytes = workspace.finish(draft.variant.passes);
  draft.variant.guards = context.assumptions.guards();
  return draft;
}

// `distance` is that of the passes whose size comes at run time.
Variant complete(Draft draft, Distance distance, const Space& space, const Target& target) {
  for (std::size_t index = 0; index < draft.points.size(); ++index) {
    Pass& pass = draft.variant.passes[index];
    const double bytes = bytes_of(pass, space);
    plan_traffic(pass, space, draft.points[index].is_constant() ? distance_of(bytes, target) : distance,
                 target);
    plan_threads(pass, draft.points[index], bytes, target);
  }
  return std::move(draft.variant);
}

// The most points with which the largest pass stays nearer than `bytes`.
Guard guard_on_bytes(const Draft& draft, std::int64_t bytes, const Space& space) {
  const auto largest = std::ranges::max_element(draft.points, {}, &Size::estimate);
  const double each = bytes_of(draft.variant.passes[largest - draft.points.begin()], space) /
                      static_cast<double>(largest->estimate());
  return {*largest, static_cast<std::int64_t>(static_cast<double>(bytes) / std::max(each, 1.0))};
}

bool has_run_time_size(const Draft& draft) { return !std::ranges::all_of(draft.points, &Size::is_constant); }

}  // namespace

// With run-time extents there are variants for short rows, long rows and any rows, as far as these differ.
// Where they do not, there are variants for the caches and for the memory instead.
Plan make_plan(const core::Problem& problem, const Target& target, Budget& budget) {
  Plan plan{problem.slots != 0 ? std::make_shared<Unknowns>() : nullptr, {}};
  const Space space = space_of(problem, plan.unknowns.get());
  const std::vector<Tensor> arguments = argument_tensors(problem, plan.unknowns.get());
  const Dataflow dataflow = make_dataflow(problem, space, arguments, target);
  const auto draft_for = [&](std::int64_t row_points) {
    Context context{dataflow.rewritten ? *dataflow.rewritten : problem,
                    target,
                    space,
                    arguments,
                    dataflow,
                    budget,
                    Assumptions(row_points)};
    return make_draft(context);
  };
  const auto add = [&](Draft draft, Distance distance) {
    plan.variants.push_back(complete(std::move(draft), distance, space, target));
  };

  Draft draft = draft_for(Tuning::short_row_points);
  if (!draft.variant.guards.empty()) {
    const bool keeps_rows = draft.keeps_rows;
    add(std::move(draft), Distance::l2);
    if (keeps_rows) add(draft_for(Tuning::long_row_points), Distance::l2);
    add(draft_for(0), Distance::last_cache);
  } else if (has_run_time_size(draft)) {
    Draft near = draft;
    const bool walks_last_cache = target.tuning.in_last_cache.streams > 1;
    near.variant.guards.push_back(
        guard_on_bytes(draft, walks_last_cache ? target.l2_bytes : target.last_cache_share(), space));
    add(std::move(near), Distance::l2);
    if (walks_last_cache) {
      Draft middle = draft;
      middle.variant.guards.push_back(guard_on_bytes(draft, target.last_cache_share(), space));
      add(std::move(middle), Distance::last_cache);
    }
    add(std::move(draft), Distance::memory);
  } else {
    add(std::move(draft), Distance::l2);
  }
  return plan;
}

}  // namespace eltjit::jit

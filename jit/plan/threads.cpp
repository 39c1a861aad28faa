#include "jit/plan/threads.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

bool is_constant(const Loop& loop) { return loop.extent.is_constant(); }

// Shares loops from the outermost inward, until they make enough pieces. A task's part of the memory is then
// in one piece, and the tasks are even however short each loop is.
class Sharing {
 public:
  explicit Sharing(std::int64_t wanted) : wanted_(wanted) {}

  // These return the pieces into which the loops divide.
  Size share(Region& region, std::int64_t around) const {
    Size pieces = 1;
    for (const Loop& loop : region.loops) {
      if (around >= wanted_) return pieces;
      ++region.shared_loops;
      pieces *= loop.extent;
      if (is_constant(loop)) around = capped_product(around, loop.length());
    }
    if (around >= wanted_ || region.reduces) return pieces;
    region.shares_steps = true;
    Size most = 1;
    for (Step& step : region.steps) {
      const Size own = step.nest() != nullptr ? share(*step.nest(), around) : share(*step.region(), around);
      if (own.estimate() > most.estimate()) most = own;
    }
    return pieces * most;
  }

 private:
  Size share(Nest& nest, std::int64_t around) const {
    Size pieces = 1;
    for (int depth = 0; depth < std::ssize(nest.loops) && around < wanted_ && !nest.is_for_every_task;
         ++depth) {
      const std::span inside = std::span(nest.loops).subspan(depth);
      // Below a run-time extent, a few points are not worth the arithmetic of dividing them.
      if (!pieces.is_constant() && std::ranges::all_of(inside, is_constant) &&
          points_in(inside) < Tuning::chunk_points)
        break;
      const Loop& loop = inside[0];
      if (loop.scan_rank > 0) break;
      if (loop.trips() == 1) continue;
      nest.shared_loops = depth + 1;
      pieces *= is_constant(loop) ? std::max<std::int64_t>(loop.length() / loop.step, 1)
                                  : ceil_div(loop.extent, loop.step);
      if (is_constant(loop)) around = capped_product(around, loop.length() / loop.step);
    }
    return pieces;
  }

  std::int64_t wanted_;
};

}  // namespace

double tasks_worth(const Context& context, const PassSchedule& pass) {
  double instructions = 0;
  for (const Phase& phase : pass.phases.in_order) {
    const Body& body = phase.narrow_body ? *phase.narrow_body : *phase.body;
    instructions +=
        static_cast<double>(context.space.points(phase.axes).estimate()) / body.code.lanes() * body.cost;
  }
  const Tuning& tuning = context.target.tuning;
  const double arithmetic = Tuning::arithmetic_weight * instructions / tuning.instructions_per_cycle;
  return std::max(arithmetic, pass.bytes / tuning.bytes_per_cycle) / tuning.task_cycles;
}

void share_loops(Pass& pass, Size points, double tasks) {
  if (points == 0 || (tasks < 2 && points.is_constant())) return;
  const auto threads = points.is_constant()
                           ? static_cast<std::int64_t>(std::min<double>(tasks, Tuning::many_threads))
                           : Tuning::many_threads;
  const Size pieces = Sharing(Tuning::pieces_per_task * threads).share(pass.root, 1);
  pass.is_shared = pieces != 1;
  pass.tasks = {points, tasks / static_cast<double>(points.estimate()), pieces};
}

}  // namespace eltjit::jit

// From a schedule to its loops: chunks, blocks inside those, and the nests of each phase inside those.
#include "jit/plan/accumulators.hpp"
#include "jit/plan/padding.hpp"
#include "jit/plan/schedule.hpp"
#include "jit/plan/threads.hpp"
#include "jit/plan/tiling.hpp"
#include "jit/plan/traffic.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// The boxes cover a scan's axis, or the ordered ones of a scatter, and no other. Their loops get ranks, which
// keep them in order.
void keep_in_order(std::vector<Box>& boxes, bool is_reversed) {
  if (is_reversed) std::ranges::reverse(boxes);
  for (Box& box : boxes) {
    auto rank = static_cast<int>(box.loops.size());
    for (Loop& loop : box.loops) {
      loop.scan_rank = rank--;
      if (!is_reversed) continue;
      box.start.add(loop.strides, loop.extent - 1);
      loop.strides = loop.strides * -1;
      loop.padded = 0;
    }
  }
}

class PassBuilder {
 public:
  PassBuilder(const Context& context, const PassSchedule& schedule)
      : context_(context),
        schedule_(schedule),
        pass_{.tensors = schedule.phases.tensors, .scratch_bytes = schedule.scratch_bytes} {}

  Pass run() {
    add_phases(pass_.root.steps, false, {}, schedule_.placements);
    std::int64_t first_chunk = 0;
    for (const ChunkSchedule& chunk : schedule_.chunks) {
      if (schedule_.stage.carried.empty()) {
        add_blocks(pass_.root.steps, chunk);
      } else {
        pass_.root.steps.emplace_back(carrying_region(chunk, first_chunk));
      }
      first_chunk += chunk.loop.length();
    }
    zero_padding(pass_, schedule_.stage.outputs, context_);
    add_traffic(pass_, schedule_, context_.target);
    share_loops(pass_, context_.space.points(schedule_.stage.domain), schedule_.tasks);
    return std::move(pass_);
  }

 private:
  Region carrying_region(const ChunkSchedule& chunk, std::int64_t first_chunk) {
    Region region{.loops = {chunk.loop}, .steps = {}, .reduces = true};
    add_blocks(region.steps, chunk);
    for (const Phase& ending : schedule_.phases.chunk_endings) {
      const int tensor = ending.wanted[0].port.tensor;
      const Size stride = pass_.tensors[tensor].pitch * pass_.tensors[tensor].layers;
      Box first;
      first.start.set(tensor, stride * first_chunk);
      region.loops[0].strides.set(tensor, stride);
      add_phase(region.steps, ending, first, schedule_.placements);
    }
    if (chunk.loop.extent == 1) region.loops.clear();
    add_flushes(region.steps, schedule_, schedule_.placements, false, context_);
    add_starts(region.steps, schedule_, schedule_.placements, false, context_);
    return region;
  }

  void add_blocks(std::vector<Step>& steps, const ChunkSchedule& chunk) {
    for (const BlockSchedule& blocks : chunk.blocks) {
      if (!schedule_.has_buffers_in_blocks()) {
        add_phases(steps, true, blocks.box, blocks.placements);
        continue;
      }
      Region region{.loops = blocks.loops, .steps = {}, .reduces = !schedule_.stage.local.empty()};
      for (std::size_t index = 0; index < blocks.placements.size(); ++index)
        pass_.tensors[schedule_.phases.buffers[index].tensor].digits =
            blocks.placements[index].layout.digits();
      add_phases(region.steps, true, blocks.box, blocks.placements);
      add_flushes(region.steps, schedule_, blocks.placements, true, context_);
      add_starts(region.steps, schedule_, blocks.placements, true, context_);
      steps.emplace_back(std::move(region));
    }
  }

  void add_phases(std::vector<Step>& steps, bool of_block, const Box& block,
                  std::span<const Placement> placements) {
    for (const Phase& phase : schedule_.phases.in_order) {
      if (schedule_.is_in_block(phase.axes) == of_block) add_phase(steps, phase, block, placements);
    }
  }

  void add_phase(std::vector<Step>& steps, const Phase& phase, const Box& block,
                 std::span<const Placement> placements) {
    for (Nest& nest : nests_of(context_, schedule_, pass_.tensors, phase, block, placements)) {
      nest.is_for_every_task = (phase.body->written & schedule_.phases.lasting) == 0;
      nest.is_in_memory =
          context_.bounds.typical(context_.space.points(phase.axes)) > Tuning::points_in_memory;
      choose_tile(nest, phase.narrow_body, context_.target);
      steps.emplace_back(std::move(nest));
    }
  }

  const Context& context_;
  const PassSchedule& schedule_;
  Pass pass_;
};

}  // namespace

std::vector<Nest> nests_of(const Context& context, const PassSchedule& pass, std::span<const Tensor> tensors,
                           const Phase& phase, const Box& block, std::span<const Placement> placements) {
  TensorSet used = phase.body->read | phase.body->written;
  // A sweep follows the other arguments of its size too, so that it can prefetch for another.
  for_each_member(phase.axes == pass.stage.domain ? pass.phases.lasting : 0, [&](int tensor) {
    if (tensors[tensor].is_argument() && is_within(phase.axes, tensors[tensor].axes)) used |= only(tensor);
  });
  const int lead = contains(used, pass.lead) ? pass.lead : lead_tensor(context.space, tensors, used);
  const AxisSet ordered = phase.body->scatters ? context.part->ordered : 0;
  std::vector<Box> boxes =
      cover_space(context.space, tensors, used, phase.axes & ~pass.stage.outer & ~ordered);
  if (phase.body->scans)
    keep_in_order(boxes, context.node(pass.stage.local[0]).reduction() == core::Reduction::sum_from);
  if (ordered != 0) {
    std::vector<Box> in_order = cover_space(context.space, tensors, used, ordered);  // No block cuts these.
    keep_in_order(in_order, false);
    if (in_order.empty()) boxes.clear();
    for (Box& box : boxes) box = product_of(in_order[0], box);
  }
  std::vector<Nest> nests;
  for (Box& box : boxes) {
    context.budget.spend(Budget::nest);
    const bool is_alone = block.loops.empty() && block.start.count() == 0 && block.borders_padding == 0;
    Nest& nest =
        nests.emplace_back(Nest{is_alone ? std::move(box) : product_of(block, box), phase.body, lead});
    // Other tensors' strides would only keep loops from merging.
    for (Loop& loop : nest.loops) {
      for_each_member(loop.strides.non_zero() & ~used, [&](int tensor) { loop.strides.set(tensor, 0); });
      loop.padded &= used;
    }
    simplify(nest.loops, lead);
    for (const Placement& placement : placements) {
      if (contains(phase.body->accumulated | phase.body->folded, placement.accumulator.tensor))
        nest.accumulators.push_back(placement.accumulator);
    }
  }
  return nests;
}

Pass build_pass(const Context& context, const PassSchedule& schedule) {
  return PassBuilder(context, schedule).run();
}

}  // namespace eltjit::jit

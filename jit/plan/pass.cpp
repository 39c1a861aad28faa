#include "jit/plan/pass.hpp"

#include "jit/plan/accumulators.hpp"
#include "jit/plan/blocks.hpp"
#include "jit/plan/layout.hpp"
#include "jit/plan/padding.hpp"
#include "jit/plan/phases.hpp"
#include "jit/plan/tiling.hpp"

#include <algorithm>
#include <numeric>

namespace eltjit::jit {
namespace {

using Use = Buffer::Use;

// Other tensors' strides would only keep loops from merging.
void keep_strides(Box& box, TensorSet tensors) {
  for (Loop& loop : box.loops) {
    for_each_member(loop.strides.non_zero() & ~tensors, [&](int tensor) { loop.strides.set(tensor, 0); });
    loop.padded &= tensors;
  }
}

// Carried reductions take much of the stack, and so do their chunks.
std::int64_t room_for_kept(const Context& context, const Stage& stage) {
  std::int64_t room = Tuning::kept_bytes;
  for (const std::int32_t index : stage.carried) {
    const core::Node& node = context.problem.nodes[index];
    room -= 2 * core::size_of(node.type) * context.assumptions.most(context.space.points(node.axes));
  }
  return std::max<std::int64_t>(room, 0);
}

Phases phases_of(Context& context, const Stage& stage, Workspace& workspace) {
  const std::int64_t block = stage.sweeps > 1 ? points_in(foresee_blocks(context, stage).box.loops) : 1;
  return make_phases(context, stage, workspace,
                     room_for_kept(context, stage) / std::max<std::int64_t>(block, 1));
}

class PassBuilder {
 public:
  PassBuilder(Context& context, const Stage& stage, Workspace& workspace)
      : context_(context),
        stage_(stage),
        workspace_(workspace),
        phases_(phases_of(context, stage, workspace)),
        tensors_(phases_.tensors),
        lead_(lead_tensor(context.space, tensors_, phases_.lasting)),
        states_(phases_.buffers.size()) {}

  Pass run() {
    Pass pass;
    Box nothing;
    lay_out_buffers(false, nothing);
    for (const Phase& phase : phases_.in_order) {
      if (!is_in_block(phase.axes)) add_phase(pass.root.steps, phase, nothing);
    }
    std::vector<Box> boxes = cover_space(context_.space, tensors_, phases_.lasting, stage_.outer);
    for (Box& box : boxes) simplify(box.loops, lead_);
    if (stage_.carried.empty()) {
      add_blocks(pass.root.steps, std::move(boxes));
    } else {
      add_chunks(pass.root.steps, std::move(boxes));
    }
    pass.scratch_bytes = place_buffers();
    pass.tensors = std::move(tensors_);
    zero_padding(pass, stage_.outputs, context_);
    return pass;
  }

 private:
  // How a buffer lies at present. One that holds a block lies anew for each shape of block.
  struct State {
    std::optional<Layout> layout;
    bool is_settled = false;  // Until then, the first sweep that writes it may arrange it for its vectors.
    Accumulator accumulator;
  };

  bool is_in_block(AxisSet axes) const { return is_within(stage_.outer, axes); }

  // Room was made for its partial results to fill a vector each.
  bool is_likely_spread(const Buffer& buffer) const {
    return (buffer.swept & ~tensors_[buffer.tensor].axes & context_.dataflow.fastest_axis) != 0;
  }

  template <class Visit>
  void for_each_buffer(Visit visit) {
    for (std::size_t index = 0; index < states_.size(); ++index)
      visit(phases_.buffers[index], states_[index]);
  }

  void lay_out_buffers(bool of_block, Box& block) {
    for_each_buffer([&](const Buffer& buffer, State& state) {
      const AxisSet axes = tensors_[buffer.tensor].axes;
      if (is_in_block(axes) != of_block) return;
      state = {Layout(context_, tensors_, lead_, axes & ~stage_.outer, true, block.loops),
               buffer.use == Use::staged,
               {buffer.tensor}};
      if (buffer.use != Use::accumulator) state.layout->align_rows();
      apply(buffer, state, block);
    });
  }

  void apply(const Buffer& buffer, const State& state, Box& block) {
    Tensor& tensor = tensors_[buffer.tensor];
    state.layout->apply(tensors_, buffer.tensor, block.loops);
    // A vector of partial results may start at the last element.
    const std::int64_t slack = buffer.use == Use::accumulator ? context_.lanes() : 0;
    const std::int64_t pitch = round_up(state.layout->elements().constant(), context_.lanes()) + slack;
    tensor.pitch = std::max(tensor.pitch.constant(), pitch);
  }

  std::int64_t place_buffers() {
    std::int64_t bytes = 0;
    for (const Buffer& buffer : phases_.buffers) {
      Tensor& tensor = tensors_[buffer.tensor];
      tensor.place = bytes;
      bytes += round_up(tensor.buffer_bytes().constant(), cache_line_bytes);
      if (buffer.use != Use::accumulator) continue;
      tensors_[buffer.whole].place = tensor.place;
      tensors_[buffer.whole].pitch = tensor.pitch;
    }
    return bytes;
  }

  void add_chunks(std::vector<Step>& steps, std::vector<Box> boxes) {
    std::int64_t done = 0;
    for (Chunks& chunks : cut_into_chunks(std::move(boxes), stage_.chunks, lead_)) {
      Region region{.loops = {}, .steps = {}, .reduces = true};
      add_blocks(region.steps, std::move(chunks.boxes));
      Box first;
      for (const Phase& ending : phases_.chunk_endings) {
        const int tensor = ending.wanted[0].port.tensor;
        first.start.set(tensor, tensors_[tensor].pitch * done);
        chunks.loop.strides.set(tensor, tensors_[tensor].pitch);
        add_phase(region.steps, ending, first);
      }
      tend_accumulators(region.steps, false);
      done += chunks.loop.length();
      if (chunks.loop.extent != 1) region.loops.push_back(chunks.loop);
      steps.emplace_back(std::move(region));
    }
    for (const std::int32_t node : stage_.carried) workspace_.set_chunks(node, static_cast<int>(done));
  }

  // The most outer points whose buffers fit the stack; `unbounded` if a block has no buffer.
  std::int64_t room_for_points() {
    std::int64_t bytes = 0;
    std::int64_t kept = 0;
    for (const Buffer& buffer : phases_.buffers) {
      const Tensor& tensor = tensors_[buffer.tensor];
      if (!is_in_block(tensor.axes)) continue;
      const std::int64_t each =
          is_likely_spread(buffer) ? vector_bytes(context_.target.isa) : core::size_of(tensor.type);
      const std::int64_t points =
          context_.assumptions.most(context_.space.points(tensor.axes & ~stage_.outer));
      (buffer.use == Use::kept ? kept : bytes) += tensor.layers * each * std::max<std::int64_t>(points, 1);
    }
    return std::min(bytes == 0 ? unbounded : Tuning::block_scratch_bytes / bytes,
                    kept == 0 ? unbounded : room_for_kept(context_, stage_) / kept);
  }

  void add_blocks(std::vector<Step>& steps, std::vector<Box> boxes) {
    const std::int64_t room = room_for_points();
    if (room == unbounded) {
      for (Box& box : boxes) add_phases(steps, box);
      return;
    }
    Appetite appetite = appetite_of(context_, stage_, tensors_, phases_.lasting);
    appetite.room = room;
    const auto has_outer_axes = [&](std::int32_t node) {
      return context_.problem.nodes[node].axes == stage_.outer;
    };
    // A few more rows then change nothing else in the plan.
    if (stage_.sweeps == 1 && stage_.carried.empty() && stage_.local.size() <= 2 &&
        std::ranges::all_of(stage_.local, has_outer_axes)) {
      appetite.streams = context_.target.tuning.in_memory.streams;
    }
    std::vector<Blocks> all;
    for (Box& box : boxes) cut_into_blocks(std::move(box), appetite, all);
    for (Blocks& blocks : all) {
      Region region{.loops = std::move(blocks.loops), .steps = {}, .reduces = !stage_.local.empty()};
      lay_out_buffers(true, blocks.box);
      spare_bytes_ = Tuning::row_scratch_bytes;
      add_phases(region.steps, blocks.box);
      tend_accumulators(region.steps, true);
      steps.emplace_back(std::move(region));
    }
  }

  void add_phases(std::vector<Step>& steps, Box& block) {
    for (const Phase& phase : phases_.in_order) {
      if (is_in_block(phase.axes)) add_phase(steps, phase, block);
    }
  }

  void tend_accumulators(std::vector<Step>& steps, bool of_block) {
    for_each_buffer([&](const Buffer& buffer, State& state) {
      if (buffer.use == Use::accumulator && is_in_block(tensors_[buffer.tensor].axes) == of_block)
        tend_accumulator(steps, buffer, state.layout->elements().constant(), context_);
    });
  }

  // The phase's nests, before their loops are arranged.
  std::vector<Nest> nests_of(const Phase& phase, const Box& block) {
    TensorSet tensors = phase.body->read | phase.body->written;
    // A sweep follows all the arguments, so that it can prefetch for another.
    if (phase.axes == stage_.domain)
      tensors |= phases_.lasting & (only(static_cast<int>(context_.arguments.size())) - 1);
    const int lead = contains(tensors, lead_) ? lead_ : lead_tensor(context_.space, tensors_, tensors);
    std::vector<Nest> nests;
    for (Box& box : cover_space(context_.space, tensors_, tensors, phase.axes & ~stage_.outer)) {
      context_.budget.spend(Budget::nest);
      const bool is_alone = block.loops.empty() && block.start.count() == 0 && block.borders_padding == 0;
      Nest& nest = nests.emplace_back(Nest{is_alone ? std::move(box) : product_of(block, box), phase.body});
      if (!is_alone) keep_strides(nest, tensors);
      simplify(nest.loops, nest.lead = lead);
      for_each_buffer([&](const Buffer& buffer, const State& state) {
        if (buffer.use == Use::accumulator && contains(tensors, buffer.tensor))
          nest.accumulators.push_back(state.accumulator);
      });
    }
    return nests;
  }

  void add_phase(std::vector<Step>& steps, const Phase& phase, Box& block) {
    std::vector<Nest> nests = nests_of(phase, block);
    TensorSet unsettled = 0;
    for_each_buffer([&](const Buffer& buffer, const State& state) {
      if (!state.is_settled) unsettled |= phase.body->written & only(buffer.tensor);
    });
    if (unsettled != 0 && !nests.empty()) {
      settle(std::move(nests[0]), unsettled, block);
      nests = nests_of(phase, block);
    }
    for (Nest& nest : nests) {
      nest.is_for_every_task = (phase.body->written & phases_.lasting) == 0;
      nest.is_in_memory =
          context_.assumptions.typical(context_.space.points(phase.axes)) > Tuning::points_in_memory;
      arrange(nest, phase.narrow_body, context_.target);
      steps.emplace_back(std::move(nest));
    }
  }

  // Lays buffers out for the vectors that a phase's largest nest would choose, were they not there.
  void settle(Nest sample, TensorSet buffers, Box& block) {
    choose_vector_loop(sample, buffers, context_.target);
    const std::int64_t lanes = vector_bytes(context_.target.isa) / sample.body->lane_bytes;
    for_each_buffer([&](const Buffer& buffer, State& state) {
      if (!contains(buffers, buffer.tensor)) return;
      const Loop* row = &sample.loops.back();
      const Tensor& tensor = tensors_[buffer.tensor];
      const std::int64_t bytes =
          state.layout->elements().constant() * tensor.layers * core::size_of(tensor.type);
      const bool has_room = is_likely_spread(buffer) || bytes * lanes <= spare_bytes_;
      const auto moves = [&](const Loop& loop) { return loop.strides[buffer.tensor] != 0; };
      if (!moves(*row) && !has_room) {
        const auto kept = std::find_if(sample.loops.rbegin(), sample.loops.rend(), moves);
        if (kept != sample.loops.rend()) row = &*kept;
      }
      const std::int64_t stride = row->strides[buffer.tensor].constant();
      const std::int64_t extent = context_.assumptions.most(*row);
      if (buffer.use == Use::kept) {
        if (stride > 1) state.layout->put_first(stride, extent, 0);
      } else if (stride == 0) {
        state.layout->spread(state.accumulator.spread = lanes);
      } else {
        if (sample.tiling == Tiling::folded && has_room && state.layout->is_whole(stride, extent)) {
          state.accumulator.spread = lanes / std::gcd(extent, lanes);
          state.accumulator.spacing = extent;
        }
        state.layout->put_first(stride, extent, state.accumulator.spread);
      }
      if (!is_likely_spread(buffer) && state.accumulator.spread > 1) spare_bytes_ -= bytes * lanes;
      state.is_settled = true;
      apply(buffer, state, block);
    });
  }

  Context& context_;
  const Stage& stage_;
  Workspace& workspace_;
  Phases phases_;
  std::vector<Tensor>& tensors_;
  int lead_;
  std::vector<State> states_;                             // Of each buffer.
  std::int64_t spare_bytes_ = Tuning::row_scratch_bytes;  // For any other to be spread too.
};

}  // namespace

Pass make_pass(Context& context, const Stage& stage, Workspace& workspace) {
  return PassBuilder(context, stage, workspace).run();
}

}  // namespace eltjit::jit

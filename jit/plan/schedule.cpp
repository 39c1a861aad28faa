#include "jit/plan/schedule.hpp"

#include "jit/plan/threads.hpp"
#include "jit/plan/tiling.hpp"
#include "jit/plan/traffic.hpp"

#include <algorithm>
#include <numeric>

namespace eltjit::jit {
namespace {

using Use = Buffer::Use;

// Its sweep runs along the lanes, so each of its elements needs a whole vector of partial results.
bool fills_vectors(const Context& context, const Buffer& buffer, const Tensor& tensor) {
  return (buffer.swept & ~tensor.axes & context.facts.fastest_axis) != 0;
}

BlockSize block_size_of(const Context& context, const PassSchedule& pass) {
  std::int64_t bytes = 0;
  std::int64_t kept = 0;
  for (const Buffer& buffer : pass.phases.buffers) {
    const Tensor& tensor = pass.phases.tensors[buffer.tensor];
    if (!pass.is_in_block(buffer)) continue;
    const std::int64_t each = fills_vectors(context, buffer, tensor) ? vector_bytes(context.target.isa)
                                                                     : core::size_of(tensor.type);
    (buffer.use == Use::kept ? kept : bytes) +=
        tensor.layers * each * context.bounds.most_on_stack(context.space, tensor.axes & ~pass.stage.outer);
  }
  const std::int64_t most = std::min(bytes == 0 ? unbounded : context.room.block_bytes / bytes,
                                     kept == 0 ? unbounded : room_for_kept(context, pass.stage) / kept);
  const AxisSet inner = pass.stage.domain & ~pass.stage.outer;
  return {pass.stage.block_points, most,
          (inner & context.facts.fastest_axis) != 0 &&
              context.space.points(inner).estimate() >= Tuning::narrow_run_points};
}

// Decides how the scratch buffers lie. A buffer starts in the lead's order, and is then rearranged for the
// vectors of the first sweep that writes it.
class Placer {
 public:
  Placer(const Context& context, PassSchedule& pass)
      : context_(context), pass_(pass), buffers_(pass.phases.buffers), tensors_(pass.phases.tensors) {
    Box nothing;
    pass.placements.resize(buffers_.size());
    lay_out(false, nothing);
  }

  BlockSchedule place(Blocks blocks) {
    lay_out(true, blocks.box);
    std::int64_t spare_bytes = context_.room.row_bytes;
    for (const Phase& phase : pass_.phases.in_order) {
      const TensorSet written = phase.body->written & movable_;
      if (written == 0) continue;
      std::vector<Nest> nests = nests_of(context_, pass_, tensors_, phase, blocks.box, pass_.placements);
      if (nests.empty()) continue;
      choose_vector_loop(nests[0], written, context_.target);
      for (std::size_t index = 0; index < buffers_.size(); ++index) {
        if (!contains(written, buffers_[index].tensor)) continue;
        spare_bytes -= fit_to_vectors(nests[0], buffers_[index], pass_.placements[index], spare_bytes);
        apply(index, blocks.box);
      }
      movable_ &= ~written;
    }
    return {std::move(blocks), pass_.placements};
  }

  // Returns the bytes of all buffers.
  std::int64_t assign_addresses() {
    std::int64_t bytes = 0;
    for (const Buffer& buffer : buffers_) {
      Tensor& tensor = tensors_[buffer.tensor];
      tensor.place = bytes;
      bytes += round_up(tensor.buffer_bytes().constant(), cache_line_bytes);
      if (buffer.use == Use::accumulator)
        tensors_[buffer.flat] = {tensor.kind,   tensor.type,  0,           {}, 0,
                                 tensor.layers, tensor.pitch, tensor.place};
    }
    return bytes;
  }

 private:
  void lay_out(bool of_block, Box& block) {
    for (std::size_t index = 0; index < buffers_.size(); ++index) {
      const Buffer& buffer = buffers_[index];
      if (pass_.is_in_block(buffer) != of_block) continue;
      const Tensor* lead = pass_.lead < std::ssize(tensors_) ? &tensors_[pass_.lead] : nullptr;
      Layout layout(context_, lead, tensors_[buffer.tensor].axes & ~pass_.stage.outer, true, block.loops,
                    pass_.lead);
      if (buffer.use != Use::accumulator) layout.align_rows();
      if (buffer.use != Use::staged) movable_ |= only(buffer.tensor);
      pass_.placements[index] = {std::move(layout), {buffer.tensor}};
      apply(index, block);
    }
  }

  void apply(std::size_t index, Box& block) {
    const Buffer& buffer = buffers_[index];
    const Layout& layout = pass_.placements[index].layout;
    Tensor& tensor = tensors_[buffer.tensor];
    tensor.digits = layout.digits();
    layout.set_strides(buffer.tensor, block.loops);
    // A vector of partial results may start at the last element.
    const std::int64_t slack = buffer.use == Use::accumulator ? context_.lanes() : 0;
    tensor.pitch =
        std::max(tensor.pitch.constant(), round_up(layout.elements().constant(), context_.lanes()) + slack);
  }

  // Returns how many of the spare bytes that takes.
  std::int64_t fit_to_vectors(const Nest& sweep, const Buffer& buffer, Placement& placement,
                              std::int64_t spare_bytes) const {
    auto& [layout, accumulator] = placement;
    const Tensor& tensor = tensors_[buffer.tensor];
    const std::int64_t lanes = sweep.body->code.lanes();
    const std::int64_t needed =
        fills_vectors(context_, buffer, tensor)
            ? 0
            : layout.elements().constant() * tensor.layers * core::size_of(tensor.type) * lanes;
    const auto moves = [&](const Loop& loop) { return loop.strides[buffer.tensor] != 0; };
    const auto moving = std::find_if(sweep.loops.rbegin(), sweep.loops.rend(), moves);
    const Loop& row = needed > spare_bytes && moving != sweep.loops.rend() ? *moving : sweep.loops.back();
    const std::int64_t stride = row.strides[buffer.tensor].constant();
    const std::int64_t extent = context_.bounds.most(row);
    if (buffer.use == Use::kept) {
      if (stride > 1) layout.put_first(stride, extent, 0);
    } else if (stride == 0) {
      layout.spread(accumulator.spread = lanes);
    } else {
      if (sweep.tiling == Tiling::folded && needed <= spare_bytes && layout.is_whole(stride, extent)) {
        accumulator.spread = lanes / std::gcd(extent, lanes);
        accumulator.spacing = extent;
      }
      layout.put_first(stride, extent, accumulator.spread);
    }
    return accumulator.spread > 1 ? needed : 0;
  }

  const Context& context_;
  PassSchedule& pass_;
  const std::vector<Buffer>& buffers_;
  std::vector<Tensor>& tensors_;
  TensorSet movable_ = 0;  // The buffers that no sweep has written yet.
};

void cut_outer_axes(const Context& context, PassSchedule& pass) {
  Placer placer(context, pass);
  std::vector<Box> boxes =
      cover_space(context.space, pass.phases.tensors, pass.phases.lasting, pass.stage.outer);
  for (Box& box : boxes) simplify(box.loops, pass.lead);
  const BlockSize size = block_size_of(context, pass);
  for (Chunks& chunks : cut_into_chunks(std::move(boxes), pass.stage.chunks, pass.lead)) {
    std::vector<Blocks> shapes;
    for (Box& box : chunks.boxes) cut_into_blocks(std::move(box), size, shapes);
    ChunkSchedule& chunk = pass.chunks.emplace_back(ChunkSchedule{chunks.loop, {}});
    for (Blocks& blocks : shapes) chunk.blocks.push_back(placer.place(std::move(blocks)));
  }
  pass.scratch_bytes = placer.assign_addresses();
}

}  // namespace

Schedule choose_schedule(const Context& context, Distance distance) {
  std::vector<Stage> stages = choose_stages(context);
  const Workspace workspace = lay_out_workspace(context, stages);
  Schedule schedule{{}, workspace.bytes};
  int chunks = 0;
  TensorSet read = 0;
  for (Stage& stage : stages) {
    Phases phases = choose_phases(context, stage, workspace, chunks);
    PassSchedule& pass = schedule.passes.emplace_back(PassSchedule{std::move(stage), std::move(phases)});
    pass.lead = lead_tensor(context.space, pass.phases.tensors, pass.phases.lasting);
    cut_outer_axes(context, pass);
    choose_traffic(context, pass, distance);
    pass.read_before = read & (only(static_cast<int>(context.arguments.size())) - 1);
    read |= pass.large;
    pass.tasks = tasks_worth(context, pass);
    chunks = 0;
    for (const ChunkSchedule& chunk : pass.chunks) chunks += static_cast<int>(chunk.loop.length());
  }
  return schedule;
}

}  // namespace eltjit::jit

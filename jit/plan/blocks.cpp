#include "jit/plan/blocks.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

std::int64_t power_of_two_above(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

std::int64_t power_of_two_below(std::int64_t value) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1))));
}

// The points of the inner loops that lie inside `loop` in memory.
std::int64_t points_inside(const Loop& loop, const Appetite& appetite) {
  std::int64_t points = 1;
  for (const Loop& inner : appetite.inner_loops) {
    if (reach_of(inner, appetite.lead) < reach_of(loop, appetite.lead))
      points = capped_product(points, inner.length());
  }
  return std::max<std::int64_t>(points, 1);
}

// Whether more indices of a loop leave threads enough blocks, and leave every tile and so every sum as it is.
bool can_stream_rows(const Loop& loop, std::int64_t held, const Appetite& appetite) {
  bool is_dense = false;
  for_each_member(loop.strides.non_zero(),
                  [&](int tensor) { is_dense = is_dense || loop.strides[tensor] == 1; });
  const std::int64_t inside = points_inside(loop, appetite);
  return !is_dense && held <= cache_line_bytes / 4 && inside >= Tuning::narrow_run_points &&
         capped_product(held, inside) >= Tuning::block_points / 2 &&
         loop.length() >= appetite.streams * Tuning::many_threads / 4;
}

// How many indices of a loop a block takes, beside the `held` points of the loops inside it: enough to hide
// the waits between phases, and to read the memory in runs.
std::int64_t share_of(const Loop& loop, std::int64_t held, const Appetite& appetite) {
  const std::int64_t swept = std::max<std::int64_t>(capped_product(held, appetite.inner_points), 1);
  const std::int64_t run = capped_product(held, points_inside(loop, appetite));
  std::int64_t for_runs = ceil_div(Tuning::narrow_run_points, run);
  if (!appetite.has_later_sweep || capped_product(for_runs, swept) > Tuning::points_in_l2)
    for_runs = ceil_div(appetite.has_later_sweep ? Tuning::block_points / 8 : Tuning::block_points, run);
  const std::int64_t for_streams = can_stream_rows(loop, held, appetite) ? appetite.streams : 1;
  const std::int64_t wanted =
      power_of_two_above(std::max({for_runs, for_streams, ceil_div(appetite.wanted_points, swept)}));
  const std::int64_t fitting = std::max<std::int64_t>(appetite.room / held, 1);
  if (loop.extent.is_constant() && loop.length() <= std::min(fitting, wanted + wanted / 2))
    return loop.length();
  return std::min(wanted, power_of_two_below(fitting));
}

// Blocks of the loops before `end`, which have all the `held` points of those from there on.
void cut(Box box, std::size_t end, std::int64_t held, const Appetite& appetite, std::vector<Blocks>& all) {
  std::int64_t taken = 1;
  for (; end > 0; --end, held *= taken) {
    taken = share_of(box.loops[end - 1], held, appetite);
    if (box.loops[end - 1].extent != taken) break;
  }
  const auto add = [&](Box block, std::size_t around) {
    const auto first = block.loops.begin();
    std::vector<Loop> loops(first, first + static_cast<std::ptrdiff_t>(around));
    block.loops.erase(first, first + static_cast<std::ptrdiff_t>(around));
    all.push_back({std::move(loops), std::move(block)});
  };
  if (end == 0 || taken == 1) return add(std::move(box), end);

  const Size trips = box.loops[end - 1].extent / taken;
  Box rest = cut_to_multiple(box, end - 1, taken);
  const Loop around = factor_out(box.loops[end - 1], trips, taken);
  box.loops.insert(box.loops.begin() + static_cast<std::ptrdiff_t>(end) - 1, around);
  add(std::move(box), end);
  const Loop& left = rest.loops[end - 1];
  if (!left.extent.is_constant()) {
    // Long rows go one by one, which takes the least code. Anything else may be what fills the vectors.
    const bool is_of_rows = points_inside(left, appetite) >= Tuning::narrow_run_points;
    add(std::move(rest), is_of_rows ? end : end - 1);
  } else if (left.extent != 0) {
    cut(std::move(rest), end, held, appetite, all);
  }
}

// Up to `count`: so few that each reads long runs, and that what is left over is no more than one of them.
std::int64_t chunks_of(const Loop& loop, std::int64_t count, int lead) {
  if (!loop.extent.is_constant()) return count;
  const std::int64_t length = loop.length();
  const std::int64_t runs =
      capped_product(length, std::min(reach_of(loop, lead), unbounded)) / (4 * Tuning::block_points);
  count = std::min({count, length, std::max<std::int64_t>(runs, 2)});
  return length % count <= length / count ? count : length / ceil_div(length, count);
}

}  // namespace

Appetite appetite_of(const Context& context, const Stage& stage, std::span<const Tensor> tensors,
                     TensorSet among) {
  Appetite appetite{lead_tensor(context.space, tensors, among)};
  const AxisSet inner = stage.domain & ~stage.outer;
  std::vector<Box> boxes = cover_space(context.space, tensors, among, inner);
  if (!boxes.empty()) appetite.inner_loops = std::move(boxes[0].loops);
  appetite.inner_points = context.assumptions.typical(context.space.points(inner));
  appetite.has_later_sweep = stage.sweeps > 1;
  if (stage.local.empty()) appetite.wanted_points = Tuning::staged_block_points;
  return appetite;
}

void cut_into_blocks(Box box, const Appetite& appetite, std::vector<Blocks>& all) {
  const std::size_t count = box.loops.size();
  cut(std::move(box), count, 1, appetite, all);
}

Blocks foresee_blocks(const Context& context, const Stage& stage) {
  const TensorSet all = only(static_cast<int>(context.arguments.size())) - 1;
  const TensorSet lead = only(lead_tensor(context.space, context.arguments, all));
  const Appetite appetite = appetite_of(context, stage, context.arguments, lead);
  std::vector<Box> boxes = cover_space(context.space, context.arguments, lead, stage.outer);
  if (boxes.empty()) return {};
  simplify(boxes[0].loops, appetite.lead);
  std::vector<Blocks> blocks;
  cut_into_blocks(std::move(boxes[0]), appetite, blocks);
  return std::move(blocks[0]);
}

std::vector<Chunks> cut_into_chunks(std::vector<Box> boxes, std::int64_t count, int lead) {
  if (count == 1 || boxes.empty() || boxes[0].loops.empty()) return {{{}, std::move(boxes)}};
  Box first = std::move(boxes[0]);
  boxes.erase(boxes.begin());
  // An inner loop must give many more than an outer one.
  auto loop = first.loops.begin();
  for (auto inner = loop + 1; inner != first.loops.end(); ++inner) {
    if (chunks_of(*inner, count, lead) >= 2 * chunks_of(*loop, count, lead)) loop = inner;
  }
  count = chunks_of(*loop, count, lead);
  // Whole tiles and blocks, where that is cheap.
  const std::int64_t length = loop->length() / count;
  const std::int64_t grain = length >= 4096 || (!loop->extent.is_constant() && loop->strides[lead] == 1) ? 64
                             : length >= 64                                                              ? 4
                                                                                                         : 1;
  const Size extent = loop->extent / (count * grain) * grain;
  Box rest = cut_to_multiple(first, loop - first.loops.begin(), count * grain);
  if (rest.loops[loop - first.loops.begin()].extent != 0) boxes.push_back(std::move(rest));
  std::vector<Chunks> all(1);
  all[0].loop = factor_out(*loop, count, extent);
  all[0].boxes.push_back(std::move(first));
  if (!boxes.empty()) all.push_back({{}, std::move(boxes)});
  return all;
}

}  // namespace eltjit::jit

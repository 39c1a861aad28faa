#include "jit/plan/blocks.hpp"

#include <algorithm>
#include <numeric>

namespace eltjit::jit {
namespace {

// How many of a loop's indices a block takes: a power of two, or else all.
std::int64_t share_of(const Loop& loop, std::int64_t least, std::int64_t most) {
  const std::int64_t wanted = power_of_two_below(2 * least - 1);
  const bool takes_all = loop.extent.is_constant() && loop.length() <= std::min(most, wanted + wanted / 2);
  return takes_all ? std::max<std::int64_t>(loop.length(), 1) : std::min(wanted, power_of_two_below(most));
}

// Blocks of the loops before `end`, which have all the `held` points of those from there on.
void cut(Box box, std::size_t end, std::int64_t held, const BlockSize& size, std::vector<Blocks>& all) {
  std::int64_t taken = 1;
  for (; end > 0; --end, held *= taken) {
    taken = share_of(box.loops[end - 1], ceil_div(size.wanted, held), size.most / held);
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
    add(std::move(rest), size.has_long_rows ? end : end - 1);
  } else if (left.extent != 0) {
    cut(std::move(rest), end, held, size, all);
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

// From the innermost outer loop outward, a block takes enough indices to hide the waits between its phases,
// and to read the lead in runs.
std::int64_t choose_block_points(const Context& context, const Stage& stage) {
  const int lead = context.facts.lead;
  const auto loops_of = [&](AxisSet axes) {
    std::vector<Box> boxes = cover_space(context.space, context.arguments, only(lead), axes);
    std::vector<Loop> loops = boxes.empty() ? std::vector<Loop>{} : std::move(boxes[0].loops);
    simplify(loops, lead);
    return loops;
  };
  const std::vector<Loop> outer = loops_of(stage.outer);
  const std::vector<Loop> inner = loops_of(stage.domain & ~stage.outer);
  const std::int64_t row = context.bounds.typical(context.space.points(stage.domain & ~stage.outer));
  std::int64_t bytes = 0;  // For each point.
  for (int tensor = 0; tensor < std::ssize(context.arguments); ++tensor) {
    const bool is_read = context.problem.tensors[tensor].role != core::Role::unread_input;
    if (is_read && context.arguments[tensor].axes == stage.domain)
      bytes += core::size_of(context.arguments[tensor].type);
  }
  const std::int64_t wanted = stage.has_later_sweep ? Tuning::block_bytes / std::max<std::int64_t>(bytes, 8)
                                                    : Tuning::lone_sweep_points;
  std::int64_t held = 1;
  for (auto loop = outer.rbegin(); loop != outer.rend(); ++loop) {
    std::int64_t inside = 1;  // The points of a row that lie between two of this loop's indices.
    std::int64_t pitch = 0;   // From one run of a row to its next.
    for (const Loop& it : inner) {
      const bool is_inside = reach_of(it, lead) < reach_of(*loop, lead);
      is_inside ? inside = capped_product(inside, it.length()) : pitch = reach_of(it, lead);
    }
    const std::int64_t run = std::max<std::int64_t>(capped_product(held, inside), 1);
    const std::int64_t swept = std::max<std::int64_t>(capped_product(held, row), 1);
    std::int64_t least = ceil_div(Tuning::narrow_run_points, run);
    // Runs that lie a power of two apart use so few sets of a cache that they take the room of longer ones.
    const std::int64_t crowding =
        pitch == 0 ? 1 : std::max<std::int64_t>(std::gcd(pitch, Tuning::page_points) / (least * run), 1);
    if (!stage.has_later_sweep || capped_product(least * crowding, swept) > Tuning::points_in_l2)
      least = ceil_div(stage.has_later_sweep ? Tuning::page_points : Tuning::block_points, run);
    // A lone sweep can then take several long rows in turn, and threads still have enough blocks.
    if (!stage.has_later_sweep && !stage.local.empty() && inside >= Tuning::narrow_run_points &&
        run >= Tuning::block_points / 2 &&
        loop->length() >= Tuning::most_streams * Tuning::many_threads / 4) {
      least = std::max(least, Tuning::most_streams);
    }
    const std::int64_t taken = share_of(*loop, std::max(least, ceil_div(wanted, swept)), unbounded);
    held *= taken;
    if (loop->extent != taken) break;
  }
  return scaled(held, context.target.departures.block_doublings);
}

void cut_into_blocks(Box box, const BlockSize& size, std::vector<Blocks>& all) {
  const std::size_t count = size.most == unbounded ? 0 : box.loops.size();
  cut(std::move(box), count, 1, size, all);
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

#include "jit/plan/tiling.hpp"

#include "jit/plan/shapes.hpp"

#include <algorithm>
#include <numeric>

namespace eltjit::jit {
namespace {

// Moves a loop inward, to stand just before position `end`.
void sink(std::vector<Loop>& loops, std::size_t loop, std::size_t end) {
  const auto moved = loops.begin() + static_cast<std::ptrdiff_t>(loop);
  std::rotate(moved, moved + 1, loops.begin() + static_cast<std::ptrdiff_t>(end));
}

// Folds the rows as the accumulator was laid out for, if it was and they are whole.
void fold_around_accumulator(Nest& nest) {
  const Accumulator& accumulator = nest.accumulator(std::countr_zero(nest.body->accumulated));
  const Loop& row = nest.loops.back();
  if (accumulator.spacing == 1 || row.extent != accumulator.spacing || (row.padded & nest.body->written) != 0)
    return;
  for (std::size_t index = nest.loops.size() - 1; index-- > 0;) {
    if (nest.loops[index].strides[accumulator.tensor] != 0) continue;
    sink(nest.loops, index, nest.loops.size() - 1);
    nest.tiling = Tiling::folded;
    nest.vector_loops = 2;
    return;
  }
}

// About `wanted`, and a divisor of the loop's extent if one is near: a remainder is more code.
std::int64_t near_divisor(const Loop& loop, std::int64_t wanted) {
  if (!loop.extent.is_constant()) return std::min(wanted, loop.limit + 1);
  if (loop.length() <= wanted + wanted / 2) return loop.length();
  for (std::int64_t step = wanted; step < 2 * wanted; ++step) {
    if (loop.length() % step == 0) return step;
  }
  return wanted;
}

// The CPU overlaps short bodies by itself. Waiting on a long one costs more than a few spills.
int interleave_of(const Nest& nest, const Target& target) {
  const Body& body = *nest.body;
  const int registers = vector_registers(target.isa);
  const int fitting =
      (body.cost > Tuning::short_body ? 2 * registers : registers - 2) / std::max(body.pressure, 1);
  // A window's products are one chain, and neighbouring chains share their loads.
  if (!body.taps.empty() && body.accumulated == 0 && nest.tiling == Tiling::rows && fitting >= 8)
    return Tuning::window_vectors;
  const bool is_one_long_chain =
      body.cost >= Tuning::long_chain && 4 * body.cost <= Tuning::tile_budget && fitting >= 8;
  if (is_one_long_chain && body.accumulated == 0 && nest.tiling == Tiling::rows) return 8;
  return std::clamp(std::min(fitting, Tuning::tile_budget / body.cost), 1, 4);
}

// Vectors a tile: enough to hide the loop's own instructions, or a long body's latency.
std::int64_t wanted_vectors(const Nest& nest, const Target& target) {
  const Body& body = *nest.body;
  std::int64_t packed = 1;
  for (const Result& result : body.results) {
    packed = std::max<std::int64_t>(packed, std::min(body.lane_bytes, 4) / core::size_of(result.port.type));
  }
  if (body.cost > Tuning::tile_budget / 2) return nest.interleave;
  if (!body.taps.empty() && body.accumulated == 0) return Tuning::window_vectors;
  if (body.cost > Tuning::short_body) return round_up(nest.interleave, packed);
  // Whole tiles are of no use to a short row of run-time length.
  if (!nest.loops.back().extent.is_constant()) return body.accumulated != 0 ? 8 : 4;
  // Each tile merges into the partial results once, so it has more to hide.
  if (body.parts > 1) return 24;
  if (body.accumulated != 0) return body.cost > Tuning::short_body / 2 ? 8 : 16;
  // Beyond L1 the loop's own instructions hide behind the memory, and less code is quicker to make.
  return points_in(nest.loops) > target.l1_bytes / body.lane_bytes ? 4 : 8;
}

bool has_constant_strides(const Loop& loop) {
  for (int tensor = 0; tensor < loop.strides.count(); ++tensor) {
    if (!loop.strides[tensor].is_constant()) return false;
  }
  return true;
}

// Merging a tuple costs as much as several points, so a tile gives each of its tuples several rows. Returns
// false if the nest has no such rows.
bool unroll_around_tuples(Nest& nest, std::int64_t wanted, int lanes) {
  const auto is_reduced = [&](const Loop& loop) {
    return (loop.strides.non_zero() & nest.body->accumulated) == 0;
  };
  const auto rows = std::find_if(nest.loops.rbegin() + 1, nest.loops.rend(), is_reduced);
  Loop& row = nest.loops.back();
  if (nest.body->parts == 1 || rows == nest.loops.rend() || row.padded != 0 ||
      !std::all_of(nest.loops.rbegin(), rows + 1, has_constant_strides) ||
      (is_reduced(row) && (rows == nest.loops.rbegin() + 1 || row.length() > Tuning::tuples_in_tile * lanes)))
    return false;
  row.step = std::min(row.length(), Tuning::tuples_in_tile * lanes);
  std::int64_t vectors = ceil_div(row.step, lanes);
  for (auto loop = nest.loops.rbegin() + 1; loop != rows && vectors < Tuning::tuples_in_tile; ++loop)
    vectors *= loop->step = near_divisor(*loop, Tuning::tuples_in_tile / vectors);
  rows->step = near_divisor(*rows, std::max<std::int64_t>(wanted / vectors, 1));
  return true;
}

// The tensor whose windows slide, and the distance between their places. Weights move in fewer loops.
std::pair<int, std::int64_t> sliding_taps(const Nest& nest) {
  if (nest.body->taps.empty()) return {};
  return *std::ranges::max_element(nest.body->taps, {}, [&](const auto& taps) {
    return std::ranges::count_if(nest.loops, [&](const Loop& loop) { return loop.strides[taps.first] != 0; });
  });
}

void unroll_rows(Nest& nest, std::int64_t wanted, int lanes) {
  Loop& row = nest.loops.back();
  const std::int64_t vectors = ceil_div(row.length(), lanes);
  if (!row.extent.is_constant()) {
    row.step = std::min(wanted, vectors) * lanes;
    return;
  }
  if (unroll_around_tuples(nest, wanted, lanes)) return;
  std::int64_t taken = wanted;
  const auto [tapped, nearest_tap] = sliding_taps(nest);
  const bool slides_outside = nearest_tap >= row.length() && nest.loops.size() > 1 && row.padded == 0;
  if (slides_outside) {
    // The windows slide along an outer loop, whose neighbouring indices share loads.
    taken = std::min<std::int64_t>({wanted, vectors, 2});
  } else if (vectors <= wanted + wanted / 2 ||
             (row.padded != 0 && vectors * nest.body->cost <= Tuning::tile_budget)) {
    taken = vectors;
  } else if ((row.strides.non_zero() & nest.body->accumulated) != 0 && !nest.is_in_memory) {
    // The rest goes to rows that add to the same sums. From memory, reading in order matters more.
    taken = std::min<std::int64_t>(wanted, 4);
  }
  row.step = std::min(row.length(), taken * lanes);
  wanted /= taken;
  for (auto loop = nest.loops.rbegin() + 1;
       loop != nest.loops.rend() && wanted > 1 && has_constant_strides(*loop); ++loop) {
    if (slides_outside && std::abs(loop->strides[tapped].constant()) < nearest_tap) continue;
    loop->step = near_divisor(*loop, wanted);
    wanted = loop->is_unrolled() ? wanted / loop->step : 1;
  }
}

// Whether a loop's lines in some tensor fall into so few sets of L1 that they evict each other.
bool crowds_sets(const Nest& nest, const Loop& loop) {
  const auto crowds = [&](const Port& port) {
    const Size stride = loop.strides[port.tensor] * core::size_of(port.type);
    return stride != 0 && stride.is_multiple_of(2048);
  };
  return std::ranges::any_of(nest.body->inputs, crowds) ||
         std::ranges::any_of(nest.body->results, crowds, &Result::port);
}

void take_up_to(Loop& loop, std::int64_t step) {
  loop.step = loop.extent.is_constant() ? std::min(loop.length(), step) : step;
}

// The bytes of the narrowest of these tensors' elements.
int narrowest(const Body& body, TensorSet tensors) {
  int size = 8;
  const auto include = [&](const Port& port) {
    if (contains(tensors, port.tensor)) size = std::min(size, core::size_of(port.type));
  };
  std::ranges::for_each(body.inputs, include);
  std::ranges::for_each(body.results, include, &Result::port);
  return size;
}

// Takes whole periods of the vectors' first loop, for about so many vectors. Returns how many it has.
std::int64_t unroll_vector_loops(Nest& nest, std::int64_t period, std::int64_t wanted, int lanes) {
  const std::span<Loop> loops = std::span(nest.loops).last(nest.vector_loops);
  std::int64_t inner = 1;
  for (Loop& loop : loops.subspan(1)) inner *= loop.step = loop.length();
  take_up_to(loops[0], period * ceil_div(wanted, ceil_div(period * inner, lanes)));
  return ceil_div(loops[0].step * inner, lanes);
}

// Whole cache lines each way where the body is short enough, but fewer of those that crowd each other.
void unroll_across(Nest& nest, std::int64_t period, std::int64_t wanted, int lanes) {
  const Body& body = *nest.body;
  const Loop& row = nest.loops.back();
  Loop& across = nest.loops.end()[-nest.vector_loops - 1];
  TensorSet dense_across = 0;
  for_each_member(across.strides.non_zero(),
                  [&](int tensor) { dense_across |= across.strides[tensor] == 1 ? only(tensor) : 0; });
  const int size = std::min(4, narrowest(body, dense_across));
  const std::int64_t least_rows =
      body.cost * quad_bytes / size <= 2 * Tuning::tile_budget ? quad_bytes / size : 4;
  const std::int64_t most = Tuning::tile_budget / body.cost;
  std::int64_t rows = cache_line_bytes / size;
  std::int64_t vectors =
      ceil_div(cache_line_bytes / narrowest(body, row.strides.non_zero() & ~dense_across), lanes);
  if (crowds_sets(nest, row)) {
    rows *= 2;
    vectors = 1;
  } else if (crowds_sets(nest, across)) {
    rows = std::max<std::int64_t>(least_rows, 8);
    vectors *= 2;
  }
  rows = std::min(rows, std::max<std::int64_t>(across.length(), 1));
  vectors = std::max(wanted / rows, std::min(vectors, most / rows));
  // Padding is written by a vector that runs into it.
  if (nest.padded() != 0 && row.length() * body.cost <= lanes * Tuning::tile_budget)
    vectors = ceil_div(row.length(), lanes);
  vectors = unroll_vector_loops(nest, period, std::max<std::int64_t>(vectors, 1), lanes);
  const std::int64_t fitting =
      std::max(least_rows, std::min(most, Tuning::max_folded_vectors) / vectors / least_rows * least_rows);
  take_up_to(across, std::min(fitting, across.extent.is_constant() ? rows : round_up(rows, 4)));
}

// Moves the shape's loops innermost.
void take_shape(Nest& nest, const std::optional<Shape>& shape, TensorSet fixed) {
  std::vector<Loop>& loops = nest.loops;
  nest.tiling = Tiling::rows;
  if (!shape) return void(loops.emplace_back());
  nest.vector_loops = static_cast<int>(shape->last - shape->first) + 1;
  if (nest.vector_loops > 1) nest.tiling = Tiling::folded;
  sink(loops, shape->last, loops.size());
  if (fixed != 0) fold_around_accumulator(nest);
  if (!shape->across || (fixed != 0 && nest.tiling == Tiling::folded)) return;
  nest.tiling = Tiling::transposed;
  nest.transposed = shape->transposed;
  const std::size_t end = loops.size() - nest.vector_loops;
  sink(loops, *shape->across - (*shape->across > shape->last ? 1 : 0), end);
  // Where that loop does not use up a cache line, the one that goes on with it comes next.
  if (nest.transposed == 0) return;
  const int tensor = std::countr_zero(nest.transposed);
  const Size run = loops[end - 1].extent;
  if (run.estimate() * narrowest(*nest.body, only(tensor)) >= cache_line_bytes) return;
  for (std::size_t index = 0; index + 1 < end; ++index) {
    if (loops[index].strides[tensor] == run && loops[index].scan_rank <= 1)
      return sink(loops, index, end - 1);
  }
}

// Only the innermost loop, which keeps the points of a scatter in their order.
void unroll_in_order(Nest& nest) {
  if (nest.loops.empty()) nest.loops.emplace_back();
  Loop& row = nest.loops.back();
  const Port& port = nest.body->results[0].port;
  const bool is_by_lanes =
      row.strides[port.tensor] == 0 || (port.offset_type && (row.strides.non_zero() & port.steering) != 0);
  nest.interleave = is_by_lanes || nest.body->cost > Tuning::tile_budget / 4 ? 1 : 4;
  take_up_to(row, std::int64_t{nest.interleave} * nest.body->code.lanes());
  row.step = std::max<std::int64_t>(row.step, 1);
  row.padded = 0;
}

void unroll(Nest& nest, const std::optional<Shape>& shape, const Target& target) {
  const Body& body = *nest.body;
  const int lanes = vector_bytes(target.isa) / body.lane_bytes;
  take_shape(nest, shape, body.accumulated);
  nest.interleave = interleave_of(nest, target);
  // From memory, longer tiles keep more lines under way.
  const bool is_doubled = nest.is_in_memory && body.accumulated == 0 && nest.tiling == Tiling::rows &&
                          body.cost <= 2 * Tuning::short_body;
  const std::int64_t wanted =
      scaled(wanted_vectors(nest, target), target.departures.tile_doublings + (is_doubled ? 1 : 0));
  Loop& row = nest.loops.back();
  const std::int64_t period = nest.vector_loops == 1  ? lanes
                              : body.accumulated != 0 ? lanes / std::gcd<std::int64_t>(row.length(), lanes)
                                                      : shape->period;
  switch (nest.tiling) {
    case Tiling::rows: unroll_rows(nest, wanted, lanes); break;
    case Tiling::folded: unroll_vector_loops(nest, period, wanted, lanes); break;
    case Tiling::transposed: unroll_across(nest, period, wanted, lanes); break;
  }
  if (!row.is_unrolled()) row.padded = 0;
}

}  // namespace

void choose_vector_loop(Nest& nest, TensorSet movable, const Target& target) {
  take_shape(nest, choose_shape(nest, movable, target), nest.body->accumulated & ~movable);
}

void choose_tile(Nest& nest, std::shared_ptr<const Body> alternative, const Target& target) {
  if (nest.body->scatters) return unroll_in_order(nest);
  std::optional<Shape> shape = choose_shape(nest, 0, target);
  if (alternative && shape) {
    std::swap(nest.body, alternative);
    const std::optional<Shape> other = choose_shape(nest, 0, target);
    if (other->cost < shape->cost) {
      shape = other;
    } else {
      nest.body = std::move(alternative);
    }
  }
  unroll(nest, shape, target);
}

Nest make_nest(Box box, std::shared_ptr<const Body> body, int lead, const Target& target) {
  Nest nest{std::move(box), std::move(body), lead};
  simplify(nest.loops, lead);
  choose_tile(nest, nullptr, target);
  return nest;
}

}  // namespace eltjit::jit

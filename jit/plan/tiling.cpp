#include "jit/plan/tiling.hpp"

#include <algorithm>
#include <numeric>

namespace eltjit::jit {
namespace {

// In instructions: the most that a tile grows to for speed's sake.
constexpr int tile_budget = 400;
// Up to this cost, a body's latency matters less than the loop's own instructions.
constexpr int short_body = 12;
// A transpose keeps four vectors of every value live, which the stack bound allows up to this cost.
constexpr int max_transposed_cost = 1000;
constexpr std::int64_t max_folded_vectors = 64;
// From L2, a longer folded tile is slower than unaligned rows.
constexpr std::int64_t max_folded_bytes_in_l2 = 2048;
constexpr double never = 1e18;

int lanes_of(const Nest& nest, const Target& target) {
  return vector_bytes(target.isa) / nest.body->lane_bytes;
}

// The tensors that are loaded or stored lane by lane.
TensorSet accessed(const Body& body) { return body.read | (body.written & ~only(partial_sums_tensor)); }

bool can_transpose(const Body& body) { return body.lane_bytes == 4 && body.cost <= max_transposed_cost; }

// Estimated instructions a vector of `row` for the tensors that are strided along it. Those that are dense
// along `across`, if there is one, are transposed; the others are moved lane by lane.
double cost_of_strides(const Nest& nest, const Loop& row, const Loop* across, int lanes) {
  double cost = 0;
  for_each_member(accessed(*nest.body), [&](int tensor) {
    if (row.strides[tensor] <= 1) return;
    const double moves = across != nullptr && across->strides[tensor] == 1
                             ? 2.0 * lanes / static_cast<double>(std::min<std::int64_t>(across->extent, 4))
                             : 2.0 * static_cast<double>(std::min<std::int64_t>(lanes, row.extent));
    cost += contains(nest.body->written, tensor) ? 1.5 * moves : moves;
  });
  return cost;
}

// The loop to transpose `row` with; null if none pays.
const Loop* best_across(const Nest& nest, const Loop& row, int lanes) {
  const Loop* best = nullptr;
  double least = cost_of_strides(nest, row, nullptr, lanes);
  if (least == 0 || !can_transpose(*nest.body)) return nullptr;
  for (const Loop& loop : nest.loops) {
    const double cost = cost_of_strides(nest, row, &loop, lanes);
    if (cost < least) {
      least = cost;
      best = &loop;
    }
  }
  return best;
}

// How many points add to each sum.
double repetitions(const Nest& nest) {
  double product = 1;
  for (const Loop& loop : nest.loops) product *= loop.repeats ? static_cast<double>(loop.extent) : 1;
  return product;
}

// Estimated instructions a point, if `loop` is cut into vectors.
double cost_of_rows(const Nest& nest, const Loop& loop, int lanes) {
  const double vector = nest.body->cost + cost_of_strides(nest, loop, best_across(nest, loop, lanes), lanes);
  double tail = 0;
  for_each_member(accessed(*nest.body), [&](int tensor) {
    if (loop.strides[tensor] == 1 && !contains(loop.padded, tensor)) tail += 1;
  });
  // Padding that no vector runs into takes stores of its own.
  const bool strands_padding = (nest.borders_padding & nest.body->written & ~loop.padded) != 0;
  const double row =
      vector * static_cast<double>(ceil_div(loop.extent, lanes)) + (loop.extent % lanes != 0 ? tail : 0);
  // A sum along the vectors ends by adding up their lanes.
  const bool adds_lanes = loop.repeats && contains(nest.body->written, partial_sums_tensor);
  return row / static_cast<double>(loop.extent) + (strands_padding ? 4 : 0) +
         (adds_lanes ? lanes / repetitions(nest) : 0);
}

std::int64_t most_folded_vectors(const Nest& nest, const Target& target) {
  const int size = nest.body->lane_bytes;
  const bool is_in_l2 = nest.points() > target.l1_bytes / size && nest.points() <= target.l2_bytes / size;
  return is_in_l2 ? max_folded_bytes_in_l2 / vector_bytes(target.isa) : max_folded_vectors;
}

// Estimated instructions a point, if vectors run on from `inner` into `outer`.
double cost_of_folding(const Nest& nest, const Loop& outer, const Loop& inner, const Target& target) {
  const int lanes = lanes_of(nest, target);
  const std::int64_t vectors = inner.extent / std::gcd<std::int64_t>(inner.extent, lanes);
  const bool is_small = vectors == 1 || (vectors <= most_folded_vectors(nest, target) &&
                                         vectors * nest.body->cost <= tile_budget);
  // Partial sums can follow a fold only where it wraps around them.
  const bool folds_sums =
      contains(nest.body->written, partial_sums_tensor) && (inner.repeats || !outer.repeats);
  if (inner.extent % lanes == 0 || !is_small || folds_sums || (inner.padded & nest.body->written) != 0)
    return never;
  const double rows = static_cast<double>(lanes) / static_cast<double>(inner.extent);
  double vector = nest.body->cost;
  for_each_member(accessed(*nest.body), [&](int tensor) {
    const std::int64_t near = inner.strides[tensor];
    const std::int64_t far = outer.strides[tensor];
    if (far == 0 || (near == 1 && far == inner.extent)) return;
    if (near == 0 && far == 1 && nest.body->lane_bytes == 4) {
      vector += 2 * std::min(rows, 1.0);
    } else {
      // Rows of other lengths than a power of two are moved in several pieces.
      const double pieces = std::has_single_bit(static_cast<std::uint64_t>(inner.extent)) ? 1.5 : 4;
      vector += near == 1 ? pieces * rows + 1 : 2.0 * lanes;
    }
  });
  return vector / lanes;
}

// Moves a loop inward, to stand just before position `end`.
void sink(std::vector<Loop>& loops, std::size_t loop, std::size_t end) {
  const auto moved = loops.begin() + static_cast<std::ptrdiff_t>(loop);
  std::rotate(moved, moved + 1, loops.begin() + static_cast<std::ptrdiff_t>(end));
}

// About `wanted`, and a divisor of `count` if one is near: a remainder is more code.
std::int64_t near_divisor(std::int64_t count, std::int64_t wanted) {
  if (count <= wanted + wanted / 2) return count;
  for (std::int64_t step = wanted; step < 2 * wanted; ++step) {
    if (count % step == 0) return step;
  }
  return wanted;
}

// Vectors a tile: enough to hide the loop's own instructions, or a long body's latency.
std::int64_t wanted_vectors(const Nest& nest, const Target& target) {
  const Body& body = *nest.body;
  std::int64_t packed = 1;
  for (const Result& result : body.results) {
    packed = std::max<std::int64_t>(packed, body.lane_bytes / core::size_of(result.port.type));
  }
  if (body.cost > tile_budget / 2) return nest.interleave;
  if (body.cost > short_body) return round_up(nest.interleave, packed);
  // Each tile goes through the partial sums in memory once, so it has more to hide.
  if (contains(body.written, partial_sums_tensor)) return 16;
  // Beyond L1 the loop's own instructions hide behind the memory, and less code is quicker to make.
  return nest.points() > target.l1_bytes / body.lane_bytes ? 4 : 8;
}

void unroll_rows(Nest& nest, std::int64_t wanted, int lanes) {
  Loop& row = nest.loops.back();
  const std::int64_t vectors = ceil_div(row.extent, lanes);
  std::int64_t taken = wanted;
  if (vectors <= wanted + wanted / 2 || (row.padded != 0 && vectors * nest.body->cost <= tile_budget)) {
    taken = vectors;
  } else if (row.strides[partial_sums_tensor] != 0 && contains(nest.body->written, partial_sums_tensor) &&
             !nest.is_in_memory) {
    // The rest goes to rows that add to the same sums. From memory, reading in order matters more.
    taken = std::min<std::int64_t>(wanted, 4);
  }
  row.step = std::min(row.extent, taken * lanes);
  wanted /= taken;
  for (auto loop = nest.loops.rbegin() + 1; loop != nest.loops.rend() && wanted > 1; ++loop) {
    loop->step = near_divisor(loop->extent, wanted);
    wanted = loop->step == loop->extent ? wanted / loop->step : 1;
  }
}

// Whether a loop's lines in some tensor fall into so few sets of L1 that they evict each other.
bool crowds_sets(const Nest& nest, const Loop& loop) {
  const auto crowds = [&](const Port& port) {
    const std::int64_t stride = loop.strides[port.tensor] * core::size_of(port.type);
    return stride != 0 && stride % 2048 == 0;
  };
  return std::ranges::any_of(nest.body->inputs, crowds) ||
         std::ranges::any_of(nest.body->results, crowds, &Result::port);
}

// Whole cache lines each way where the body is short enough, but fewer of those that crowd each other.
void unroll_transposed(Nest& nest, int lanes) {
  Loop& row = nest.loops.back();
  Loop& across = nest.loops.end()[-2];
  const auto take = [&](std::int64_t columns, std::int64_t rows) {
    row.step = std::min(row.extent, columns);
    across.step = std::min(across.extent, rows);
  };
  if (nest.body->cost * 32 > tile_budget) return take(lanes, 4);
  if (row.padded != 0) return take(row.extent, row.extent <= 16 ? 16 : 4);
  if (crowds_sets(nest, row)) return take(lanes, 32);
  crowds_sets(nest, across) ? take(32, 8) : take(16, 16);
}

}  // namespace

int lead_tensor(const Body& body, const core::Problem& problem) {
  int lead = staged_tensor;
  std::int64_t most = -1;
  for_each_member((body.read | body.written) & argument_tensors, [&](int index) {
    const core::Extents& dims = problem.tensors[index].dims;
    const double points =
        std::accumulate(dims.begin(), dims.begin() + problem.rank, 1.0, std::multiplies<>());
    const std::int64_t weight =
        2 * static_cast<std::int64_t>(std::min(points, 1e18)) + (contains(body.written, index) ? 1 : 0);
    if (weight <= most) return;
    most = weight;
    lead = index;
  });
  return lead;
}

void choose_vector_loop(Nest& nest, int lead, const Target& target) {
  std::vector<Loop>& loops = nest.loops;
  if (loops.empty()) loops.emplace_back();
  const int lanes = lanes_of(nest, target);
  std::size_t best = loops.size() - 1;
  double least = cost_of_rows(nest, loops[best], lanes);
  // An outer loop is a candidate only while those inside it are too short to matter to the caches.
  std::int64_t inside = loops[best].extent;
  for (std::size_t index = best; index-- > 0;) {
    if (inside >= 16 && loops[index + 1].strides[lead] != 0) break;
    const double cost = cost_of_rows(nest, loops[index], lanes);
    if (cost < least) {
      least = cost;
      best = index;
    }
    inside = std::min<std::int64_t>(inside, 16) * std::min<std::int64_t>(loops[index].extent, 16);
  }
  const bool folds = loops.size() > 1 && cost_of_folding(nest, loops.end()[-2], loops.back(), target) < least;
  nest.tiling = folds ? Tiling::folded : Tiling::rows;
  if (!folds) sink(loops, best, loops.size());
}

void unroll(Nest& nest, const Target& target) {
  const Body& body = *nest.body;
  const int lanes = lanes_of(nest, target);
  // The CPU overlaps short bodies by itself. Waiting on a long one costs more than a few spills.
  const int registers = vector_registers(target.isa);
  const int fitting = (body.cost > short_body ? 2 * registers : registers - 2) / std::max(body.pressure, 1);
  nest.interleave = std::clamp(std::min(fitting, tile_budget / body.cost), 1, 4);
  const std::int64_t wanted = wanted_vectors(nest, target);
  if (const Loop* across =
          nest.tiling == Tiling::rows ? best_across(nest, nest.loops.back(), lanes) : nullptr) {
    sink(nest.loops, across - nest.loops.data(), nest.loops.size() - 1);
    nest.tiling = Tiling::transposed;
  }
  Loop& row = nest.loops.back();
  switch (nest.tiling) {
    case Tiling::rows: unroll_rows(nest, wanted, lanes); break;
    case Tiling::folded: {
      const std::int64_t common = std::gcd<std::int64_t>(row.extent, lanes);
      Loop& outer = nest.loops.end()[-2];
      row.step = row.extent;
      outer.step = std::min(outer.extent, lanes / common * ceil_div(wanted, row.extent / common));
      break;
    }
    case Tiling::transposed: unroll_transposed(nest, lanes); break;
  }
  if (row.step < row.extent) row.padded = 0;
}

Nest make_nest(Box box, std::shared_ptr<const Body> body, int lead, const Target& target) {
  Nest nest{std::move(box), std::move(body)};
  simplify(nest.loops, lead);
  choose_vector_loop(nest, lead, target);
  unroll(nest, target);
  return nest;
}

}  // namespace eltjit::jit

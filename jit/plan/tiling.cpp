#include "jit/plan/tiling.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace eltjit::jit {
namespace {

constexpr double never = 1e18;
// Instructions that combine the lanes of one vector of partial results.
constexpr double lane_fold_cost = 8;

// Whether a vector's lanes are one element or neighbours.
bool is_near(Size stride) { return stride.is_constant() && std::abs(stride.constant()) <= 1; }

// The estimates by which a nest's vectors are chosen.
class Costs {
 public:
  Costs(const Nest& nest, TensorSet unsettled, const Target& target)
      : nest_(nest),
        body_(*nest.body),
        target_(target),
        lanes_(vector_bytes(target.isa) / body_.lane_bytes),
        accessed_((body_.read | body_.written) & ~body_.accumulated & ~body_.folded & ~body_.counters &
                  ~unsettled) {}

  int lanes() const { return lanes_; }

  // The loop to transpose `row` with; null if none pays.
  const Loop* best_across(const Loop& row) const {
    const Loop* best = nullptr;
    double least = of_strides(row, nullptr);
    if (least == 0 || body_.lane_bytes < 4 || body_.cost > Tuning::max_transposed_cost) return nullptr;
    for (const Loop& loop : nest_.loops) {
      const double cost = of_strides(row, &loop);
      if (cost < least) {
        least = cost;
        best = &loop;
      }
    }
    return best;
  }

  // Instructions a point, if `loop` is cut into vectors.
  double of_rows(const Loop& loop) const {
    const std::int64_t length = std::max<std::int64_t>(loop.length(), 1);
    const double vector = body_.cost + of_strides(loop, best_across(loop));
    double tail = 0;
    for_each_member(accessed_, [&](int tensor) {
      if (loop.strides[tensor] == 1 && !contains(loop.padded, tensor)) tail += 1;
    });
    // Padding that no vector runs into takes stores of its own.
    const bool strands_padding = (nest_.borders_padding & body_.written & ~loop.padded) != 0;
    const double row =
        vector * static_cast<double>(ceil_div(length, lanes_)) + (length % lanes_ != 0 ? tail : 0);
    // A reduction along the vectors ends by combining their lanes.
    double folds = 0;
    for_each_member(body_.accumulated, [&](int tensor) {
      if (loop.strides[tensor] == 0) folds += lane_fold_cost / repetitions(tensor);
    });
    return row / static_cast<double>(length) + (strands_padding ? 4 : 0) + folds;
  }

  // Instructions a point, if vectors run on from `inner` into `outer`.
  double of_folding(const Loop& outer, const Loop& inner) const {
    const std::int64_t length = inner.length();
    if (!inner.extent.is_constant() || length % lanes_ == 0 || (inner.padded & body_.written) != 0)
      return never;
    const std::int64_t vectors = length / std::gcd<std::int64_t>(length, lanes_);
    if (vectors > 1 && (vectors > most_folded_vectors() || vectors * body_.cost > Tuning::tile_budget))
      return never;
    // Partial results can follow a fold only where it wraps around them.
    if (body_.accumulated != 0 &&
        (!std::has_single_bit(body_.accumulated) || (outer.strides.non_zero() & body_.accumulated) != 0 ||
         (inner.strides.non_zero() & body_.accumulated) == 0)) {
      return never;
    }
    const double rows = static_cast<double>(lanes_) / static_cast<double>(length);
    double vector = body_.cost;
    for_each_member(accessed_, [&](int tensor) {
      const Size near = inner.strides[tensor];
      const Size far = outer.strides[tensor];
      if (far == 0 || (near == 1 && far == length)) return;
      if (near == 0 && far == 1 && body_.lane_bytes >= 4) {
        vector += 2 * std::min(rows, 1.0);
      } else {
        // Rows of other lengths than a power of two are moved in several pieces.
        const double pieces = std::has_single_bit(static_cast<std::uint64_t>(length)) ? 1.5 : 4;
        vector += near == 1 ? pieces * rows + 1 : 2.0 * lanes_;
      }
    });
    return vector / lanes_;
  }

 private:
  // Instructions a vector of `row` for the tensors that are strided along it. Those that are dense along
  // `across`, if there is one, are transposed; the others are moved lane by lane.
  double of_strides(const Loop& row, const Loop* across) const {
    double cost = 0;
    for_each_member(accessed_, [&](int tensor) {
      if (is_near(row.strides[tensor])) return;
      const double moves =
          across != nullptr && across->strides[tensor] == 1
              ? 2.0 * lanes_ / static_cast<double>(std::clamp<std::int64_t>(across->length(), 1, 4))
              : 2.0 * static_cast<double>(std::min<std::int64_t>(lanes_, row.length()));
      cost += contains(body_.written, tensor) ? 1.5 * moves : moves;
    });
    return cost;
  }

  // How many points go into each element of an accumulator.
  double repetitions(int tensor) const {
    double product = 1;
    for (const Loop& loop : nest_.loops)
      product *= loop.strides[tensor] == 0 ? static_cast<double>(loop.length()) : 1;
    return product;
  }

  std::int64_t most_folded_vectors() const {
    const std::int64_t bytes = capped_product(points_in(nest_.loops), body_.lane_bytes);
    const bool is_in_l2 = body_.accumulated == 0 && bytes > target_.l1_bytes && bytes <= target_.l2_bytes;
    const std::int64_t in_l2 = target_.tuning.max_folded_bytes_in_l2 / vector_bytes(target_.isa);
    return is_in_l2 ? std::min(in_l2, Tuning::max_folded_vectors) : Tuning::max_folded_vectors;
  }

  const Nest& nest_;
  const Body& body_;
  const Target& target_;
  int lanes_;
  TensorSet accessed_;  // The tensors that are loaded or stored lane by lane.
};

// Moves a loop inward, to stand just before position `end`.
void sink(std::vector<Loop>& loops, std::size_t loop, std::size_t end) {
  const auto moved = loops.begin() + static_cast<std::ptrdiff_t>(loop);
  std::rotate(moved, moved + 1, loops.begin() + static_cast<std::ptrdiff_t>(end));
}

// Whether the lanes of a vector along `loop` meet neighbouring partial results in these accumulators.
bool suits(const Nest& nest, const Loop& loop, TensorSet accumulators) {
  return std::ranges::all_of(nest.accumulators, [&](const Accumulator& it) {
    const bool is_spread_over_lanes = it.spread > 1 && it.spacing == 1;
    return !contains(accumulators, it.tensor) || loop.strides[it.tensor] == (is_spread_over_lanes ? 0 : 1);
  });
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

// Vectors a tile: enough to hide the loop's own instructions, or a long body's latency.
std::int64_t wanted_vectors(const Nest& nest, const Target& target) {
  const Body& body = *nest.body;
  std::int64_t packed = 1;
  for (const Result& result : body.results) {
    packed = std::max<std::int64_t>(packed, std::min(body.lane_bytes, 4) / core::size_of(result.port.type));
  }
  if (body.cost > Tuning::tile_budget / 2) return nest.interleave;
  if (body.cost > Tuning::short_body) return round_up(nest.interleave, packed);
  // Whole tiles are of no use to a short row of run-time length.
  if (!nest.loops.back().extent.is_constant()) return 4;
  // Each tile goes through the partial results in memory once, so it has more to hide.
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

void unroll_rows(Nest& nest, std::int64_t wanted, int lanes) {
  Loop& row = nest.loops.back();
  const std::int64_t vectors = ceil_div(row.length(), lanes);
  if (!row.extent.is_constant()) {
    row.step = std::min(wanted, vectors) * lanes;
    return;
  }
  std::int64_t taken = wanted;
  if (vectors <= wanted + wanted / 2 ||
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

// Whole cache lines each way where the body is short enough, but fewer of those that crowd each other.
void unroll_transposed(Nest& nest, int lanes) {
  Loop& row = nest.loops.back();
  Loop& across = nest.loops.end()[-2];
  const auto take = [&](std::int64_t columns, std::int64_t rows) {
    take_up_to(row, columns);
    take_up_to(across, rows);
  };
  if (nest.body->cost * 32 > Tuning::tile_budget) return take(lanes, 4);
  if (row.padded != 0) return take(row.length(), row.length() <= 16 ? 16 : 4);
  if (crowds_sets(nest, row)) return take(lanes, 32);
  crowds_sets(nest, across) ? take(32, 8) : take(16, 16);
}

void unroll(Nest& nest, const Target& target) {
  const Body& body = *nest.body;
  const Costs costs(nest, 0, target);
  const int lanes = costs.lanes();
  // The CPU overlaps short bodies by itself. Waiting on a long one costs more than a few spills.
  const int registers = vector_registers(target.isa);
  const int fitting =
      (body.cost > Tuning::short_body ? 2 * registers : registers - 2) / std::max(body.pressure, 1);
  nest.interleave = std::clamp(std::min(fitting, Tuning::tile_budget / body.cost), 1, 4);
  const std::int64_t wanted = wanted_vectors(nest, target);
  if (const Loop* across = nest.tiling == Tiling::rows ? costs.best_across(nest.loops.back()) : nullptr) {
    sink(nest.loops, across - nest.loops.data(), nest.loops.size() - 1);
    nest.tiling = Tiling::transposed;
  }
  Loop& row = nest.loops.back();
  switch (nest.tiling) {
    case Tiling::rows: unroll_rows(nest, wanted, lanes); break;
    case Tiling::folded: {
      const std::int64_t common = std::gcd<std::int64_t>(row.length(), lanes);
      row.step = row.length();
      take_up_to(nest.loops.end()[-2], lanes / common * ceil_div(wanted, row.length() / common));
      break;
    }
    case Tiling::transposed: unroll_transposed(nest, lanes); break;
  }
  if (!row.is_unrolled()) row.padded = 0;
}

}  // namespace

void choose_vector_loop(Nest& nest, TensorSet unsettled, const Target& target) {
  std::vector<Loop>& loops = nest.loops;
  const TensorSet settled = nest.body->accumulated & ~unsettled;
  const Costs costs(nest, unsettled, target);
  std::optional<std::size_t> best;
  double least = never;
  // An outer loop is a candidate only while those inside it are too short to matter to the caches.
  std::int64_t inside = 1;
  for (std::size_t index = loops.size(); index-- > 0;) {
    if (best && inside >= 16 && loops[index + 1].strides[nest.lead] != 0) break;
    const double cost = suits(nest, loops[index], settled) ? costs.of_rows(loops[index]) : never;
    if (cost < least) {
      least = cost;
      best = index;
    }
    inside = std::min<std::int64_t>(inside, 16) * std::min<std::int64_t>(loops[index].length(), 16);
  }
  nest.tiling = Tiling::rows;
  if (!best) {
    loops.emplace_back();
  } else if (settled == 0 && loops.size() > 1 && costs.of_folding(loops.end()[-2], loops.back()) < least) {
    nest.tiling = Tiling::folded;
  } else {
    sink(loops, *best, loops.size());
    if (settled != 0) fold_around_accumulator(nest);
  }
}

void arrange(Nest& nest, const Target& target) {
  choose_vector_loop(nest, 0, target);
  unroll(nest, target);
}

Nest make_nest(Box box, std::shared_ptr<const Body> body, int lead, const Target& target) {
  Nest nest{std::move(box), std::move(body), lead};
  simplify(nest.loops, lead);
  arrange(nest, target);
  return nest;
}

}  // namespace eltjit::jit

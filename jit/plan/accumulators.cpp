#include "jit/plan/accumulators.hpp"

#include "jit/plan/tiling.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// What follows the whole steps of a loop of run-time extent takes no more trips: see jit/lower/lower.cpp.
constexpr std::int64_t max_remainder_trips = 24;

bool is_floating_sum(const core::Node& reduction) {
  return reduction.op == Op::add && core::is_floating(reduction.type);
}

Body make_clearing_body(const Buffer& buffer, bool has_totals, const Context& context) {
  const DType type = context.problem.nodes[buffer.nodes[0]].type;
  Body body("clear the partial results", context.target, core::size_of(type));
  int layer = 0;
  for (const std::int32_t index : buffer.nodes) {
    const core::Node& node = context.problem.nodes[index];
    const Vec identity = Reducer{node.op}.identity(body.code, type);
    body.output({buffer.whole, type, layer}, identity);
    if (has_totals && is_floating_sum(node)) body.output({buffer.whole, type, layer + 1}, identity);
    layer += 2;
  }
  body.measure();
  return body;
}

Body make_flush_body(const Buffer& buffer, const Context& context) {
  const DType type = context.problem.nodes[buffer.nodes[0]].type;
  Body body("flush the partial sums", context.target, core::size_of(type));
  for (int index = 0; index < std::ssize(buffer.nodes); ++index) {
    if (!is_floating_sum(context.problem.nodes[buffer.nodes[index]])) continue;
    const Port partial{buffer.whole, type, 2 * index};
    const Port total{buffer.whole, type, 2 * index + 1};
    // Knuth's two-sum.
    const Vec a = body.input(total);
    const Vec b = body.input(partial);
    const Vec sum = a + b;
    const Vec b_part = sum - a;
    const Vec error = (a - (sum - b_part)) + (b - b_part);
    body.output(total, sum);
    // The error of an infinite or NaN sum is NaN. Without it, the sum stays what it is.
    body.output(partial, select(compare(error, Compare::eq, error), error, error.constant(0)));
  }
  body.measure();
  return body;
}

Nest over_all(const Buffer& buffer, std::int64_t elements, Body body, Context& context) {
  Box box;
  box.loops.emplace_back().extent = round_up(elements, context.lanes());
  box.loops[0].strides.set(buffer.whole, 1);
  context.budget.spend(Budget::nest);
  return make_nest(std::move(box), std::make_shared<Body>(std::move(body)), buffer.whole, context.target);
}

// A depth is the most additions to one partial sum. `flushed` stands for any that end with a flush.
class Flusher {
 public:
  static constexpr std::int64_t flushed = max_sum_depth + 1;

  Flusher(const Buffer& buffer, std::int64_t elements, Context& context)
      : buffer_(buffer), elements_(elements), context_(context) {}

  std::int64_t limit(std::vector<Step>& steps) {
    std::vector<std::int64_t> depths;
    std::int64_t total = 0;
    for (Step& step : steps) total += depths.emplace_back(limit(step));
    if (total <= max_sum_depth) return total;
    for (std::size_t index = steps.size(); index-- > 0;) {
      if (depths[index] != 0 && depths[index] != flushed)
        steps.emplace(steps.begin() + static_cast<std::ptrdiff_t>(index) + 1, flush());
    }
    return flushed;
  }

 private:
  const Nest& flush() {
    if (!flush_) flush_ = over_all(buffer_, elements_, make_flush_body(buffer_, context_), context_);
    return *flush_;
  }

  std::int64_t limit(Step& step) {
    if (Region* region = step.region()) return limit(region->loops, region->flushes, limit(region->steps));
    Nest& nest = *step.nest();
    return limit(nest.loops, nest.flushes, contains(nest.body->accumulated, buffer_.tensor) ? 1 : 0);
  }

  // Sets the flush period of the loop at which the additions would pass the limit.
  std::int64_t limit(std::vector<Loop>& loops, std::vector<Nest>& flushes, std::int64_t depth) {
    for (auto loop = loops.rbegin(); loop != loops.rend() && depth != 0 && depth != flushed; ++loop) {
      if (loop->strides[buffer_.tensor] != 0) continue;
      const std::int64_t trips =
          loop->extent.is_constant()
              ? ceil_div(loop->length(), loop->step)
              : context_.assumptions.most(*loop) / loop->step + std::min(loop->step - 1, max_remainder_trips);
      if (trips > max_sum_depth / depth) {
        const auto period =
            static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(max_sum_depth / depth)));
        loop->flush_period = loop->flush_period == 0 ? period : std::min(period, loop->flush_period);
        flushes.push_back(flush());
        return flushed;
      }
      depth *= std::max<std::int64_t>(trips, 1);
    }
    return depth;
  }

  const Buffer& buffer_;
  std::int64_t elements_;
  Context& context_;
  std::optional<Nest> flush_;
};

// The one nest that adds to an accumulator, if each partial result is all in one of its tiles.
Nest* sole_tile_of(std::vector<Step>& steps, int tensor) {
  Nest* sole = nullptr;
  for (Step& step : steps) {
    Nest* nest = step.nest();
    if (nest != nullptr && !contains(nest->body->accumulated, tensor)) continue;
    if (nest == nullptr || sole != nullptr) return nullptr;
    sole = nest;
  }
  if (sole == nullptr || sole->tiling == Tiling::folded) return nullptr;
  // A tile writes whole vectors, which must not overlap.
  const std::int64_t lanes = sole->body->code.lanes();
  const Loop& row = sole->loops.back();
  const auto is_in_tile = [&](const Loop& loop) {
    const Size stride = loop.strides[tensor];
    return stride == 0 ? loop.is_unrolled() : &loop == &row || stride.is_multiple_of(lanes);
  };
  const Accumulator& accumulator = sole->accumulator(tensor);
  const bool fills_all =
      accumulator.spacing == 1 && (row.strides[tensor] == 1 || accumulator.spread == lanes);
  return fills_all && std::ranges::all_of(sole->loops, is_in_tile) ? sole : nullptr;
}

}  // namespace

void tend_accumulator(std::vector<Step>& steps, const Buffer& buffer, std::int64_t elements,
                      Context& context) {
  if (Nest* sole = sole_tile_of(steps, buffer.tensor)) {
    std::ranges::find(sole->accumulators, buffer.tensor, &Accumulator::tensor)->starts_in_tile = true;
    return;
  }
  const auto is_sum = [&](std::int32_t node) { return is_floating_sum(context.problem.nodes[node]); };
  const bool has_totals = std::ranges::any_of(buffer.nodes, is_sum) &&
                          Flusher(buffer, elements, context).limit(steps) == Flusher::flushed;
  for (Step& step : steps) {
    if (step.nest() == nullptr) continue;
    for (Accumulator& accumulator : step.nest()->accumulators)
      accumulator.has_totals |= has_totals && accumulator.tensor == buffer.tensor;
  }
  steps.emplace(steps.begin(),
                over_all(buffer, elements, make_clearing_body(buffer, has_totals, context), context));
}

}  // namespace eltjit::jit

#include "jit/plan/accumulators.hpp"

#include "jit/plan/tiling.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// What follows the whole steps of a loop of run-time extent takes no more trips: see jit/lower/lower.cpp.
constexpr std::int64_t max_remainder_trips = 24;

bool needs_totals(const Binding& value) { return value.port.reducer->needs_totals(); }

// A nest over all the partial results of an accumulator. `fill(body, reducer, partial, total)` gets the ports
// of each reduction.
template <class Fill>
Nest over_all(const char* purpose, const Buffer& buffer, const Placement& placement, const Context& context,
              Fill fill) {
  const DType type = buffer.values[0].port.type;
  const auto body = std::make_shared<Body>(purpose, context.target, core::size_of(type));
  for (const Binding& value : buffer.values) {
    const Reducer& reducer = *value.port.reducer;
    fill(*body, reducer, Port{buffer.flat, type, value.port.layer},
         Port{buffer.flat, type, value.port.layer + reducer.parts()});
  }
  body->measure();
  Box box;
  box.loops.emplace_back().extent = round_up(placement.layout.elements().constant(), context.lanes());
  box.loops[0].strides.set(buffer.flat, 1);
  context.budget.spend(Budget::nest);
  return make_nest(std::move(box), body, buffer.flat, context.target);
}

void flush(Body& body, const Reducer& reducer, const Port& partial, const Port& total) {
  if (!reducer.needs_totals()) return;
  const Tuple before = body.input_layers(total, reducer.parts());
  const auto [after, rest] = reducer.flush(before, body.input_layers(partial, reducer.parts()));
  body.output_layers(total, after);
  body.output_layers(partial, rest);
}

// A depth is the most additions to one partial sum. `flushed` stands for any that end with a flush.
class Flusher {
 public:
  static constexpr std::int64_t flushed = Tuning::max_sum_depth + 1;

  Flusher(const Buffer& buffer, const Placement& placement, const Context& context)
      : buffer_(buffer), placement_(placement), context_(context) {}

  std::int64_t limit(std::vector<Step>& steps) const {
    std::vector<std::int64_t> depths;
    std::int64_t total = 0;
    for (Step& step : steps) total += depths.emplace_back(limit(step));
    if (total <= Tuning::max_sum_depth) return total;
    for (std::size_t index = steps.size(); index-- > 0;) {
      if (depths[index] != 0 && depths[index] != flushed)
        steps.emplace(steps.begin() + static_cast<std::ptrdiff_t>(index) + 1, make_flush());
    }
    return flushed;
  }

 private:
  Nest make_flush() const { return over_all("flush the partial sums", buffer_, placement_, context_, flush); }

  // A tile adds to a partial sum once; in a scan, once for each of its vectors there.
  std::int64_t limit(Step& step) const {
    if (Region* region = step.region()) return limit(region->loops, region->flushes, limit(region->steps));
    Nest& nest = *step.nest();
    std::int64_t depth = contains(nest.body->accumulated, buffer_.tensor) ? 1 : 0;
    for (const Loop& loop : nest.loops) {
      if (loop.scan_rank > 0)
        depth *= &loop == &nest.loops.back() ? ceil_div(loop.step, nest.body->code.lanes()) : loop.step;
    }
    return limit(nest.loops, nest.flushes, std::min(depth, Tuning::max_sum_depth));
  }

  // Sets the flush period of the loop at which the additions would pass the limit.
  std::int64_t limit(std::vector<Loop>& loops, std::vector<Nest>& flushes, std::int64_t depth) const {
    for (auto loop = loops.rbegin(); loop != loops.rend() && depth != 0 && depth != flushed; ++loop) {
      if (loop->strides[buffer_.tensor] != 0) continue;
      const std::int64_t trips =
          loop->extent.is_constant()
              ? ceil_div(loop->length(), loop->step)
              : context_.bounds.most(*loop) / loop->step + std::min(loop->step - 1, max_remainder_trips);
      const std::int64_t period = Tuning::max_sum_depth / depth;
      if (trips > period) {
        loop->flush_period = loop->flush_period == 0 ? period : std::min(period, loop->flush_period);
        flushes.push_back(make_flush());
        return flushed;
      }
      depth *= std::max<std::int64_t>(trips, 1);
    }
    return depth;
  }

  const Buffer& buffer_;
  const Placement& placement_;
  const Context& context_;
};

// Calls `visit` with the accumulator as each nest that uses it knows it.
template <class Visit>
void for_each_use(std::vector<Step>& steps, int tensor, const Visit& visit) {
  for (Step& step : steps) {
    if (step.region() != nullptr) {
      for_each_use(step.region()->steps, tensor, visit);
      continue;
    }
    for (Accumulator& accumulator : step.nest()->accumulators) {
      if (accumulator.tensor == tensor) visit(accumulator);
    }
  }
}

// The one nest that adds to an accumulator, if it holds each partial result in registers from first to last.
Nest* sole_nest_of(std::vector<Step>& steps, int tensor) {
  Nest* sole = nullptr;
  for (Step& step : steps) {
    Nest* nest = step.nest();
    if (nest != nullptr && !contains(nest->body->accumulated, tensor)) continue;
    if (nest == nullptr || sole != nullptr) return nullptr;
    sole = nest;
  }
  if (sole == nullptr || sole->tiling == Tiling::folded) return nullptr;
  const std::int64_t lanes = sole->body->code.lanes();
  const Loop& row = sole->loops.back();
  // A tile writes whole vectors, which must not overlap.
  const auto keeps_in_registers = [&](const Loop& loop) {
    const Size stride = loop.strides[tensor];
    if (stride != 0) return &loop == &row || stride.is_multiple_of(lanes);
    return loop.is_unrolled() ||
           (&loop == sole->innermost_loop() && loop.flush_period == 0 && contains(sole->carried(), tensor));
  };
  const Accumulator& accumulator = sole->accumulator(tensor);
  const bool fills_all =
      accumulator.spacing == 1 && (row.strides[tensor] == 1 || accumulator.spread == lanes);
  return fills_all && !accumulator.has_totals && std::ranges::all_of(sole->loops, keeps_in_registers)
             ? sole
             : nullptr;
}

}  // namespace

const Loop* Nest::innermost_loop() const {
  const auto found =
      std::find_if(loops.rbegin(), loops.rend(), [](const Loop& it) { return !it.is_unrolled(); });
  return found != loops.rend() ? &*found : nullptr;
}

TensorSet Nest::carried() const {
  const Loop* innermost = innermost_loop();
  TensorSet tensors = innermost != nullptr ? body->accumulated & ~innermost->strides.non_zero() : 0;
  const auto drop_overlapping = [&](const Loop& loop) {
    for_each_member(tensors, [&](int it) {
      tensors &= loop.strides[it].is_multiple_of(body->code.lanes()) ? tensors : ~only(it);
    });
  };
  for (const Loop& loop : std::span(loops).first(loops.size() - 1)) {
    if (loop.step > 1) drop_overlapping(loop);
  }
  drop_overlapping(streams);
  return tensors;
}

void add_flushes(std::vector<Step>& steps, const PassSchedule& pass, std::span<const Placement> placements,
                 bool of_block, const Context& context) {
  for (std::size_t index = 0; index < placements.size(); ++index) {
    const Buffer& buffer = pass.phases.buffers[index];
    if (buffer.use == Buffer::Use::accumulator && pass.is_in_block(buffer) == of_block &&
        std::ranges::any_of(buffer.values, needs_totals) &&
        Flusher(buffer, placements[index], context).limit(steps) == Flusher::flushed) {
      for_each_use(steps, buffer.tensor, [](Accumulator& it) { it.has_totals = true; });
    }
  }
}

void add_starts(std::vector<Step>& steps, const PassSchedule& pass, std::span<const Placement> placements,
                bool of_block, const Context& context) {
  for (std::size_t index = 0; index < placements.size(); ++index) {
    const Buffer& buffer = pass.phases.buffers[index];
    if (buffer.use != Buffer::Use::accumulator || pass.is_in_block(buffer) != of_block) continue;
    if (Nest* sole = sole_nest_of(steps, buffer.tensor)) {
      std::ranges::find(sole->accumulators, buffer.tensor, &Accumulator::tensor)->starts_in_nest = true;
      continue;
    }
    bool has_totals = false;
    for_each_use(steps, buffer.tensor, [&](const Accumulator& it) { has_totals = it.has_totals; });
    const auto clear = [&](Body& body, const Reducer& reducer, const Port& partial, const Port& total) {
      body.output_layers(partial, reducer.start(body.code));
      if (has_totals && reducer.needs_totals()) body.output_layers(total, reducer.start(body.code));
    };
    steps.emplace(steps.begin(),
                  over_all("clear the partial results", buffer, placements[index], context, clear));
  }
}

}  // namespace eltjit::jit

#include "jit/lower/lower.hpp"

#include "jit/lower/partials.hpp"
#include "jit/lower/tile.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

using Kind = Scope::Kind;

// Of the loop at `depth`, where threads divide so many loops and perhaps what is inside them.
Kind kind_at(std::size_t depth, int shared_loops, bool shares_inside = false) {
  const auto shared = static_cast<std::size_t>(shared_loops);
  if (depth >= shared) return Kind::counted;
  return depth + 1 < shared || shares_inside ? Kind::spanning : Kind::dividing;
}

TensorSet steady_tensors(const Pass& pass) {
  TensorSet steady = 0;
  for (int tensor = 0; tensor < std::ssize(pass.tensors); ++tensor)
    steady |= pass.tensors[tensor].is_view && pass.tensors[tensor].is_steady ? only(tensor) : 0;
  return steady;
}

// What the loops of one nest, from `depth` on, and a start make of the indices of its borders.
void add_spans(std::vector<Span>& spans, const Nest& nest, std::size_t depth, const PerTensor& start) {
  for (const Border& border : nest.body->borders) {
    const Size first = start[border.counter] + border.shift;
    Span& span = spans.emplace_back(Span{border.counter, first, first, border.extent});
    for (const Loop& loop : std::span(nest.loops).subspan(depth)) span.add(loop, loop.extent);
    span.add(nest.streams, nest.streams.extent);
  }
}

// Roughly the instructions of a tile.
std::int64_t cost_of_tile(const Nest& nest) {
  std::int64_t points = 1;
  for (const Loop& loop : nest.loops) points *= loop.step;
  return ceil_div(points, nest.body->code.lanes()) * nest.body->cost;
}

PerTensor moved_by(PerTensor start, const Loop& loop, Size indices) {
  if (indices != 0) start.add(loop.strides, indices);
  return start;
}

class Lowering {
 public:
  Lowering(const Pass& pass, const Target& target, bool hoists, Budget& budget)
      : pass_(pass), builder_(target, hoists, steady_tensors(pass)), budget_(budget) {
    for (int tensor = 0; tensor < std::ssize(pass.tensors); ++tensor) {
      if (pass.tensors[tensor].kind == Tensor::Kind::scratch) buffers_ |= only(tensor);
      if (std::ranges::count(pass.tensors[tensor].digits, 0, &Digit::stride) > 0) repeated_ |= only(tensor);
    }
    for_each_nest(pass.root, [&](const Nest& nest, const Surroundings&) {
      for (const Border& border : nest.body->borders) bordered_ |= only(border.counter);
    });
  }

  Routine run() {
    lower(pass_.root, pass_.is_shared, {});
    return builder_.finish();
  }

 private:
  // A nest on its way down to a tile.
  struct Descent {
    const Nest& nest;
    int shared_loops;
    Partials partials;
    std::vector<std::int64_t> extents = std::vector<std::int64_t>(nest.loops.size());
    std::optional<Size> live_columns = std::nullopt;
  };

  // Not inlined, like the next, since its frame would be in that of each level of the recursion.
  template <class Spans>
  [[gnu::noinline]] std::vector<Piece> cut(const Loop& loop, const Piece& whole, std::int64_t cost,
                                           Spans spans) const {
    std::vector<Span> own = spans();
    for (Span& span : own) span.add(loop, whole.step);
    return moves_.back().cut(loop, whole, own,
                             Tuning::border_budget / copies_ / std::max<std::int64_t>(cost, 1));
  }

  [[gnu::noinline]] void move_inside(const Loop& loop, const Piece& piece) {
    moves_.push_back(moves_.back().inside(loop, piece, bordered_));
  }

  // Calls `lower_piece` with each part of a piece that the borders cut it into. `spans` gives those of the
  // loops inside, for its first trip.
  template <class Spans, class LowerPiece>
  void cut_at_borders(const Loop& loop, const Piece& whole, std::int64_t cost, Spans spans,
                      LowerPiece lower_piece) {
    if ((loop.strides.non_zero() & bordered_) == 0) return lower_piece(whole);
    const std::vector<Piece> pieces = cut(loop, whole, cost, spans);
    const std::int64_t copies =
        std::exchange(copies_, copies_ * std::max<std::int64_t>(std::ssize(pieces), 1));
    for (const Piece& piece : pieces) {
      move_inside(loop, piece);
      if (piece.most != 0 && piece.trips != 0) lower_piece(piece);
      moves_.pop_back();
    }
    copies_ = copies;
  }

  // Of a divided loop with one trip, just one task gets any.
  void enter_once() { builder_.enter({.kind = Kind::dividing, .repeats = false}, ~TensorSet{0}); }

  // A loop that is flushed before its end goes in runs, which are a further scope around it.
  static bool has_runs(const Loop& loop, const Piece& piece) {
    return loop.flush_period != 0 && piece.most > loop.flush_period;
  }

  void enter(Kind kind, const Loop& loop, const Piece& piece) {
    Scope scope{has_runs(loop, piece) ? Kind::runs : kind, piece.trips, {}, piece.most > 1};
    TensorSet moved = loop.strides.non_zero();
    for_each_member(scope.repeats ? moved : 0, [&](int tensor) {
      scope.strides.set(tensor, loop.strides[tensor] * (piece.step * unit_of(pass_.tensors[tensor])));
    });
    // A tensor that only repeats along this loop is empty if the loop is.
    if (!piece.trips.is_constant()) moved |= repeated_;
    builder_.enter(scope, moved);
    if (scope.kind == Kind::runs) builder_.enter({Kind::run, loop.flush_period, scope.strides}, moved);
  }

  // What follows once the piece's own scope is left.
  void flush(std::span<const Nest> flushes, const Loop& loop, const Piece& piece) {
    if (loop.flush_period == 0) return;
    for (const Nest& nest : flushes) descend(nest, 0);
    if (has_runs(loop, piece)) builder_.leave();
  }

  static Piece all_of(const Loop& loop) { return {0, loop.extent, 1, unbounded}; }

  void descend(const Nest& nest, int shared_loops, const PerTensor& moved = {}) {
    Descent descent{nest, shared_loops, {builder_, nest, pass_.tensors}};
    PerTensor start = nest.start;
    start.add(moved);
    lower_from(0, descent, start);
  }

  // With `is_shared`, each task comes here with a range of its own.
  void lower(const Region& region, bool is_shared, const PerTensor& start) {
    const bool runs_once = is_shared && region.shared_loops == 0 && !region.shares_steps;
    if (runs_once) enter_once();
    lower_from(0, region, is_shared, start);
    if (runs_once) builder_.leave();
  }

  void lower_from(std::size_t depth, const Region& region, bool is_shared, const PerTensor& start) {
    if (depth == region.loops.size()) {
      const bool shares_steps = is_shared && region.shares_steps;
      for (const Step& step : region.steps)
        step.nest() != nullptr ? lower(*step.nest(), shares_steps, start)
                               : lower(*step.region(), shares_steps, start);
      return;
    }
    const Loop& loop = region.loops[depth];
    std::int64_t cost = 0;
    std::vector<Span> spans;
    for_each_nest(region, [&](const Nest& nest, const Surroundings& around) {
      if (bordered_ == 0) return;
      cost += cost_of_tile(nest);
      const std::size_t first = spans.size();
      add_spans(spans, nest, 0, start);
      for (Span& span : std::span(spans).subspan(first)) {
        span.low += nest.start[span.counter];
        span.high += nest.start[span.counter];
        for (const Surroundings* it = &around; it != nullptr; it = it->outer) {
          for (const Loop& inner : std::span(it->region.loops).subspan(it->outer == nullptr ? depth + 1 : 0))
            span.add(inner, inner.extent);
        }
      }
    });
    cut_at_borders(
        loop, all_of(loop), cost, [&] { return spans; },
        [&](const Piece& piece) {
          enter(kind_at(depth, is_shared ? region.shared_loops : 0, region.shares_steps), loop, piece);
          lower_from(depth + 1, region, is_shared, moved_by(start, loop, piece.first));
          builder_.leave();
          flush(region.flushes, loop, piece);
        });
  }

  void lower(const Nest& nest, bool is_shared, const PerTensor& start) {
    const bool runs_once = is_shared && nest.shared_loops == 0 && !nest.is_for_every_task;
    if (runs_once) enter_once();
    builder_.begin_nest(buffers_);
    descend(nest, is_shared ? nest.shared_loops : 0, start);
    if (runs_once) builder_.leave();
  }

  void lower_from(std::size_t depth, Descent& descent, const PerTensor& start) {
    if (depth == descent.nest.loops.size()) return lower_streams(descent, start);
    lower_pieces(depth, descent, start);
    if (&descent.nest.loops[depth] == descent.nest.innermost_loop()) descent.partials.write_back();
  }

  // The whole steps of one loop and then its remainder, each around the loops inside it.
  void lower_pieces(std::size_t depth, Descent& descent, const PerTensor& start) {
    const Nest& nest = descent.nest;
    const Loop& loop = nest.loops[depth];
    const Size trips = loop.trips();
    const Size done = trips * loop.step;
    const auto add = [&](const Piece& whole) {
      const auto spans = [&] {
        std::vector<Span> inside;
        add_spans(inside, nest, depth + 1, moved_by(start, loop, whole.first));
        for (Span& span : inside) {
          for (std::size_t outer = 0; outer < depth; ++outer)
            span.add(nest.loops[outer], descent.extents[outer]);
        }
        return inside;
      };
      cut_at_borders(loop, whole, cost_of_tile(nest), spans,
                     [&](const Piece& piece) { lower_piece(depth, descent, start, piece); });
    };
    if (loop.extent.is_constant()) {
      add({0, trips, loop.step, trips.constant()});
      const std::int64_t left = (loop.extent - done).constant();
      return add({done, 1, left, left > 0 ? 1 : 0});
    }
    add({0, trips, loop.step, loop.limit / loop.step});
    if (depth + 1 < nest.loops.size())
      return add({done, loop.extent - done, 1, std::min(loop.step - 1, loop.limit)});

    // A row of run-time length ends in shorter tiles, and then in a vector under a mask or else in single
    // points.
    const std::int64_t lanes = builder_.vector_bytes() / nest.body->lane_bytes;
    for (std::int64_t step = loop.step; step > lanes;) {
      const std::int64_t shorter = step % (8 * lanes) == 0 ? step / 4 : lanes;
      const Size longer = loop.extent / step;
      add({longer * step, loop.extent / shorter - longer * (step / shorter), shorter,
           std::min(step - 1, loop.limit) / shorter});
      step = shorter;
    }
    const Size vectors = loop.extent / lanes;
    const Size left = loop.extent - vectors * lanes;
    if (left == 0) return;
    const std::int64_t most = std::min(lanes - 1, loop.limit);
    if (!can_mask_columns(nest, builder_.code().unit())) return add({vectors * lanes, left, 1, most});
    descent.live_columns = left;
    add({vectors * lanes, ceil_div(left, lanes), most, 1});
    descent.live_columns.reset();
  }

  void lower_piece(std::size_t depth, Descent& descent, const PerTensor& start, const Piece& piece) {
    if (piece.most == 0 || piece.trips == 0) return;
    const Loop& loop = descent.nest.loops[depth];
    const Kind kind = kind_at(depth, descent.shared_loops);
    const bool is_emitted = piece.trips != 1 || kind == Kind::dividing;
    descent.extents[depth] = piece.step;
    const bool carries = is_emitted && &loop == descent.nest.innermost_loop();
    if (is_emitted) enter(kind, loop, piece);
    if (carries) descent.partials.begin_loop();
    lower_from(depth + 1, descent, moved_by(start, loop, piece.first));
    if (is_emitted) carries ? descent.partials.leave_loop() : builder_.leave();
    if (loop.flush_period != 0) descent.partials.write_back();
    flush(descent.nest.flushes, loop, piece);
  }

  void lower_streams(Descent& descent, PerTensor start) {
    const Nest& nest = descent.nest;
    for (std::int64_t stream = 0; stream < nest.streams.length(); ++stream, start.add(nest.streams.strides)) {
      const auto before = std::ssize(builder_.code().instructions());
      lower_tile(builder_, {nest, pass_.tensors, descent.extents, start, descent.live_columns, moves_.back()},
                 descent.partials);
      budget_.spend(std::ssize(builder_.code().instructions()) - before);
    }
  }

  const Pass& pass_;
  RoutineBuilder builder_;
  Budget& budget_;
  TensorSet buffers_ = 0;
  TensorSet repeated_ = 0;                            // Those with a stride of 0 on an axis of their own.
  TensorSet bordered_ = 0;                            // The counters of borders.
  std::vector<Moves> moves_ = std::vector<Moves>(1);  // One more for each loop that is cut.
  std::int64_t copies_ = 1;                           // Of the code at hand, from cutting at borders.
};

}  // namespace

Routine lower(const Pass& pass, const Target& target, bool hoists, Budget& budget) {
  return Lowering(pass, target, hoists, budget).run();
}

}  // namespace eltjit::jit

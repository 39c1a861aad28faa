#include "jit/lower/lower.hpp"

#include "jit/lower/tile.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

bool has_shared_loop(const std::vector<Loop>& loops) {
  return std::any_of(loops.begin(), loops.end(), [](const Loop& loop) { return loop.shared; });
}

class Lowering {
 public:
  Lowering(const core::Problem& problem, Isa isa, const Variant& variant)
      : context_{problem, isa}, builder_({isa}, variant.hoists), threaded_(variant.threaded) {}

  void lower(const Region& region) {
    region_ = &region;
    const bool is_shared = has_shared_loop(region.loops) ||
                           std::any_of(region.nests.begin(), region.nests.end(),
                                       [](const Nest& nest) { return has_shared_loop(nest.loops); });
    const bool runs_once = threaded_ && !is_shared;
    if (runs_once) enter_once();
    for (const Loop& loop : region.loops) enter(loop);
    for (const Nest& nest : region.nests) lower(nest);
    for (std::size_t loop = 0; loop < region.loops.size() + (runs_once ? 1 : 0); ++loop) builder_.leave();
  }

  Routine finish() { return builder_.finish(); }

 private:
  // Of a shared loop with one trip, just one task gets any.
  void enter_once() { builder_.enter(Scope::Kind::shared, 1, {}, ~TensorSet{0}); }

  void enter(const Loop& loop) {
    PerTensor strides{};
    TensorSet moved = 0;
    for (int tensor = 0; tensor < tensor_slots; ++tensor) {
      if (loop.strides[tensor] == 0) continue;
      const int size = tensor < core::max_tensors ? core::size_of(context_.problem.tensors[tensor].type) : 4;
      strides[tensor] = loop.strides[tensor] * loop.step * size;
      moved |= only(tensor);
    }
    builder_.enter(loop.shared ? Scope::Kind::shared : Scope::Kind::counted, loop.trips(), strides, moved);
  }

  void lower(const Nest& nest) {
    builder_.begin_nest();
    std::vector<std::int64_t> extents(nest.loops.size());
    lower_from(0, nest, extents, nest.start);
  }

  // The whole steps of one loop and then its remainder, each around the loops inside it.
  void lower_from(std::size_t depth, const Nest& nest, std::vector<std::int64_t>& extents,
                  const PerTensor& start) {
    if (depth == nest.loops.size()) return lower_tile(builder_, context_, nest, extents, start);
    const Loop& loop = nest.loops[depth];
    const bool is_emitted = loop.trips() > 1 || loop.shared;
    extents[depth] = loop.step;
    if (is_emitted) enter(loop);
    lower_from(depth + 1, nest, extents, start);
    if (loop.flush_period != 0) flush(is_emitted ? loop.flush_period : 1);
    if (is_emitted) builder_.leave();

    extents[depth] = loop.extent % loop.step;
    if (extents[depth] == 0) return;
    PerTensor rest = start;
    for (int tensor = 0; tensor < tensor_slots; ++tensor)
      rest[tensor] += loop.trips() * loop.step * loop.strides[tensor];
    if (loop.shared) enter_once();
    lower_from(depth + 1, nest, extents, rest);
    if (loop.flush_period != 0) flush(1);
    if (loop.shared) builder_.leave();
  }

  void flush(std::int64_t period) {
    const Nest& nest = region_->flush.value();
    if (period > 1) builder_.enter(Scope::Kind::periodic, period, {}, 0);
    std::vector<std::int64_t> extents(nest.loops.size());
    lower_from(0, nest, extents, nest.start);
    if (period > 1) builder_.leave();
  }

  TileContext context_;
  RoutineBuilder builder_;
  bool threaded_;
  const Region* region_ = nullptr;
};

}  // namespace

Routine lower(const Pass& pass, const core::Problem& problem, Isa isa, const Variant& variant) {
  Lowering lowering(problem, isa, variant);
  for (const Region& region : pass.regions) lowering.lower(region);
  return lowering.finish();
}

}  // namespace eltjit::jit

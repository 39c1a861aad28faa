#include "jit/plan/traffic.hpp"

#include <algorithm>
#include <cstdlib>

namespace eltjit::jit {
namespace {

double bytes_of(const Tensor& tensor, const Space& space) {
  if (tensor.whole_bytes != 0) return tensor.whole_bytes;
  double bytes = core::size_of(tensor.type);
  for_each_member(tensor.axes, [&](int axis) {
    const bool is_padded = tensor.padding > 0 && tensor.block.axis == axis;
    if (tensor.offset_along(axis, 1) != 0)
      bytes *= static_cast<double>(space.dims[axis].estimate() + (is_padded ? tensor.padding : 0));
  });
  return bytes;
}

// The elements that a nest writes in order and without a gap.
std::int64_t dense_run(const Nest& nest, int tensor, std::int64_t padding) {
  if (nest.loops.back().strides[tensor] != 1) return 1;
  Size run = nest.loops.back().extent + padding;
  bool is_in_tile = nest.loops.back().is_unrolled();
  for (auto loop = nest.loops.rbegin() + 1; loop != nest.loops.rend(); ++loop) {
    const bool runs_on = loop->strides[tensor] == run;
    // A tile that takes several rows must take them whole.
    if (loop->step > 1 && !(runs_on && is_in_tile)) return 1;
    if (!runs_on) break;
    run *= loop->extent;
    is_in_tile = is_in_tile && loop->is_unrolled();
  }
  return run.estimate();
}

// Whether each of a nest's vectors starts at a multiple of so many elements.
bool is_aligned(const Nest& nest, const Surroundings& around, int tensor, Size origin,
                std::int64_t elements) {
  // No vector starts anew in the loops that a fold runs through.
  const std::span loops = std::span(nest.loops).first(nest.loops.size() - nest.vector_loops + 1);
  const auto keeps_alignment = [&](const Loop& loop) {
    const bool is_cut_into_vectors = &loop == &loops.back();
    const bool has_odd_rows = !loop.extent.is_constant() && &loop != &nest.loops.back();
    const std::int64_t step = is_cut_into_vectors && !has_odd_rows ? loop.step : 1;
    return loop.extent == step || (loop.strides[tensor] * step).is_multiple_of(elements);
  };
  return (origin + nest.start[tensor]).is_multiple_of(elements) && keeps_alignment(nest.streams) &&
         around.all_loops(keeps_alignment) && std::ranges::all_of(loops, keeps_alignment);
}

// Bytes of a tensor that a nest visits without a jump, with any gaps shorter than a line.
std::int64_t run_bytes(const Nest& nest, int tensor, std::int64_t size) {
  std::int64_t run = size;
  bool has_jumped = false;
  for (auto loop = nest.loops.rbegin(); loop != nest.loops.rend(); ++loop) {
    const std::int64_t stride = std::abs(loop->strides[tensor].estimate()) * size;
    if (stride <= round_up(run, cache_line_bytes)) {
      run +=
          capped_product(stride, std::max<std::int64_t>((has_jumped ? loop->step : loop->length()) - 1, 0));
    } else {
      has_jumped = has_jumped || loop->trips() != 1;
    }
  }
  return run;
}

// A transposed tile walks several rows at once. If they are short and lie side by side, this is their size.
std::int64_t band_bytes(const Nest& nest, int tensor, std::int64_t size) {
  if (nest.tiling != Tiling::transposed) return 0;
  const Loop& row = nest.loops.back();
  const Loop& across = nest.loops.end()[-2];
  const std::int64_t row_bytes = across.strides[tensor].constant_part() * size;
  const bool is_band = row.strides[tensor] == 1 && row.trips() != 1 && across.strides[tensor] == row.extent;
  return is_band && row_bytes <= 4 * Tuning::long_run_bytes ? row_bytes * across.step : 0;
}

class Traffic {
 public:
  Traffic(Pass& pass, const PassSchedule& schedule, const Target& target)
      : pass_(pass),
        target_(target),
        is_in_l2_(schedule.distance == Distance::l2),
        is_near_(4 * schedule.bytes < static_cast<double>(target.l2_bytes)),
        is_in_memory_(schedule.distance == Distance::memory),
        walk_(is_in_memory_ ? target.tuning.in_memory : target.tuning.in_last_cache),
        large_(schedule.large),
        read_before_(schedule.read_before) {}

  void plan(Region& region, const Surroundings* outer) {
    const Surroundings around{region, outer};
    const bool looks_ahead = !is_near_ && prefetch_next_block(region);
    if (!is_in_l2_) turn_back(region);
    for (std::size_t index = 0; index < region.steps.size(); ++index) {
      if (Region* inner = region.steps[index].region()) {
        plan(*inner, &around);
        continue;
      }
      Nest& nest = *region.steps[index].nest();
      if (is_in_l2_ || large_of(nest) == 0) continue;
      std::optional<Nest> rest = looks_ahead ? std::nullopt : split_into_streams(nest);
      plan(nest, around, !looks_ahead);
      if (!rest) continue;
      plan(*rest, around, true);
      region.steps.emplace(region.steps.begin() + static_cast<std::ptrdiff_t>(++index), std::move(*rest));
    }
  }

 private:
  int size_of(int tensor) const { return core::size_of(pass_.tensors[tensor].type); }
  TensorSet large_of(const Nest& nest) const { return (nest.body->read | nest.body->written) & large_; }

  // In instructions for each vector's worth of bytes that it moves.
  double length_of(const Nest& nest) const {
    double vectors = 0;
    for_each_member(large_of(nest), [&](int tensor) {
      vectors += static_cast<double>(size_of(tensor)) / nest.body->lane_bytes;
    });
    return nest.body->cost / vectors;
  }

  // A long body looks so few lines ahead that it stalls at each new page.
  bool prefetches_long_runs(const Nest& nest) const {
    return length_of(nest) > Tuning::long_body || vector_bytes(target_.isa) == cache_line_bytes ||
           target_.tuning.prefetches_half_lines;
  }

  // A sweep that reads again more than L2 holds goes from the end to the start, so it begins with what is
  // still in the caches. Not if it reduces, since that would change the order of its sums.
  void turn_back(Region& region) {
    TensorSet read = region.reduces ? 0 : read_before_;
    for (std::size_t index = 0; index < region.steps.size(); ++index) {
      Nest* nest = region.steps[index].nest();
      if (nest == nullptr) continue;
      const TensorSet again = nest->body->read & large_ & read;
      if (nest->body->accumulated != 0) read |= nest->body->read;
      if (again == 0 || nest->body->accumulated != 0) continue;
      std::optional<Nest> tail = reverse_in_pieces(*nest, again);
      pass_.is_reversed |= nest->loops[0].is_reversed && !region.reduces && region.loops.empty();
      if (tail)
        region.steps.emplace(region.steps.begin() + static_cast<std::ptrdiff_t>(index++), std::move(*tail));
    }
  }

  // Within a piece it still goes forward, as the hardware's prefetchers like. Returns what is left at the
  // end.
  std::optional<Nest> reverse_in_pieces(Nest& nest, TensorSet tensors) const {
    std::int64_t bytes = 0;
    for_each_member(tensors,
                    [&](int tensor) { bytes += capped_product(points_in(nest.loops), size_of(tensor)); });
    const Loop outer = nest.loops[0];
    if (bytes < target_.l2_bytes / 2 || !outer.extent.is_constant()) return {};
    const std::int64_t piece =
        round_up(ceil_div(outer.length(), ceil_div(bytes, target_.l2_bytes / 8)), outer.step);
    const std::int64_t pieces = outer.length() / piece;
    if (pieces < 2) return {};
    Nest tail = nest;
    static_cast<Box&>(tail) = cut_to_multiple(nest, 0, piece);
    Loop back = factor_out(nest.loops[0], pieces, piece);
    nest.start.add(back.strides, pieces - 1);
    back.strides = back.strides * -1;
    back.is_reversed = true;
    nest.loops.insert(nest.loops.begin(), back);
    return tail.loops[0].extent != 0 ? std::optional(std::move(tail)) : std::nullopt;
  }

  // Cuts the outermost loop that is long enough into parts, which the nest then takes in turn. Returns what
  // is left of that loop.
  std::optional<Nest> split_into_streams(Nest& nest) const {
    const int streams =
        is_in_memory_ && !prefetches_long_runs(nest) ? target_.tuning.unprefetched_streams : walk_.streams;
    if (streams == 1 || nest.tiling == Tiling::transposed || !nest.body->borders.empty() ||
        length_of(nest) > Tuning::very_long_body)
      return {};
    const int lead = std::countr_zero(large_of(nest));
    const auto loop = std::ranges::find_if(nest.loops, [&](const Loop& it) {
      const std::int64_t part = it.length() / it.step / streams * it.step;
      return !it.is_reversed && is_within(nest.body->accumulated, it.strides.non_zero()) &&
             capped_product(part, std::abs(it.strides[lead].estimate())) * size_of(lead) >=
                 Tuning::min_stream_bytes;
    });
    if (loop == nest.loops.end()) return {};
    const auto index = static_cast<std::size_t>(loop - nest.loops.begin());
    Nest rest = nest;
    static_cast<Box&>(rest) = cut_to_multiple(nest, index, streams * loop->step);
    nest.streams = factor_out(*loop, streams, loop->extent / streams);
    return rest.loops[index].extent != 0 ? std::optional(std::move(rest)) : std::nullopt;
  }

  // A block is read by its first sweep and written by its last, and in between the memory would be idle. So
  // the first sweep asks for the block's outputs. The later ones ask for the next block's inputs, each for as
  // many as its length leaves time for.
  bool prefetch_next_block(Region& region) const {
    struct Sweep {
      Nest* nest;
      int tensors;  // That it moves to or from the memory.
    };
    std::vector<Sweep> sweeps;
    TensorSet wanted = 0;
    TensorSet outputs = 0;
    for (Step& step : region.steps) {
      Nest* nest = step.nest();
      if (nest == nullptr || !region.reduces || region.loops.empty()) continue;
      const std::int64_t points = points_in(nest->loops);
      // The next block must fit beside this one, in a nearer cache than it is in.
      if (points > (is_in_l2_ ? 2 * Tuning::block_points : Tuning::long_row_points)) return false;
      if (points < Tuning::block_points / 4 || (nest->loops.back().strides.non_zero() & large_) == 0)
        continue;
      const TensorSet written = nest->body->written & large_;
      sweeps.push_back({nest, std::popcount(written)});
      wanted |= nest->body->read & large_;
      if (!is_in_memory_ && walk_.store_ahead != 0) outputs |= written;
    }
    if (sweeps.size() < 2) return false;
    for_each_member(outputs, [&](int tensor) { sweeps[0].nest->prefetches.push_back({tensor, 0}); });
    for_each_member(wanted, [&](int tensor) {
      Sweep& idlest = *std::ranges::min_element(sweeps.begin() + 1, sweeps.end(), {}, [](const Sweep& it) {
        return (it.tensors + 1.0) / it.nest->body->cost;
      });
      ++idlest.tensors;
      idlest.nest->prefetches.push_back({tensor, region.loops.back().strides[tensor] * size_of(tensor)});
    });
    return true;
  }

  void plan(Nest& nest, const Surroundings& around, bool prefetches) {
    const Tuning& tuning = target_.tuning;
    if (tuning.avoids_distant_masks) nest.unmasked = large_ & nest.body->read;
    const double length = length_of(nest);
    if (is_in_memory_ && length <= Tuning::very_long_body) plan_streaming(nest, around);
    const bool is_long_body = length > Tuning::long_body;
    if (is_in_memory_ && !is_long_body && nest.body->accumulated == 0) {
      int widest = 1;
      for_each_member(large_of(nest), [&](int tensor) { widest = std::max(widest, size_of(tensor)); });
      nest.interleave =
          std::clamp(tuning.max_burst_bytes / (widest * nest.body->code.lanes()), 1, nest.interleave);
    }
    const bool in_long_runs = prefetches_long_runs(nest);
    if (prefetches)
      for_each_member(large_of(nest), [&](int tensor) { plan_prefetch(nest, tensor, in_long_runs); });
  }

  void plan_streaming(Nest& nest, const Surroundings& around) {
    nest.stream_bytes = vector_bytes(target_.isa);
    for_each_member(nest.body->written & large_, [&](int index) {
      const Tensor& tensor = pass_.tensors[index];
      const int size = size_of(index);
      const auto is_aligned_to = [&](int bytes) {
        return is_aligned(nest, around, index, tensor.origin, bytes / size);
      };
      const std::int64_t run = dense_run(nest, index, contains(nest.padded(), index) ? tensor.padding : 0);
      if (!tensor.is_argument() || tensor.is_view || run * size < Tuning::long_run_bytes ||
          !is_aligned_to(quad_bytes))
        return;
      nest.streamed |= only(index);
      if (!is_aligned_to(nest.stream_bytes)) nest.stream_bytes = quad_bytes;
    });
    pass_.streamed |= nest.streamed;
  }

  // Only the plan knows what follows a short run or a band.
  void plan_prefetch(Nest& nest, int tensor, bool in_long_runs) const {
    const std::int64_t ahead = contains(nest.body->written, tensor) ? walk_.store_ahead : walk_.load_ahead;
    if (ahead == 0 || nest.loops.back().strides[tensor].estimate() < 0) return;
    const std::int64_t run = round_up(run_bytes(nest, tensor, size_of(tensor)), cache_line_bytes);
    if (contains(nest.streamed, tensor)) {
      if (in_long_runs && target_.tuning.opens_streamed_pages)
        nest.prefetches.push_back({tensor, std::nullopt});
    } else if (const std::int64_t band = band_bytes(nest, tensor, size_of(tensor)); band > 0) {
      nest.prefetches.push_back({tensor, band});
    } else if (run < Tuning::long_run_bytes || in_long_runs) {
      nest.prefetches.push_back({tensor, run < Tuning::long_run_bytes ? std::min(run, ahead) : ahead});
    }
  }

  Pass& pass_;
  const Target& target_;
  bool is_in_l2_;
  bool is_near_;  // So small that none of it leaves L2.
  bool is_in_memory_;
  Walk walk_;
  TensorSet large_;
  TensorSet read_before_;
};

}  // namespace

void choose_traffic(const Context& context, PassSchedule& pass, Distance if_unknown) {
  std::array<double, max_pass_tensors> bytes{};
  for_each_member(pass.phases.lasting, [&](int index) {
    const Tensor& tensor = pass.phases.tensors[index];
    if (tensor.kind != Tensor::Kind::counter) pass.bytes += bytes[index] = bytes_of(tensor, context.space);
  });
  const double most = std::ranges::max(bytes);
  for_each_member(pass.phases.lasting,
                  [&](int it) { pass.large |= bytes[it] > 0 && 8 * bytes[it] >= most ? only(it) : 0; });
  const Target& target = context.target;
  pass.distance = target.departures.distance.value_or(
      !context.space.points(pass.stage.domain).is_constant()        ? if_unknown
      : pass.bytes > static_cast<double>(target.last_cache_share()) ? Distance::memory
      : pass.bytes > static_cast<double>(target.l2_bytes)           ? Distance::last_cache
                                                                    : Distance::l2);
  if (context.scatters()) pass.distance = Distance::l2;  // Its points keep their order.
}

void add_traffic(Pass& pass, const PassSchedule& schedule, const Target& target) {
  if (schedule.distance != Distance::l2 || pass.scratch_bytes != 0)
    Traffic(pass, schedule, target).plan(pass.root, nullptr);
}

}  // namespace eltjit::jit

#include "jit/plan/region.hpp"

#include "jit/plan/summation.hpp"
#include "jit/plan/tiling.hpp"
#include "jit/plan/traffic.hpp"

#include <algorithm>
#include <numeric>

namespace eltjit::jit {
namespace {

// In elements: all that a region keeps on the stack, which should leave room in L1.
constexpr std::int64_t stack_budget = 6 << 10;
// A sweep of this many points hides the wait for staged values.
constexpr std::int64_t long_sweep = 8 << 10;
// Without those a short sweep is better: the memory then streams on while its sums are finished.
constexpr std::int64_t short_sweep = 512;
// Past this many, even a finish that fills no vector is hidden, and threads get more pieces.
constexpr std::int64_t very_long_sweep = 128 << 10;

std::int64_t capped_product(std::int64_t a, std::int64_t b) {
  return std::min(a, very_long_sweep) * std::min(b, very_long_sweep);
}

Box linear_box(int tensor, std::int64_t elements) {
  Box box;
  box.loops.emplace_back().extent = elements;
  box.loops[0].strides[tensor] = 1;
  return box;
}

// Sets the flush period of the loop at which the additions would pass the limit. Returns their depth.
std::int64_t schedule_flushes(Nest& nest) {
  std::int64_t depth = 1;
  for (auto loop = nest.loops.rbegin(); loop != nest.loops.rend(); ++loop) {
    const std::int64_t trips = loop->repeats ? ceil_div(loop->extent, loop->step) : 1;
    if (trips > max_sum_depth / depth) {
      loop->flush_period =
          static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(max_sum_depth / depth)));
      return max_sum_depth + 1;
    }
    depth *= trips;
  }
  return depth;
}

class RegionPlanner {
 public:
  RegionPlanner(Pass& pass, const core::Problem& problem, Sweep& sweep, const Target& target)
      : pass_(pass),
        problem_(problem),
        sweep_(sweep),
        target_(target),
        lanes_(vector_bytes(target.isa) / 4) {}

  void add_all() {
    const auto arrays = static_cast<std::int64_t>(sweep_.staged.size() + 2 * sweep_.sums.size());
    room_ = std::max<std::int64_t>(stack_budget / arrays / lanes_, 4) * lanes_;
    make_bodies(room_, room_);
    TensorSet tensors = main_->read | main_->written | (stage_ ? stage_->read : 0);
    for (const Binding& sum : sweep_.sums) tensors |= only(sum.port.tensor);
    if (sweep_.chunks.count > 1) tensors |= only(sweep_.chunks.workspace);
    tensors &= argument_tensors;
    lead_ = lead_tensor(*main_, problem_);
    repeats_ = cover_space(problem_, tensors, ~sweep_.kept);
    for (Box& box : repeats_) {
      simplify(box.loops, lead_);
      for (Loop& loop : box.loops) loop.repeats = true;
    }
    kept_boxes_ = cover_space(problem_, tensors, sweep_.kept);
    for (Box& kept : kept_boxes_) simplify(kept.loops, lead_);
    results_ = sweep_.sums;
    if (sweep_.chunks.count > 1) return add_in_chunks();
    for (const Box& kept : kept_boxes_) add(kept);
  }

 private:
  // The outermost summed loop of the largest box makes equal chunks. All that is left makes one more.
  void add_in_chunks() {
    Chunks& chunks = sweep_.chunks;
    std::vector<Box> rest = std::move(repeats_);
    Box& largest = rest.front();
    if (largest.loops.empty()) largest.loops.emplace_back().repeats = true;
    const std::int64_t extent = largest.loops[0].extent;
    std::int64_t size = ceil_div(extent, chunks.count);
    if (size > 1024) size = round_up(size, 64);  // Whole tiles and cache lines, where that is cheap.
    const std::int64_t whole = extent / size;
    if (extent % size != 0) rest.push_back(cut_off(largest, 0, whole * size));
    repeats_ = {rest.front()};
    rest.erase(rest.begin());
    Loop chunk_loop = factor_out(repeats_[0].loops[0], size);
    chunk_loop.strides[chunks.workspace] = chunks.port(1, 0).offset;
    const std::size_t first = pass_.regions.size();
    add_chunk(0);
    for (Region& region : std::span(pass_.regions).subspan(first))
      region.loops.insert(region.loops.begin(), chunk_loop);

    chunks.count = whole;
    repeats_ = std::move(rest);
    if (!repeats_.empty()) add_chunk(chunks.count++);
  }

  void add_chunk(std::int64_t chunk) {
    for (std::int64_t sum = 0; sum < std::ssize(results_); ++sum)
      results_[sum].port = sweep_.chunks.port(chunk, sum);
    for (const Box& kept : kept_boxes_) add(kept);
  }

  bool has_sums() const { return !sweep_.sums.empty(); }

  // Each staged value and each sum has an array on the stack.
  void make_bodies(std::int64_t staged_length, std::int64_t sum_length) {
    if (main_ && staged_length == staged_length_ && sum_length == sum_length_) return;
    staged_length_ = staged_length;
    sum_length_ = sum_length;
    std::vector<Binding> staged = sweep_.staged;
    for (std::size_t index = 0; index < staged.size(); ++index) {
      staged[index].port.offset = static_cast<std::int64_t>(index) * staged_length;
    }
    std::vector<Binding> wanted = sweep_.outputs;
    for (std::size_t index = 0; index < sweep_.sums.size(); ++index) {
      const Port port{partial_sums_tensor, DType::f32, static_cast<std::int64_t>(index) * sum_length};
      wanted.push_back({sweep_.sums[index].node, port, true});
    }
    // With one array of each kind, no offset depends on a length.
    if (main_ && staged.size() <= 1 && sweep_.sums.size() <= 1) return;
    main_ = std::make_shared<Body>(make_body("compute", problem_, target_, wanted, staged));
    if (!staged.empty()) stage_ = std::make_shared<Body>(make_body("stage", problem_, target_, staged));
  }

  Nest joined(const Box& kept, const Box& repeat) const {
    Nest nest{kept, main_};
    nest.loops.insert(nest.loops.begin(), repeat.loops.begin(), repeat.loops.end());
    for (int tensor = 0; tensor < tensor_slots; ++tensor) nest.start[tensor] += repeat.start[tensor];
    nest.borders_padding |= repeat.borders_padding;
    sort_loops(nest.loops, lead_);
    return nest;
  }

  // Finds how much of `kept` goes on the stack; the rest becomes the region's own loops.
  void add(Box kept) {
    Nest sample = joined(kept, repeats_.empty() ? Box{} : repeats_[0]);
    choose_vector_loop(sample, lead_, target_);
    const Loop& row = sample.loops.back();
    SumLayout layout{static_cast<std::int64_t>(sweep_.sums.size())};
    if (has_sums() && row.repeats) {
      layout.spread = lanes_;
    } else if (has_sums() && sample.tiling == Tiling::folded && repeats_.size() == 1 &&
               std::lcm<std::int64_t>(row.extent, lanes_) <= room_) {
      layout.spread = lanes_ / std::gcd<std::int64_t>(row.extent, lanes_);
      layout.spacing = row.extent;
    }

    Region region;
    kept.loops.clear();
    std::int64_t held = 1;
    std::int64_t swept = 1;
    bool is_repeated = false;
    for (auto loop = sample.loops.rbegin(); loop != sample.loops.rend(); ++loop) {
      is_repeated = is_repeated || loop->repeats;
      std::int64_t taken = loop->extent;
      if (!loop->repeats) {
        taken = region.loops.empty() ? std::min(taken, share(held, swept, is_repeated, layout)) : 1;
        if (loop->extent % taken != 0) return add_halves(sample, sample.loops.rend() - loop - 1, taken, kept);
        Loop inner = *loop;
        if (taken < loop->extent) region.loops.insert(region.loops.begin(), factor_out(inner, taken));
        if (taken > 1 || kept.loops.empty()) kept.loops.insert(kept.loops.begin(), inner);
        held *= held == 1 && layout.spread == 1 && !is_repeated ? round_up(taken, lanes_) : taken;
      }
      swept = capped_product(swept, taken);
    }
    fill(region, std::move(kept), layout);
  }

  // How many indices of the next kept loop to hold, beside `held` elements that `swept` points visit.
  std::int64_t share(std::int64_t held, std::int64_t swept, bool is_repeated, const SumLayout& layout) const {
    const std::int64_t fitting = std::max<std::int64_t>(room_ / (held * layout.spread), 1);
    if (!is_repeated) return fitting;
    if (swept >= very_long_sweep) return 1;
    const auto wanted = static_cast<std::uint64_t>(
        std::max(ceil_div(stage_ ? long_sweep : short_sweep, swept), ceil_div(lanes_, held)));
    return static_cast<std::int64_t>(
        std::min(std::bit_ceil(wanted), std::bit_floor(static_cast<std::uint64_t>(fitting))));
  }

  // Plans apart the whole multiples of `unit` in one kept loop, and what is left of it.
  void add_halves(const Nest& sample, std::ptrdiff_t loop, std::int64_t unit, Box kept) {
    const auto is_kept = [](const Loop& it) { return !it.repeats; };
    kept.loops.clear();
    std::copy_if(sample.loops.begin(), sample.loops.end(), std::back_inserter(kept.loops), is_kept);
    const auto index =
        static_cast<std::size_t>(std::count_if(sample.loops.begin(), sample.loops.begin() + loop, is_kept));
    Box rest = cut_off(kept, index, kept.loops[index].extent / unit * unit);
    add(std::move(kept));
    add(std::move(rest));
  }

  // Gives the loops of `kept` their strides on the stack. With sums, its last is the vector loop, unless
  // the partial sums are spread over whole vectors.
  void lay_out(Box& kept, SumLayout& layout) {
    std::int64_t staged_length = 1;
    layout.length = layout.spacing == 1 ? layout.spread : 1;
    for (auto loop = kept.loops.rbegin(); loop != kept.loops.rend(); ++loop) {
      loop->strides[staged_tensor] = stage_ ? staged_length : 0;
      staged_length *= loop->extent;
      loop->strides[partial_sums_tensor] = has_sums() ? layout.length : 0;
      layout.length =
          round_up(layout.length * loop->extent * (layout.length == 1 ? layout.spread : 1), lanes_);
    }
    staged_length = round_up(staged_length, lanes_);
    make_bodies(staged_length, layout.length);
    pass_.staged_bytes =
        std::max(pass_.staged_bytes, 4 * staged_length * static_cast<std::int64_t>(sweep_.staged.size()));
  }

  Nest make_summing_nest(Box kept, const Box& repeat, const SumLayout& layout) const {
    // The vector loop is the one that the layout was made for, whatever this box would choose.
    const bool is_folded = layout.spacing > 1;
    std::optional<Loop> kept_row;
    if (layout.spread == 1 || is_folded) {
      kept_row = kept.loops.back();
      kept.loops.pop_back();
    }
    Nest nest = joined(kept, repeat);
    if (layout.spread > 1) {
      const auto last =
          std::find_if(nest.loops.rbegin(), nest.loops.rend(), [](const Loop& loop) { return loop.repeats; });
      if (last != nest.loops.rend()) {
        std::rotate(nest.loops.rbegin(), last, last + 1);
      } else {
        nest.loops.emplace_back();
      }
    }
    if (kept_row) nest.loops.push_back(*kept_row);
    if (is_folded) {
      nest.tiling = Tiling::folded;
      nest.sum_period = layout.spread * layout.spacing;
      nest.loops.back().strides[partial_sums_tensor] = 0;
    }
    nest.is_in_memory = outgrows_caches(problem_, main_->read | main_->written, target_);
    unroll(nest, target_);
    return nest;
  }

  void fill(Region& region, Box kept, SumLayout layout) {
    lay_out(kept, layout);
    if (stage_) region.nests.push_back(make_nest(kept, stage_, staged_tensor, target_));
    if (has_sums()) {
      add_sums(region, kept, layout);
    } else {
      for (const Box& repeat : repeats_)
        region.nests.push_back(make_nest(joined(kept, repeat), main_, lead_, target_));
    }
    pass_.regions.push_back(std::move(region));
  }

  void add_sums(Region& region, const Box& kept, SumLayout layout) {
    std::vector<Nest> sweeps;
    std::int64_t depth = 0;
    for (const Box& repeat : repeats_)
      depth += schedule_flushes(sweeps.emplace_back(make_summing_nest(kept, repeat, layout)));
    layout.has_totals = depth > max_sum_depth;
    pass_.sums_bytes = std::max(pass_.sums_bytes, 4 * layout.elements());

    const auto over_sums = [&](std::int64_t elements, Body body) {
      return make_nest(linear_box(all_sums_tensor, elements), std::make_shared<Body>(std::move(body)),
                       all_sums_tensor, target_);
    };
    if (layout.has_totals)
      region.flush = over_sums(layout.sums * layout.length, make_flush_body(target_, layout));
    if (sweeps.size() == 1 && depth == 1 && sweeps[0].tiling != Tiling::folded) {
      sweeps[0].starts_sums = true;
    } else {
      region.nests.push_back(
          over_sums(layout.elements(), make_zero_body("clear the partial sums", target_, {all_sums_tensor})));
    }
    for (Nest& nest : sweeps) {
      if (region.flush && &nest != sweeps.data()) region.nests.push_back(*region.flush);
      region.nests.push_back(std::move(nest));
    }
    const auto finish = std::make_shared<Body>(make_finish_body(target_, layout, results_));
    region.nests.push_back(make_nest(kept, finish, partial_sums_tensor, target_));
  }

  Pass& pass_;
  const core::Problem& problem_;
  Sweep& sweep_;
  const Target& target_;
  std::int64_t lanes_;
  std::int64_t room_ = 0;  // Elements for each array on the stack.
  std::int64_t staged_length_ = 0;
  std::int64_t sum_length_ = 0;
  int lead_ = 0;
  std::vector<Box> kept_boxes_;
  std::vector<Box> repeats_;
  std::vector<Binding> results_;  // Where the sums are finished.
  std::shared_ptr<const Body> main_;
  std::shared_ptr<const Body> stage_;
};

}  // namespace

void add_regions(Pass& pass, const core::Problem& problem, Sweep& sweep, const Target& target) {
  RegionPlanner(pass, problem, sweep, target).add_all();
}

}  // namespace eltjit::jit

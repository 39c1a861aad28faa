#include "jit/plan/shapes.hpp"

#include "jit/vector/places.hpp"

#include <algorithm>
#include <numeric>

namespace eltjit::jit {
namespace {

// Instructions that combine the lanes of one vector of partial results.
constexpr double lane_fold_cost = 8;
// For each point, if padding that no vector runs into takes stores of its own.
constexpr double stranded_padding_cost = 4;
// For each vector, if the rest of its cache lines has to wait for another sweep.
constexpr double revisit_cost = 2;

double ratio(std::int64_t a, std::int64_t b) { return static_cast<double>(a) / static_cast<double>(b); }

// Whether the lanes of a vector along `loop` meet neighbouring partial results in these accumulators.
bool suits(const Nest& nest, const Loop& loop, TensorSet accumulators) {
  return std::ranges::all_of(nest.accumulators, [&](const Accumulator& it) {
    const bool is_spread_over_lanes = it.spread > 1 && it.spacing == 1;
    return !contains(accumulators, it.tensor) || loop.strides[it.tensor] == (is_spread_over_lanes ? 0 : 1);
  });
}

class Chooser {
 public:
  Chooser(const Nest& nest, TensorSet movable, const Target& target)
      : nest_(nest),
        loops_(nest.loops),
        body_(*nest.body),
        target_(target),
        unit_(target),
        lanes_(unit_.bytes / body_.lane_bytes),
        fixed_(body_.accumulated & ~movable),
        accessed_((body_.read | body_.written) & ~body_.accumulated & ~body_.folded & ~body_.counters &
                  ~movable) {
    // The order in which a sum adds depends on the ISA alone.
    if (body_.accumulated != 0) unit_.has_vbmi = false;
  }

  std::optional<Shape> run() {
    // An outer loop is a candidate only while those inside it are too short to matter to the caches.
    const std::int64_t short_run = cache_line_bytes / std::min(body_.lane_bytes, 4);
    std::int64_t inside = 1;
    for (std::size_t index = loops_.size(); index-- > 0;) {
      if (best_.cost < Shape::never && inside >= short_run && loops_[index + 1].strides[nest_.lead] != 0)
        break;
      if (loops_[index].scan_rank <= 1 && suits(nest_, loops_[index], fixed_)) consider({index, index}, 1);
      inside = std::min(inside, short_run) * std::min(loops_[index].length(), short_run);
    }
    if (best_.cost == Shape::never) return std::nullopt;
    if (fixed_ == 0 && !body_.scans) consider_folds();
    return best_;
  }

 private:
  void consider_folds() {
    std::int64_t inner = 1;
    for (std::size_t first = loops_.size() - 1; first-- > 0;) {
      const Loop& whole = loops_[first + 1];
      inner = capped_product(inner, whole.length());
      if (!whole.extent.is_constant() || inner % lanes_ == 0 || (whole.padded & body_.written) != 0) return;
      if (body_.accumulated != 0 && !wraps_around_accumulator(first)) return;
      const std::int64_t period = period_of(loops_[first], inner);
      if (period > 1) consider({first, loops_.size() - 1, period}, inner);
    }
  }

  // Only then can partial results follow a fold.
  bool wraps_around_accumulator(std::size_t first) const {
    return first + 2 == loops_.size() && std::has_single_bit(body_.accumulated) &&
           (loops_[first].strides.non_zero() & body_.accumulated) == 0 &&
           (loops_.back().strides.non_zero() & body_.accumulated) != 0;
  }

  // The indices of `outer` that fill whole vectors. If those are too many, short rows make do with the count
  // that wastes the fewest lanes.
  std::int64_t period_of(const Loop& outer, std::int64_t inner) const {
    const std::int64_t most =
        std::clamp<std::int64_t>(Tuning::tile_budget / body_.cost, 1, most_folded_vectors());
    const std::int64_t exact = lanes_ / std::gcd<std::int64_t>(inner, lanes_);
    if (inner <= most * lanes_ / exact) return exact;
    if (body_.accumulated != 0 || !outer.extent.is_constant() || inner >= 2 * lanes_) return 1;
    const std::int64_t longest = most * lanes_ / inner;
    if (outer.length() <= longest) return outer.length();
    std::int64_t best = 1;
    for (std::int64_t period = 2; period <= longest; ++period) {
      if (ceil_div(period * inner, lanes_) * best < ceil_div(best * inner, lanes_) * period) best = period;
    }
    return best;
  }

  std::int64_t most_folded_vectors() const {
    const std::int64_t bytes = capped_product(points_in(loops_), body_.lane_bytes);
    const bool is_in_l2 = body_.accumulated == 0 && bytes > target_.l1_bytes && bytes <= target_.l2_bytes;
    const std::int64_t in_l2 = target_.tuning.max_folded_bytes_in_l2 / unit_.bytes;
    return is_in_l2 ? std::min(in_l2, Tuning::max_folded_vectors) : Tuning::max_folded_vectors;
  }

  // `inner` is the points of the vectors' loops but the first.
  void consider(Shape shape, std::int64_t inner) {
    const Loop& outer = loops_[shape.first];
    const std::int64_t length = std::max<std::int64_t>(outer.length(), 1);
    const std::int64_t step = shape.first == shape.last ? length : std::min(shape.period, length);
    const double points = static_cast<double>(length) * static_cast<double>(inner);
    const auto vectors = [&](std::int64_t indices) {
      return static_cast<double>(ceil_div(indices * inner, lanes_));
    };
    const std::int64_t trips = length / step;
    const double share = (static_cast<double>(trips) * vectors(step) + vectors(length % step)) / points;
    const std::int64_t tails = (step * inner % lanes_ != 0 ? trips : 0) + (length % step != 0 ? 1 : 0);
    shape.cost =
        body_.cost * share + static_cast<double>(tails * tails_of(shape)) / points + cost_of_ends(shape);
    if (shape.cost >= best_.cost) return;
    price_moves(shape, step * inner);
    shape.moves += gathering_moves(shape);
    shape.cost += shape.moves * share;
    const bool is_too_long = shape.first != shape.last && vectors(step) > 1 &&
                             vectors(step) * shape.moves * (shape.across ? 4 : 1) > 2 * Tuning::tile_budget;
    if (shape.cost < best_.cost && !is_too_long) best_ = shape;
  }

  // Lanes with offsets of their own are moved one by one.
  double gathering_moves(const Shape& shape) const {
    TensorSet moved = 0;
    for (std::size_t loop = shape.first; loop <= shape.last; ++loop) moved |= loops_[loop].strides.non_zero();
    const auto gathers = [&](const Port& port) { return port.offset_type && (port.steering & moved) != 0; };
    return 2.0 * lanes_ *
           static_cast<double>(std::ranges::count_if(body_.inputs, gathers) +
                               std::ranges::count_if(body_.results, gathers, &Result::port));
  }

  // The tensors for which a partial vector takes more than one move.
  int tails_of(const Shape& shape) const {
    const Loop& row = loops_[shape.last];
    return std::popcount(accessed_ & row.strides.non_zero() & ~(shape.first == shape.last ? row.padded : 0));
  }

  // Of padding, and of a reduction along the vectors, which ends by combining their lanes.
  double cost_of_ends(const Shape& shape) const {
    const Loop& row = loops_[shape.last];
    double cost = (nest_.borders_padding & body_.written & ~row.padded) != 0 ? stranded_padding_cost : 0;
    for_each_member(body_.accumulated & ~row.strides.non_zero(), [&](int tensor) {
      double repetitions = 1;
      for (const Loop& loop : loops_)
        repetitions *= loop.strides[tensor] == 0 ? static_cast<double>(loop.length()) : 1;
      cost +=
          lane_fold_cost * body_.parts / (body_.scans ? std::min<double>(repetitions, lanes_) : repetitions);
    });
    return cost;
  }

  // For vectors that are cut from so many points.
  void price_moves(Shape& shape, std::int64_t points) const {
    std::array<double, 64> direct;  // NOLINT(*-member-init): only those of `scattered` are read
    TensorSet scattered = 0;
    for_each_member(accessed_, [&](int tensor) {
      direct[tensor] = direct_moves(shape, tensor, points);
      if (contains(body_.indexed, tensor))
        direct[tensor] *= static_cast<double>(
            std::max<std::int64_t>(std::ranges::count(body_.inputs, tensor, &Port::tensor), 1));
      if (direct[tensor] > 0) scattered |= only(tensor);
    });
    if (scattered == 0) return;
    const auto price = [&](std::optional<std::size_t> across) {
      Shape priced = shape;
      priced.across = across;
      for_each_member(scattered, [&](int tensor) {
        double moves = direct[tensor];
        const std::optional<std::size_t> next = loop_along_lines(shape, tensor);
        if (next && next != across) moves += revisit_cost;
        if (next && next == across && loops_[*next].strides[tensor] == 1 &&
            !contains(body_.indexed, tensor)) {
          const double transposing = transposed_moves(tensor, loops_[*next], points);
          if (transposing < moves) priced.transposed |= only(tensor);
          moves = std::min(moves, transposing);
        }
        priced.moves += moves;
      });
      return priced;
    };
    Shape best = price(std::nullopt);
    const bool can_cross =
        body_.cost <= Tuning::max_transposed_cost && (shape.first == shape.last || body_.accumulated == 0);
    for_each_member(can_cross ? scattered : 0, [&](int tensor) {
      const Shape crossed = price(loop_along_lines(shape, tensor));
      if (crossed.moves < best.moves) best = crossed;
    });
    shape = best;
  }

  // The loop outside the vectors that goes on through a tensor's cache lines, if they use only part of each.
  std::optional<std::size_t> loop_along_lines(const Shape& shape, int tensor) const {
    const Loop& row = loops_[shape.last];
    const Size run = row.strides[tensor] == 1 ? row.extent : 1;
    if (run.estimate() >= cache_line_bytes / size_of(tensor)) return std::nullopt;
    for (std::size_t loop = 0; loop < loops_.size(); ++loop) {
      if (loops_[loop].strides[tensor] == run && loops_[loop].scan_rank <= 1 &&
          (loop < shape.first || loop > shape.last))
        return loop;
    }
    return std::nullopt;
  }

  int size_of(int tensor) const {
    const auto input = std::ranges::find(body_.inputs, tensor, &Port::tensor);
    if (input != body_.inputs.end()) return core::size_of(input->type);
    return core::size_of(
        std::ranges::find(body_.results, tensor, [](const Result& it) { return it.port.tensor; })->port.type);
  }

  // As the first vector and one in the middle take them.
  double direct_moves(const Shape& shape, int tensor, std::int64_t points) const {
    Size dense = 1;
    for (std::size_t loop = shape.last + 1; loop-- > shape.first && dense != 0;) {
      dense = loops_[loop].strides[tensor] == dense ? dense * loops_[loop].extent : 0;
    }
    if (dense != 0 || (loops_[shape.first].strides[tensor] == 0 && is_hoisted(shape))) return 0;
    const int size = size_of(tensor);
    const std::int64_t lanes = std::min(lanes_, unit_.bytes / size);
    const auto cost_from = [&](std::int64_t point) {
      const Places places = places_of(shape, tensor, point, std::min(lanes, points - point));
      const bool is_store = contains(body_.written, tensor);
      return (is_store ? store_route(unit_, size, places) : load_route(unit_, size, places)).cost - 1;
    };
    const std::int64_t middle = shape.first == shape.last ? 0 : points / lanes / 2 * lanes;
    const double cost = middle == 0 ? cost_from(0) : (cost_from(0) + cost_from(middle)) / 2;
    return points > lanes ? cost * ratio(lanes_, lanes) : cost;
  }

  // Whether what does not move with the first loop is loaded once for many vectors.
  bool is_hoisted(const Shape& shape) const {
    return shape.first == shape.last || loops_[shape.first].length() >= 2 * shape.period;
  }

  Places places_of(const Shape& shape, int tensor, std::int64_t first, std::int64_t count) const {
    Places places;
    for (std::int64_t point = first; point < first + count; ++point) {
      Place place{0, 0};
      std::int64_t rest = point;
      for (std::size_t loop = shape.last + 1; loop-- > shape.first;) {
        const Size stride = loops_[loop].strides[tensor];
        const std::int64_t index = loop == shape.first ? rest : rest % loops_[loop].length();
        if (loop != shape.first) rest /= loops_[loop].length();
        place.offset += stride.constant_part() * index;
        if (!stride.is_constant())
          place.pointer = static_cast<int>(place.pointer * loops_[loop].length() + index);
      }
      places.add(place);
    }
    return places;
  }

  // Each lane moves its rows in one piece, and the shuffles of a square serve all of them.
  double transposed_moves(int tensor, const Loop& across, std::int64_t points) const {
    const int size = size_of(tensor);
    const bool is_store = contains(body_.written, tensor);
    const int lane_size = body_.lane_bytes < 4 ? size : std::max(size, 4);
    const std::int64_t length = std::max<std::int64_t>(across.length(), 1);
    const std::int64_t most_rows = quad_bytes / (is_store ? lane_size : size);
    const double rows = ratio(length, ceil_div(length, most_rows));
    const auto count = static_cast<double>(std::min<std::int64_t>(lanes_, points));
    const double piece = (length < most_rows ? 1.5 : 1) * (is_store ? size == lane_size ? 1.5 : 2.5 : 1);
    const unsigned height = quad_bytes / lane_size;
    const double shuffles = ratio(lanes_ * lane_size, unit_.bytes) * height * std::countr_zero(height);
    const double unpacking = size == lane_size ? 0 : is_store ? 4 : 1;
    return (count * piece + shuffles) / rows + unpacking - 1;
  }

  const Nest& nest_;
  const std::vector<Loop>& loops_;
  const Body& body_;
  const Target& target_;
  VectorUnit unit_;
  int lanes_;
  TensorSet fixed_;
  TensorSet accessed_;  // The tensors that are loaded or stored lane by lane.
  Shape best_;
};

}  // namespace

std::optional<Shape> choose_shape(const Nest& nest, TensorSet movable, const Target& target) {
  return Chooser(nest, movable, target).run();
}

}  // namespace eltjit::jit

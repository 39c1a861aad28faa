#include "jit/operators/reducers.hpp"

#include "jit/operators/conversions.hpp"
#include "jit/operators/operators.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace eltjit::jit {
namespace {

using core::Reduction;

// The most vectors that a tile does at once.
using Batch = std::array<Tuple, quad_bytes>;

bool is_moments(Reduction how) { return how >= Reduction::centre && how <= Reduction::squared_deviations; }
bool is_position(Reduction how) { return how == Reduction::argmax || how == Reduction::argmin; }

template <class Combine>
Tuple by_pairs(std::span<Tuple> tuples, Combine combine) {
  for (std::size_t gap = 1; gap < tuples.size(); gap *= 2) {
    for (std::size_t index = 0; index + gap < tuples.size(); index += 2 * gap)
      tuples[index] = combine(tuples[index], tuples[index + gap]);
  }
  return tuples[0];
}

// ---- Products: a mantissa in [1, 2) and an exponent, so that no order of the factors overflows ----

// A zero, an infinity or a NaN is its own mantissa.
Tuple split_exponent(Vec x) {
  const bool is_f32 = x.type == Type::f32;
  const unsigned mantissa_bits = is_f32 ? 23 : 52;
  const double bias = is_f32 ? 127 : 1023;
  const Vec exponent_field = x.constant(std::numeric_limits<double>::infinity());
  const Vec integer = x.as_integer();
  const Vec is_subnormal = compare(integer & exponent_field, Compare::eq, integer.constant(0));
  const Vec normal = x * select(is_subnormal, x.constant(0x1p64), x.constant(1));
  const Vec field = shift_right(normal.as_integer() & exponent_field, mantissa_bits);
  const Vec is_special = compare(field, Compare::eq, field.constant(0)) |
                         compare(field, Compare::eq, field.constant(2 * bias + 1));
  const Vec exponent = field - select(is_subnormal, field.constant(bias + 64), field.constant(bias));
  return {select(is_special, normal, and_not(exponent_field, normal) | x.constant(1)), exponent.as(x.type)};
}

// The mantissa grows by a bit with each factor.
Tuple multiply(const Tuple& a, const Tuple& b) { return {a[0] * b[0], int_add(a[1], b[1])}; }

Tuple normalised(const Tuple& product) {
  const Tuple parts = split_exponent(product[0]);
  return {parts[0], int_add(parts[1], product[1])};
}

Vec join_exponent(const Tuple& product) {
  const Vec exponent = product[1].as_integer();
  const double limit = product[0].type == Type::f32 ? 250 : 2040;
  return scale(product[0],
               to_float(raw_max(raw_min(exponent, exponent.constant(limit)), exponent.constant(-limit))));
}

// ---- argmax and argmin: a value and its position ----

// Whether `a` comes strictly before `b` in the order that starts with NaN.
Vec beats(Reduction how, Vec a, Vec b) {
  const auto [high, low] = how == Reduction::argmax ? std::pair(a, b) : std::pair(b, a);
  if (!is_float(a.type)) return compare(high, Compare::gt, low);
  const Vec is_number = compare(b, Compare::eq, b);
  return is_number & compare(high, Compare::not_le, low);
}

// Within a tile, positions are one counter plus constants. Picking among those saves an addition for each.
Vec pick_position(Vec takes_b, Vec a, Vec b) {
  const auto split = [](Vec it) {
    const bool is_sum = it.definition().primitive == Primitive::add && !is_float(it.definition().type);
    return is_sum ? std::pair(it.operand(0), it.operand(1)) : std::pair(it, it.bits(0));
  };
  const auto [base_a, offset_a] = split(a.as_integer());
  const auto [base_b, offset_b] = split(b.as_integer());
  return base_a.id == base_b.id ? (base_a + select(takes_b, offset_b, offset_a)).as(a.type)
                                : select(takes_b, b, a);
}

Tuple pick(Vec takes_b, const Tuple& a, const Tuple& b) {
  return {select(takes_b, b[0], a[0]), pick_position(takes_b, a[1], b[1])};
}

// ---- Moments: a count, a centre, and the sums of the deviations from that and of their squares ----

// The centre is each lane's first point. Few points follow it, so even an outlier there costs few bits.
Tuple update_moments(Tuple so_far, std::span<const Points> batch) {
  const Vec zero = batch[0].value.constant(0);
  const auto masked = [&](const Points& points, Vec value, Vec rest) {
    return points.mask ? select(points.mask, value, rest) : value;
  };
  auto& [count, centre, sum, squares] = so_far;
  if (!count || !count.known()) {
    Vec first = zero;
    for (auto points = batch.rbegin(); points != batch.rend(); ++points)
      first = masked(*points, points->value, first);
    centre = count ? select(compare(count, Compare::eq, zero), first, centre) : first;
  }
  Vec own_sum;
  Vec own_squares;
  for (const Points& points : batch) {
    const Vec added = masked(points, zero.constant(1), zero);
    const bool is_known = count && count.known() && added.known();
    count = !count ? added : is_known ? zero.constant(*count.known() + 1) : count + added;
    if (points.value.id == centre.id) continue;
    const Vec deviation = masked(points, points.value - centre, zero);
    own_sum = own_sum ? own_sum + deviation : deviation;
    own_squares = own_squares ? fma(deviation, deviation, own_squares) : deviation * deviation;
  }
  const auto plus = [&](Vec a, Vec b) { return a && b ? a + b : a ? a : b ? b : zero; };
  return {count, centre, plus(sum, own_sum), plus(squares, own_squares)};
}

// Both move to the mean of all their points. That may be rounded, since the sum of deviations keeps the rest.
Tuple merge_moments(Tuple a, const Tuple& b) {
  const Vec zero = a[0].constant(0);
  a[1] = select(compare(a[0], Compare::eq, zero), b[1], a[1]);
  const Vec count = a[0] + b[0];
  const Vec share = zero.constant(1) / raw_max(count, zero.constant(1));
  const Vec centre = fma(fma(b[0], b[1] - a[1], a[2] + b[2]), share, a[1]);
  const auto moved = [&](const Tuple& it) {
    const Vec distance = it[1] - centre;
    const Vec sum = fma(it[0], distance, it[2]);
    return std::pair(sum, fma(distance, it[2] + sum, it[3]));
  };
  const auto [sum_a, squares_a] = moved(a);
  const auto [sum_b, squares_b] = moved(b);
  return {count, centre, sum_a + sum_b, squares_a + squares_b};
}

}  // namespace

Reducer::Reducer(std::span<const core::Node> nodes, std::int32_t index, core::AxisSet blocked_axes)
    : how(nodes[index].reduction()),
      type(nodes[nodes[index].operands[0]].type),
      is_loose(nodes[index].is_loose()),
      is_in_order(std::has_single_bit(nodes[index].axis_set()) &&
                  (nodes[index].axis_set() & blocked_axes) == 0) {}

int Reducer::parts() const {
  if (is_moments(how)) return 4;
  return is_position(how) || (how == Reduction::product && core::is_floating(type)) ? 2 : 1;
}

int Reducer::update_cost() const {
  return is_moments(how) ? 2 : is_position(how) ? 4 : parts() == 2 ? 14 : 0;
}

bool Reducer::needs_totals() const {
  return core::is_floating(type) && (how == Reduction::sum || is_moments(how) || is_scan());
}

// An argmax starts at position 0, which is right if no point beats the lowest value.
Tuple Reducer::start(VectorCode& code) const {
  const Vec zero = code.constant(value_type(type), 0);
  Tuple tuple{};
  std::fill_n(tuple.begin(), parts(), zero);
  const std::uint64_t lowest = std::uint64_t{1} << (8U * core::size_of(type) - 1);
  if (how == Reduction::product) tuple[0] = zero.constant(1);
  if (how == Reduction::max || how == Reduction::argmax)
    tuple[0] = core::is_floating(type) ? zero.constant(-HUGE_VAL) : zero.bits(lowest);
  if (how == Reduction::min || how == Reduction::argmin)
    tuple[0] = core::is_floating(type) ? zero.constant(HUGE_VAL) : zero.bits(lowest - 1);
  return tuple;
}

Tuple Reducer::update(const Tuple& so_far, std::span<const Points> batch) const {
  if (is_moments(how)) return update_moments(so_far, batch);
  const bool has_exponent = how == Reduction::product && parts() == 2;
  Batch tuples;
  std::ranges::transform(batch, tuples.begin(), [&](const Points& points) {
    const Vec value =
        points.mask ? select(points.mask, points.value, start(*points.mask.code)[0]) : points.value;
    return has_exponent ? split_exponent(value) : Tuple{value, points.position.as(value.type)};
  });
  const auto append = [&](const Tuple& a, const Tuple& b) {
    if (has_exponent) return multiply(a, b);
    return is_position(how) && is_in_order ? pick(beats(how, b[0], a[0]), a, b) : merge(a, b);
  };
  Tuple tuple = by_pairs(std::span(tuples).first(batch.size()), append);
  if (so_far[0]) tuple = append(so_far, tuple);
  return has_exponent ? normalised(tuple) : tuple;
}

Tuple Reducer::merge(const Tuple& a, const Tuple& b) const {
  if (is_moments(how)) return merge_moments(a, b);
  if (is_position(how)) {
    const Vec is_earlier = compare(b[1].as_integer(), Compare::lt, a[1].as_integer());
    return pick(beats(how, b[0], a[0]) | and_not(beats(how, a[0], b[0]), is_earlier), a, b);
  }
  if (how == Reduction::product) return parts() == 2 ? normalised(multiply(a, b)) : Tuple{a[0] * b[0]};
  if (how == Reduction::min) return {minimum(a[0], b[0])};
  if (how == Reduction::max) return {is_loose ? raw_max(a[0], b[0]) : maximum(a[0], b[0])};
  return {a[0] + b[0]};
}

Tuple Reducer::merge(std::span<Tuple> tuples) const {
  return by_pairs(tuples, [&](const Tuple& a, const Tuple& b) { return merge(a, b); });
}

Vec Reducer::finish(const Tuple& tuple) const {
  if (is_moments(how)) {
    // A tuple that never merged has its first point for a centre, and has not noticed if that is a NaN.
    const Tuple centred = merge_moments(start(*tuple[0].code), tuple);
    return centred[1 + static_cast<int>(how) - static_cast<int>(Reduction::centre)];
  }
  if (is_position(how)) return tuple[1].as_integer();
  return parts() == 2 ? join_exponent(tuple) : tuple[0];
}

// The last part is the sum that grows. It is added by Knuth's two-sum, which also gives the exact error.
std::pair<Tuple, Tuple> Reducer::flush(const Tuple& total, const Tuple& partial) const {
  const int last = parts() - 1;
  const Vec a = total[last];
  Tuple merged = total;
  merged[last] = a.constant(0);
  merged = last == 0 ? partial : merge(merged, partial);
  const Vec b = merged[last];
  const Vec sum = merged[last] = a + b;
  const Vec b_part = sum - a;
  const Vec error = (a - (sum - b_part)) + (b - b_part);
  Tuple rest = start(*a.code);
  // The error of an infinite or NaN sum is NaN. Without it, the sum stays what it is.
  rest[last] = select(compare(error, Compare::eq, error), error, error.constant(0));
  return {merged, rest};
}

}  // namespace eltjit::jit

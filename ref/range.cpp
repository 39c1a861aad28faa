// Between a few known turning points, nearly every operator is monotonic in each operand, and rounding is
// too. So the extremes of its results are among those for the operands' ends and the turning points between
// them.
#include "ref/range.hpp"

#include "ref/elements.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace eltjit::ref {
namespace {

using Ranges = std::array<const Range*, 3>;
using Point = std::array<Wide, 3>;

Wide epsilon(DType type) { return type == DType::f64 ? 0x1p-52L : 0x1p-23L; }

bool is_below(Wide x, Wide y) { return x < y || (x == y && std::signbit(x) && !std::signbit(y)); }

// Where a gated function has its one minimum.
Wide bottom_of(Op op) {
  Wide low = -2;
  Wide high = 0;
  while (high - low > 1e-12L) {
    const Wide third = (high - low) / 3;
    true_value(op, low + third) < true_value(op, high - third) ? high -= third : low += third;
  }
  return low;
}

std::optional<Wide> turning_point_of(Op op) {
  static constexpr std::array gated{Op::gelu, Op::gelu_tanh, Op::silu, Op::hardswish, Op::mish};
  static const auto bottoms = [] {
    std::array<Wide, gated.size()> found{};
    std::ranges::transform(gated, found.begin(), bottom_of);
    return found;
  }();
  const auto* place = std::ranges::find(gated, op);
  return place == gated.end() ? std::nullopt : std::optional(bottoms[place - gated.begin()]);
}

// The values of an operand that are worth trying.
class Trials {
 public:
  explicit Trials(const Range& range) : range_(range) {
    if (range.may_be_nan) values_[count_++] = std::numeric_limits<Wide>::quiet_NaN();
    if (!range.has_numbers()) return;
    values_[count_++] = range.low;
    if (!is_below(range.low, range.high)) return;
    values_[count_++] = range.high;
    for (const Wide turn : {-1.0L, -0.0L, 0.0L, 1.0L}) add_if_inside(turn);
  }

  void add_if_inside(Wide value) {
    if (is_below(range_.low, value) && is_below(value, range_.high)) values_[count_++] = value;
  }

  const Wide* begin() const { return values_.data(); }
  const Wide* end() const { return values_.data() + count_; }

 private:
  const Range& range_;
  std::array<Wide, 8> values_;
  std::size_t count_ = 0;
};

template <class Visit>
void for_each_trial(Op op, const Ranges& operands, Visit visit) {
  const int arity = core::operator_of(op).arity();
  const Range zero(0);
  std::array trials{Trials(*operands[0]), Trials(arity > 1 ? *operands[1] : zero),
                    Trials(arity > 2 ? *operands[2] : zero)};
  const bool equates = op == Op::eq || op == Op::ne;
  if (equates) {
    trials[0].add_if_inside(operands[1]->low);
    trials[1].add_if_inside(operands[0]->low);
  } else if (const std::optional<Wide> turn = turning_point_of(op)) {
    trials[0].add_if_inside(*turn);
  }
  const bool repeats = operands[0] == operands[1] && (equates || op == Op::mul || op == Op::fma);
  for (const Wide& x : trials[0]) {
    for (const Wide y : repeats ? std::span(&x, 1) : std::span(trials[1].begin(), trials[1].end())) {
      for (const Wide z : trials[2]) visit(Point{x, y, z});
    }
  }
}

// Where one bound ends inside the range of the operand, the loosest is taken for all of it.
Wide error_of(Wide result, const Range& x, DType type, std::span<const core::ErrorBound> bounds) {
  const Wide ulp = std::max(std::abs(result), least_normal(type)) * epsilon(type);
  Wide tightest = Range::infinity;
  Wide loosest = 0;
  for (const core::ErrorBound& bound : bounds) {
    if (x.has_numbers() && (x.high < bound.low || x.low > bound.high)) continue;
    const Wide error = bound.unit == core::ErrorBound::Unit::ulp ? bound.limit * ulp : bound.limit;
    loosest = std::max(loosest, error);
    if (x.low >= bound.low && x.high <= bound.high) tightest = std::min(tightest, error);
  }
  return std::min(tightest, loosest);
}

bool is_spread(const Range* range) { return range->low < range->high; }

Range apply_function(Op op, DType type, const Ranges& operands, std::span<const core::ErrorBound> bounds) {
  const Range& x = *operands[0];
  // The sign of a negative number's power, and whether it has one, changes at every integer.
  if (op == Op::pow && std::signbit(x.low) && is_spread(operands[1])) return Range::whole(type);
  // Between two poles, a tangent only rises.
  if (op == Op::tan && is_spread(&x)) {
    const bool rises = x.high - x.low < 3 && std::tan(x.low) <= std::tan(x.high);
    if (!rises) return Range::whole(type);
  }
  const bool waves = (op == Op::sin || op == Op::cos) && is_spread(&x);
  Range results;
  for_each_trial(op, operands, [&](const Point& at) {
    const Wide value = type == DType::f64
                           ? true_value(op, at[0], at[1])
                           : true_value(op, static_cast<double>(at[0]), static_cast<double>(at[1]));
    const bool is_special = value == 0 && (at[0] == 0 || std::isinf(at[0]));
    const Wide error = is_special || !std::isfinite(value) ? 0 : error_of(value, x, type, bounds);
    results.include(value);
    if (error == 0) return;
    results.include(value - error);
    results.include(value + error);
  });
  if (waves) {
    // Its curvature is at most 1, which bounds how far it leaves the chord.
    const Wide bulge = std::min((x.high - x.low) * (x.high - x.low) / 8, 3.0L);
    const Wide reach = 1 + error_of(1, x, type, bounds);
    results.low = std::max(std::min(results.low, reach) - bulge, -reach);
    results.high = std::min(std::max(results.high, -reach) + bulge, reach);
  }
  results.low = rounded(type, results.low);
  results.high = rounded(type, results.high);
  return results;
}

Range apply_exact(Op op, DType type, const Ranges& operands) {
  const core::Typing typing = core::operator_of(op).typing;
  const bool is_spread_out = std::ranges::any_of(operands, is_spread);
  const bool may_wrap = is_spread_out && core::is_integer(type);
  if (may_wrap && (typing == core::Typing::logical || typing == core::Typing::shift))
    return Range::whole(type);
  Range results;
  bool wraps = false;
  for_each_trial(op, operands, [&](const Point& at) {
    const Wide value = calculate(op, type, at);
    results.include(value);
    wraps = wraps || (may_wrap && value != true_value(op, at[0], at[1], at[2]));
  });
  if (wraps) return Range::whole(type);
  if (op == Op::mod && is_spread_out) {
    // It is a saw, unless the quotient is small enough to be exact, and the same throughout.
    const Range quotient = apply_exact(Op::floor_div, type, operands);
    if (quotient.low != quotient.high || quotient.may_be_nan || std::abs(quotient.low) > 0x1p20L) {
      for (const Wide end : {-0.0L, 0.0L, operands[1]->low, operands[1]->high}) results.include(end);
    }
  }
  if (op == Op::fmod && is_spread_out) {
    for (const Wide end : {-0.0L, 0.0L, operands[0]->low, operands[0]->high}) results.include(end);
  }
  // A NaN may have either sign.
  if (op == Op::copysign && operands[1]->may_be_nan && results.has_numbers()) {
    for (const Wide end : {-results.low, -results.high}) results.include(end);
  }
  if (op == Op::floor_div && is_spread_out && core::is_floating(type)) {
    // An infinite quotient, or a large one's two roundings, break the order.
    if (results.may_be_nan) return Range::whole(type);
    const Wide slack = std::trunc(4 * epsilon(type) * std::max(-results.low, results.high));
    if (!std::isfinite(slack)) return Range::whole(type);
    if (slack > 0) results.include(rounded(type, results.low - slack));
    if (slack > 0) results.include(rounded(type, results.high + slack));
  }
  return results;
}

bool is_finite(const Range& range) {
  return !range.may_be_nan && range.low > -Range::infinity && range.high < Range::infinity;
}

// Most of a program is such arithmetic, whose extremes lie at the operands' ends.
template <class Real>
Range apply_to_finite(Op op, const Range& x, const Range& y) {
  const std::array a{static_cast<Real>(x.low), static_cast<Real>(x.high)};
  const std::array b{static_cast<Real>(y.low), static_cast<Real>(y.high)};
  const auto between = [](Real low, Real high) {
    Range results;
    results.low = low;
    results.high = high;
    return results;
  };
  if (op == Op::add) return between(a[0] + b[0], a[1] + b[1]);
  if (op == Op::sub) return between(a[0] - b[1], a[1] - b[0]);
  const std::array products{a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]};
  return between(minimum(minimum(products[0], products[1]), minimum(products[2], products[3])),
                 maximum(maximum(products[0], products[1]), maximum(products[2], products[3])));
}

}  // namespace

Range Range::whole(DType type) {
  Range all(0);
  for (const Wide value : {-infinity, infinity, std::numeric_limits<Wide>::quiet_NaN()}) {
    all.include(rounded(type, value));
  }
  return all;
}

bool Range::contains(Wide value) const {
  return std::isnan(value) ? may_be_nan : !is_below(value, low) && !is_below(high, value);
}

void Range::include(Wide value) {
  may_be_nan = may_be_nan || std::isnan(value);
  if (is_below(value, low)) low = value;
  if (is_below(high, value)) high = value;
}

void Range::include(const Range& other) {
  may_be_nan = may_be_nan || other.may_be_nan;
  if (!other.has_numbers()) return;
  include(other.low);
  include(other.high);
}

Wide least_normal(DType type) { return type == DType::f64 ? 0x1p-1022L : 0x1p-126L; }

Range flushed(Range range, DType type) {
  const Wide least = least_normal(type);
  if (range.low > 0 && range.low <= least) range.low = 0;
  if (range.high < 0 && range.high >= -least) range.high = -0.0L;
  return range;
}

Range rounded(DType type, const Range& range) {
  Range results;
  for (const Wide value : Trials(range)) results.include(rounded(type, value));
  return results;
}

Range apply(Op op, DType type, const Ranges& operands, std::span<const core::ErrorBound> bounds) {
  const Range& x = *operands[0];
  const Range& y = *operands[1];
  const bool is_plain = op == Op::add || op == Op::sub || (op == Op::mul && &x != &y);
  if (is_plain && core::is_floating(type) && is_finite(x) && is_finite(y)) {
    return type == DType::f64 ? apply_to_finite<double>(op, x, y) : apply_to_finite<float>(op, x, y);
  }
  return bounds.empty() ? apply_exact(op, type, operands) : apply_function(op, type, operands, bounds);
}

}  // namespace eltjit::ref

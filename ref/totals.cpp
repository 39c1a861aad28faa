#include "ref/totals.hpp"

#include "ref/elements.hpp"

#include <algorithm>
#include <cmath>

namespace eltjit::ref {
namespace {

using core::Reduction;

// The bound on a sum's error, relative to the sum of magnitudes.
Wide sum_error(DType type) { return type == DType::f64 ? 2e-14L : 1e-5L; }

Wide largest(DType type) {
  return type == DType::f64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
}

bool seeks_least(Reduction how) { return how == Reduction::min || how == Reduction::argmin; }

Wide extreme_of_nothing(Reduction how, DType type) {
  return rounded(type, seeks_least(how) ? Range::infinity : -Range::infinity);
}

}  // namespace

void LongProduct::multiply(Wide factor) {
  int exponent = 0;
  mantissa_ = std::frexp(mantissa_ * factor, &exponent);
  exponent_ += std::isfinite(mantissa_) ? exponent : 0;
}

Wide LongProduct::value() const {
  constexpr std::int64_t past_every_type = 5000;
  return std::ldexp(mantissa_, static_cast<int>(std::clamp(exponent_, -past_every_type, past_every_type)));
}

Total::Total(Reduction how, DType type)
    : how_(how),
      type_(type),
      chosen_(extreme_of_nothing(how, type)),
      wrapped_(how == Reduction::product ? 1 : 0) {}

void Total::add(Wide term, std::int64_t position) {
  const bool wraps = core::is_integer(type_);
  const auto bits = wraps ? static_cast<std::uint64_t>(static_cast<std::int64_t>(term)) : 0;
  switch (how_) {
    case Reduction::max: chosen_ = maximum(chosen_, term); break;
    case Reduction::min: chosen_ = minimum(chosen_, term); break;
    case Reduction::product: wraps ? void(wrapped_ *= bits) : product_.multiply(term); break;
    case Reduction::argmax:
    case Reduction::argmin: {
      const bool is_tie = term == chosen_ || (std::isnan(term) && std::isnan(chosen_));
      const bool is_better = std::isnan(term) || (seeks_least(how_) ? term < chosen_ : term > chosen_);
      if (is_tie ? position < position_ : is_better) std::tie(chosen_, position_) = std::pair(term, position);
      break;
    }
    case Reduction::centre:
      if (terms_ == 0) chosen_ = term;
      sum_ += term - chosen_;
      break;
    default: wraps ? void(wrapped_ += bits) : void(sum_ += term);
  }
  ++terms_;
}

Wide Total::result() const {
  switch (how_) {
    case Reduction::max:
    case Reduction::min: return chosen_;
    case Reduction::argmax:
    case Reduction::argmin: return static_cast<Wide>(position_);
    case Reduction::centre: return chosen_ + sum_ / static_cast<Wide>(terms_);
    default: break;
  }
  if (type_ == DType::s32) return static_cast<std::int32_t>(wrapped_);
  if (type_ == DType::s64) return static_cast<Wide>(static_cast<std::int64_t>(wrapped_));
  return how_ == Reduction::product ? product_.value() : sum_;
}

RangeTotal::RangeTotal(Reduction how, DType type)
    : how_(how), type_(type), exact_(how, type), extreme_(extreme_of_nothing(how, type)) {}

void RangeTotal::add(const Range& term, std::int64_t position) {
  ++terms_;
  terms_seen_.include(term);
  is_in_doubt_ = is_in_doubt_ || term.low < term.high || (term.may_be_nan && term.has_numbers());
  exact_.add(term.has_numbers() ? term.low : std::numeric_limits<Wide>::quiet_NaN(), position);
  if (how_ == Reduction::sum || how_ == Reduction::centre) return add_to_sum(term);
  if (how_ == Reduction::product) return add_to_product(term);
  extreme_ = apply(seeks_least(how_) ? Op::min : Op::max, type_, {&extreme_, &term, &term}, {});
  if (how_ == Reduction::argmax || how_ == Reduction::argmin) candidates_.emplace_back(term, position);
}

void RangeTotal::add_to_sum(const Range& term) {
  if (!core::is_floating(type_)) {
    high_ += term.high - term.low;
  } else if (!term.has_numbers()) {
    certain_ = std::numeric_limits<Wide>::quiet_NaN();
  } else if (term.low == term.high && std::isinf(term.low)) {
    certain_ += term.low;
  } else {
    low_ += std::max(term.low, -largest(type_));
    high_ += std::min(term.high, largest(type_));
    magnitude_ += std::min(std::max(-term.low, term.high), largest(type_));
  }
}

void RangeTotal::add_to_product(const Range& term) {
  if (!term.has_numbers()) return;
  const bool has_one_sign = std::signbit(term.low) == std::signbit(term.high);
  is_sign_known_ = is_sign_known_ && has_one_sign;
  least_product_.multiply(has_one_sign ? std::min(std::abs(term.low), std::abs(term.high)) : 0);
  most_product_.multiply(std::max(-term.low, term.high));
}

Range RangeTotal::result(Wide slack) const {
  switch (how_) {
    case Reduction::max:
    case Reduction::min: return extreme_;
    case Reduction::argmax:
    case Reduction::argmin: return is_in_doubt_ ? positions() : Range(exact_.result());
    case Reduction::product: return product();
    case Reduction::centre: return centre(slack);
    default: break;
  }
  if (core::is_floating(type_)) return floating_sum(slack);
  Range sums(exact_.result());
  sums.high += high_;
  return Range::whole(type_).contains(sums.high) ? sums : Range::whole(type_);
}

Range RangeTotal::floating_sum(Wide slack) const {
  const Wide error = sum_error(type_) * magnitude_ + slack * static_cast<Wide>(terms_);
  const bool may_overflow = std::isinf(rounded(type_, magnitude_ + error));
  Range sums(certain_);
  if (certain_ == 0) {
    sums = Range(rounded(type_, low_ - error));
    sums.include(rounded(type_, high_ + error));
    if (sums.low == 0) sums.low = -0.0L;
    if (sums.high == 0) sums.high = 0;
    if (may_overflow && terms_seen_.low < 0) sums.low = -Range::infinity;
    if (may_overflow && terms_seen_.high > 0) sums.high = Range::infinity;
  }
  sums.may_be_nan = sums.may_be_nan || terms_seen_.may_be_nan || may_overflow;
  return sums;
}

// Each factor may cost a rounding.
Range RangeTotal::product() const {
  if (!core::is_floating(type_)) return is_in_doubt_ ? Range::whole(type_) : Range(exact_.result());
  const Wide error = std::expm1(static_cast<Wide>(terms_) * (type_ == DType::f64 ? 0x1.01p-53L : 0x1p-24L));
  const Wide least = std::abs(least_product_.value()) * (1 - std::min<Wide>(error, 1));
  const Wide most = std::abs(most_product_.value()) * (1 + error);
  if (std::isnan(least) || std::isnan(most) || (least == 0 && std::isinf(most))) return Range::whole(type_);
  Range products;
  for (const Wide sign : {-1.0L, 1.0L}) {
    if (is_sign_known_ && !terms_seen_.may_be_nan && std::signbit(sign) != std::signbit(exact_.result()))
      continue;
    for (const Wide size : {least, most}) products.include(rounded(type_, sign * size));
  }
  products.may_be_nan = terms_seen_.may_be_nan;
  return products;
}

Range RangeTotal::positions() const {
  Range found;
  for (const auto& [term, position] : candidates_) {
    const bool may_win = seeks_least(how_) ? term.low <= extreme_.high : term.high >= extreme_.low;
    if (may_win || term.may_be_nan) found.include(static_cast<Wide>(position));
  }
  return found;
}

// A kernel first takes deviations from any of the terms. Their squares may overflow a little before those
// from the mean do, and underflow otherwise.
Range RangeTotal::centre(Wide slack) const {
  constexpr Wide headroom = 4;
  const auto terms = static_cast<Wide>(terms_);
  const Wide spread = terms_seen_.high - terms_seen_.low;
  Range centres = floating_sum(slack);
  if (terms_ == 0 || centres.may_be_nan || !(headroom * terms * spread * spread < largest(type_)))
    return Range::whole(type_);
  const Wide faint = std::sqrt(least_normal(type_)) * (slack == 0 ? 0x1p-6L : 4);
  centres.low = rounded(type_, centres.low / terms - faint);
  centres.high = rounded(type_, centres.high / terms + faint);
  return centres;
}

}  // namespace eltjit::ref

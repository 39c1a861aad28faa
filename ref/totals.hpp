// Reductions, a term at a time: their results in a wider type, and the ranges that the contract allows.
#pragma once

#include "core/problem.hpp"
#include "ref/range.hpp"

#include <cstdint>
#include <utility>
#include <vector>

namespace eltjit::ref {

// A product whose exponent has no limit.
class LongProduct {
 public:
  void multiply(Wide factor);
  Wide value() const;

 private:
  Wide mantissa_ = 1;
  std::int64_t exponent_ = 0;
};

class Total {
 public:
  Total() = default;
  // `type` is that of the terms.
  Total(core::Reduction how, DType type);

  void add(Wide term, std::int64_t position);
  Wide result() const;

 private:
  core::Reduction how_ = core::Reduction::sum;
  DType type_ = DType::f32;
  std::int64_t terms_ = 0;
  Wide sum_ = 0;
  Wide chosen_ = 0;  // The extreme so far, or for a centre the first term.
  std::int64_t position_ = 0;
  std::uint64_t wrapped_ = 0;  // The sum or product of integers.
  LongProduct product_;
};

// All that a reduction may give, whatever the order of its terms.
class RangeTotal {
 public:
  RangeTotal(core::Reduction how, DType type);

  void add(const Range& term, std::int64_t position);
  // `slack` is a further absolute error for each term of a floating sum.
  Range result(Wide slack) const;

 private:
  void add_to_sum(const Range& term);
  void add_to_product(const Range& term);
  Range floating_sum(Wide slack) const;
  Range product() const;
  Range positions() const;
  Range centre(Wide slack) const;

  core::Reduction how_;
  DType type_;
  std::int64_t terms_ = 0;
  Range terms_seen_;
  bool is_in_doubt_ = false;  // Some term may be more than one value.
  Total exact_;               // If none may.
  Range extreme_;
  // Sums of the finite ends of the terms. For integers, `exact_` has the low ends and `high_` the widths.
  Wide low_ = 0;
  Wide high_ = 0;
  Wide magnitude_ = 0;
  Wide certain_ = 0;           // The sum of the terms that are surely infinite or NaN.
  LongProduct least_product_;  // Of magnitudes.
  LongProduct most_product_;
  bool is_sign_known_ = true;
  std::vector<std::pair<Range, std::int64_t>> candidates_;  // For an argmax, with their positions.
};

}  // namespace eltjit::ref

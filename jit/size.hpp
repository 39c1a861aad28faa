// Extents, strides and offsets: a constant, or a polynomial in values that come at run time.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace eltjit::jit {

class Unknowns;
using UnknownNumber = std::uint16_t;

// A product of unknowns, by their numbers in descending order, then zeros.
using Monomial = std::array<UnknownNumber, 16>;

struct Term {
  Monomial monomial{};
  std::int64_t coefficient = 0;

  std::span<const UnknownNumber> factors() const {
    return {monomial.begin(), std::ranges::find(monomial, 0)};
  }
  auto operator<=>(const Term&) const = default;
};

struct Polynomial {
  std::vector<Term> terms;  // Sorted, and none of them constant.
  Unknowns* unknowns = nullptr;
};

// Equal polynomials are one object, so sizes cancel and compare as numbers do. Arithmetic wraps.
class Size {
 public:
  Size() = default;
  Size(std::int64_t constant) : constant_(constant), rest_(nullptr) {}
  Size(std::int64_t constant, const Polynomial* rest) : constant_(constant), rest_(rest) {}

  bool is_constant() const { return rest_ == nullptr; }
  // Throws Error, with the code `internal`, if it is not one.
  std::int64_t constant() const {
    if (!is_constant()) refuse_as_constant();
    return constant_;
  }
  // It is the sum of these two.
  std::int64_t constant_part() const { return constant_; }
  Size unknown_part() const { return {0, rest_}; }
  const Polynomial* polynomial() const { return rest_; }

  // For choices that only bear on speed: the value where every unknown is fairly large.
  std::int64_t estimate() const { return is_constant() ? constant_ : estimate_unknown(); }
  std::int64_t evaluate(const std::int64_t* slots) const;
  bool is_multiple_of(std::int64_t divisor) const;

  bool operator==(const Size&) const = default;

  friend Size operator+(Size a, Size b) {
    return {wrapped(as_bits(a) + as_bits(b)), b.is_constant() ? a.rest_ : add(a.rest_, b.rest_)};
  }
  friend Size operator*(Size a, Size b) {
    return a.is_constant() && b.is_constant() ? Size(wrapped(as_bits(a) * as_bits(b))) : multiply(a, b);
  }
  friend Size operator-(Size a, Size b) {
    return a.rest_ == b.rest_ ? Size(wrapped(as_bits(a) - as_bits(b))) : a + b * -1;
  }
  // The dividend is never negative.
  friend Size operator/(Size a, std::int64_t b) { return a.is_constant() ? a.constant_ / b : divide(a, b); }
  friend Size operator%(Size a, std::int64_t b) { return a - a / b * b; }
  Size& operator+=(Size other) { return *this = *this + other; }
  Size& operator*=(Size other) { return *this = *this * other; }

 private:
  static std::uint64_t as_bits(Size size) { return static_cast<std::uint64_t>(size.constant_); }
  static std::int64_t wrapped(std::uint64_t bits) { return static_cast<std::int64_t>(bits); }
  static const Polynomial* add(const Polynomial* a, const Polynomial* b);
  static Size multiply(Size a, Size b);
  static Size divide(Size a, std::int64_t b);
  std::int64_t estimate_unknown() const;
  [[noreturn]] void refuse_as_constant() const;

  // Not initialised, so that an array of sizes costs nothing until it is filled. `Size{}` is 0.
  std::int64_t constant_;
  const Polynomial* rest_;
};

// One of the caller's values, or else a quotient, rounded down. With a divisor of 1, it is max(dividend, 0).
struct Unknown {
  int slot = -1;
  Size dividend{};
  std::int64_t divisor = 1;
  double estimate = 0;
};

// Owns what the sizes of one kernel point to.
class Unknowns {
 public:
  Size slot(int slot, double estimate) { return size_of({slot, 0, 1, estimate}); }
  Size size_of(const Unknown& unknown);
  // Null if the terms cancel.
  const Polynomial* polynomial_of(std::vector<Term> terms);

  const Unknown& operator[](UnknownNumber number) const { return unknowns_[number - 1]; }

 private:
  struct ByTerms {
    bool operator()(const Polynomial& a, const Polynomial& b) const { return a.terms < b.terms; }
  };

  std::vector<Unknown> unknowns_;
  std::set<Polynomial, ByTerms> polynomials_;
};

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }
// At least 1.
constexpr std::int64_t power_of_two_below(std::int64_t value) {
  return static_cast<std::int64_t>(
      std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1))));
}
inline Size ceil_div(Size a, std::int64_t b) { return (a + (b - 1)) / b; }
inline Size round_up(Size a, std::int64_t b) { return ceil_div(a, b) * b; }

Size at_least_zero(Size a);
inline Size least(Size a, Size b) { return a - at_least_zero(a - b); }
inline Size greatest(Size a, Size b) { return a + at_least_zero(b - a); }

// Whether that follows from its form alone, where no unknown in it is negative.
bool is_surely_natural(Size size);

// Such as "16*d0*(d1/4) + 3".
std::string text_of(Size size);

}  // namespace eltjit::jit

#include "jit/size.hpp"

#include <eltjit/error.hpp>

#include <algorithm>
#include <cmath>
#include <functional>

namespace eltjit::jit {
namespace {

std::int64_t wrapping_product(std::int64_t a, std::int64_t b) { return (Size(a) * b).constant(); }

std::span<const Term> terms_of(Size size) {
  return size.is_constant() ? std::span<const Term>() : size.polynomial()->terms;
}

[[noreturn]] void refuse() {
  throw Error(Error::Code::unsupported, "the run-time extents and strides make too many different sizes");
}

Monomial product(const Term& a, const Term& b) {
  if (a.factors().size() + b.factors().size() > a.monomial.size()) refuse();
  Monomial result{};
  std::ranges::merge(a.factors(), b.factors(), result.begin(), std::greater<>());
  return result;
}

}  // namespace

Size Unknowns::size_of(const Unknown& unknown) {
  const auto is_same = [&](const Unknown& it) {
    return it.slot == unknown.slot && it.dividend == unknown.dividend && it.divisor == unknown.divisor;
  };
  const auto index = std::ranges::find_if(unknowns_, is_same) - unknowns_.begin();
  if (index == UINT16_MAX) refuse();
  if (index == std::ssize(unknowns_)) unknowns_.push_back(unknown);
  return {0, polynomial_of({{{static_cast<UnknownNumber>(index + 1)}, 1}})};
}

const Polynomial* Unknowns::polynomial_of(std::vector<Term> terms) {
  std::sort(terms.begin(), terms.end());
  for (std::size_t index = 1; index < terms.size(); ++index) {
    Term& before = terms[index - 1];
    if (before.monomial != terms[index].monomial) continue;
    terms[index].coefficient = (Size(terms[index].coefficient) + before.coefficient).constant();
    before.coefficient = 0;
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  return terms.empty() ? nullptr : &*polynomials_.insert({std::move(terms), this}).first;
}

const Polynomial* Size::add(const Polynomial* a, const Polynomial* b) {
  if (a == nullptr) return b;
  std::vector<Term> terms;
  terms.reserve(a->terms.size() + b->terms.size());
  terms.insert(terms.end(), a->terms.begin(), a->terms.end());
  terms.insert(terms.end(), b->terms.begin(), b->terms.end());
  return a->unknowns->polynomial_of(std::move(terms));
}

Size Size::multiply(Size a, Size b) {
  if (a == 0 || b == 1) return a;
  if (b == 0 || a == 1) return b;
  std::vector<Term> terms;
  terms.reserve((terms_of(a).size() + 1) * (terms_of(b).size() + 1));
  for (const Term& left : terms_of(a)) {
    terms.push_back({left.monomial, wrapping_product(left.coefficient, b.constant_)});
    for (const Term& right : terms_of(b)) {
      terms.push_back({product(left, right), wrapping_product(left.coefficient, right.coefficient)});
    }
  }
  for (const Term& right : terms_of(b))
    terms.push_back({right.monomial, wrapping_product(right.coefficient, a.constant_)});
  Unknowns& unknowns = *(a.is_constant() ? b : a).rest_->unknowns;
  return {wrapping_product(a.constant_, b.constant_), unknowns.polynomial_of(std::move(terms))};
}

Size Size::divide(Size a, std::int64_t b) {
  if (b == 1) return a;
  Unknowns& unknowns = *a.rest_->unknowns;
  if (a.constant_ < 0 || !a.unknown_part().is_multiple_of(b))
    return unknowns.size_of({-1, a, b, static_cast<double>(a.estimate()) / static_cast<double>(b)});
  std::vector<Term> terms = a.rest_->terms;
  for (Term& term : terms) term.coefficient /= b;
  return {a.constant_ / b, unknowns.polynomial_of(std::move(terms))};
}

bool is_surely_natural(Size size) {
  return size.constant_part() >= 0 &&
         std::ranges::all_of(terms_of(size), [](const Term& it) { return it.coefficient > 0; });
}

Size at_least_zero(Size a) {
  if (is_surely_natural(a)) return a;
  if (is_surely_natural(a * -1)) return 0;
  return a.polynomial()->unknowns->size_of({-1, a, 1, std::max(static_cast<double>(a.estimate()), 0.0)});
}

void Size::refuse_as_constant() const {
  throw Error(Error::Code::internal, "the size " + text_of(*this) + " was taken for a constant");
}

bool Size::is_multiple_of(std::int64_t divisor) const {
  return constant_ % divisor == 0 && std::ranges::all_of(terms_of(*this), [&](const Term& term) {
           return term.coefficient % divisor == 0;
         });
}

std::int64_t Size::estimate_unknown() const {
  auto sum = static_cast<double>(constant_);
  for (const Term& term : rest_->terms) {
    auto value = static_cast<double>(term.coefficient);
    for (const UnknownNumber number : term.factors()) value *= (*rest_->unknowns)[number].estimate;
    sum += value;
  }
  // Leaves room to multiply by a tile's size.
  return std::llround(std::clamp(sum, -0x1p52, 0x1p52));
}

std::int64_t Size::evaluate(const std::int64_t* slots) const {
  Size sum = constant_;
  for (const Term& term : terms_of(*this)) {
    Size value = term.coefficient;
    for (const UnknownNumber number : term.factors()) {
      const Unknown& unknown = (*rest_->unknowns)[number];
      value *= unknown.slot >= 0
                   ? slots[unknown.slot]
                   : std::max<std::int64_t>(unknown.dividend.evaluate(slots), 0) / unknown.divisor;
    }
    sum += value;
  }
  return sum.constant();
}

std::string text_of(Size size) {
  std::string text;
  const auto add = [&](std::int64_t coefficient, const std::string& factors) {
    text += text.empty() ? (coefficient < 0 ? "-" : "") : (coefficient < 0 ? " - " : " + ");
    const std::string number = std::to_string(coefficient).substr(coefficient < 0 ? 1 : 0);
    text += number == "1" && !factors.empty() ? factors.substr(1) : number + factors;
  };
  for (const Term& term : terms_of(size)) {
    std::string factors;
    for (const UnknownNumber number : term.factors()) {
      const Unknown& unknown = (*size.polynomial()->unknowns)[number];
      if (unknown.slot >= 0) {
        factors.append("*d").append(std::to_string(unknown.slot));
      } else {
        factors.append(unknown.divisor == 1 ? "*max(0, " : "*(").append(text_of(unknown.dividend)) += ')';
        if (unknown.divisor != 1) factors.append("/").append(std::to_string(unknown.divisor));
      }
    }
    add(term.coefficient, factors);
  }
  if (size.constant_part() != 0 || text.empty()) add(size.constant_part(), {});
  return text;
}

}  // namespace eltjit::jit

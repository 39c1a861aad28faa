#include "jit/plan/limits.hpp"

#include "jit/tuning.hpp"

namespace eltjit::jit {
namespace {

// A size, as a positive constant times a product of unknowns. Any other has the factor 0.
struct Factored {
  std::int64_t factor = 0;
  Size product = 0;
};

Factored factored(Size size) {
  const std::vector<Term>& terms = size.polynomial()->terms;
  if (size.constant() != 0 || terms.size() != 1 || terms[0].coefficient < 0) return {};
  return {terms[0].coefficient, size / terms[0].coefficient};
}

}  // namespace

bool Assumptions::fits(Size points, std::int64_t limit) {
  if (most(points) <= limit) return true;
  if (points.is_constant()) return false;
  const auto [factor, product] = factored(points);
  if (row_points_ > limit || factor == 0 || factor > row_points_) return false;
  std::erase_if(guards_, [same = product](const Guard& guard) { return guard.size == same; });
  guards_.push_back({product, row_points_ / factor});
  return true;
}

bool Assumptions::fits(const Space& space, AxisSet axes, std::int64_t limit) {
  int unknown = 0;
  std::int64_t known = 1;
  for_each_member(axes, [&](int axis) {
    unknown += space.dims[axis].is_constant() ? 0 : 1;
    known = capped_product(known, std::max<std::int64_t>(space.dims[axis].constant(), 1));
  });
  // An empty axis must not hide a long one.
  if (unknown > 1 || known > limit || (unknown == 1 && space.points(axes) == 0)) return false;
  return fits(space.points(axes), limit);
}

std::int64_t Assumptions::most(Size size) const {
  if (size.is_constant()) return size.constant();
  if (guards_.empty()) return unbounded;
  const auto [factor, product] = factored(size);
  const auto guard = std::ranges::find(guards_, product, &Guard::size);
  return guard != guards_.end() ? capped_product(factor, guard->most) : unbounded;
}

std::int64_t Assumptions::typical(Size size) const {
  const std::int64_t limit = most(size);
  if (size.is_constant()) return limit;
  if (limit == unbounded) return std::max(size.estimate(), Tuning::long_row_points);
  return std::max<std::int64_t>(limit / 4, 1);
}

void Budget::spend(std::int64_t instructions) {
  left_ -= instructions;
  if (left_ < 0) throw Error(Error::Code::unsupported, "its code would take too long to generate");
}

}  // namespace eltjit::jit

#include "jit/plan/bounds.hpp"

#include "jit/tuning.hpp"

namespace eltjit::jit {
namespace {

// A product of extents is one term. Any other size has the factor 0.
std::int64_t constant_factor(Size size) {
  if (size.is_constant() || size.constant_part() != 0 || size.polynomial()->terms.size() != 1) return 0;
  return std::max<std::int64_t>(size.polynomial()->terms[0].coefficient, 0);
}

}  // namespace

void Bounds::add(Size points, std::int64_t limit) {
  constexpr std::int64_t most_lanes = 16;
  const std::int64_t factor = constant_factor(points);
  if (factor == 0 || factor > limit || most(points) != unbounded) return;
  // Rows on the stack then start on whole vectors.
  const std::int64_t bound = limit / factor;
  guards.push_back({points / factor, bound < most_lanes ? bound : bound / most_lanes * most_lanes});
}

std::int64_t Bounds::most(Size size) const {
  if (size.is_constant()) return size.constant();
  const std::int64_t factor = guards.empty() ? 0 : constant_factor(size);
  const auto guard = factor == 0 ? guards.end() : std::ranges::find(guards, size / factor, &Guard::size);
  return guard != guards.end() ? capped_product(factor, guard->most) : unbounded;
}

std::int64_t Bounds::most_on_stack(const Space& space, AxisSet axes) const {
  std::int64_t points = 1;
  // An empty axis must not hide a long one.
  for_each_member(axes, [&](int axis) {
    points = capped_product(points, std::max<std::int64_t>(most(space.dims[axis]), 1));
  });
  return points;
}

std::int64_t Bounds::typical(Size size) const {
  const std::int64_t limit = most(size);
  if (size.is_constant()) return limit;
  if (limit == unbounded) return std::max(size.estimate(), Tuning::long_row_points);
  return std::max<std::int64_t>(limit / 4, 1);
}

}  // namespace eltjit::jit

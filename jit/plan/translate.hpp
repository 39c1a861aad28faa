// Carries the nodes of a problem with tables over into a part, where its axes may be unrolled or shifted.
#pragma once

#include "jit/plan/addresses.hpp"

#include <deque>
#include <map>

namespace eltjit::jit {

// A problem with tables, and what is known of it.
struct Whole {
  Whole(const core::Problem& problem, Unknowns* unknowns);

  const core::Node& node(std::int32_t id) const { return problem.nodes[id]; }

  const core::Problem& problem;
  Space space;
  std::vector<core::WholeRange> ranges;
  std::vector<std::optional<Affine>> forms;
  std::deque<Memory> memories;  // The arguments, then the temporaries.
};

// Nodes that an earlier part has left in temporaries.
using Temporaries = std::map<std::int32_t, const Memory*>;

// For each axis of the whole problem, its index in the axes of the part.
using Point = std::array<Affine, max_rank>;

// Calls `visit(point)` for each index of the constant `axes`, in row-major order.
template <class Visit>
void for_each_tap(const Space& space, AxisSet axes, Point point, const Visit& visit) {
  if (axes == 0) return visit(point);
  const int axis = std::countr_zero(axes);
  for (std::int64_t index = 0; index < space.dims[axis].constant(); ++index) {
    point[axis] = {{}, index};
    for_each_tap(space, axes & (axes - 1), point, visit);
  }
}

// Whether a reduction over the places of windows can be written out.
bool can_unroll(const core::Node& node, AxisSet taps);

// sum + term. A product goes in unrounded, as a window's sum allows.
Value plus_term(core::Builder& nodes, const Value& sum, const Value& term);

class Translator {
 public:
  // The part has no `taps`: their indices are constants. If it `is_shifted`, its points may lie outside the
  // whole problem's space.
  Translator(const Whole& whole, PartBuilder& part, AxisSet taps, const Temporaries& temporaries,
             bool is_shifted = false);

  // Each axis is the part's own.
  Point unmoved() const;

  Value value(std::int32_t node, const Point& point);

  // Of a memory that lies in the whole problem's space, and of a list of indices.
  Coordinates coordinates(const Memory& memory, const Point& point) const;
  Coordinates coordinates(std::int32_t list, const Point& point);

 private:
  // A node, and the numbers of the forms on its axes.
  using Key = std::pair<std::int32_t, std::array<std::int32_t, max_rank>>;

  Key key_of(std::int32_t node, const Point& point);
  Value operand(std::int32_t node, const Point& point);
  Coordinates listed(std::int32_t list, const Point& point);
  std::optional<Value> translate(std::int32_t id, const Point& point);
  std::optional<Value> read_table(std::int32_t id, const Point& point);
  std::optional<Value> choose(const core::Node& selection, const Point& point);
  std::optional<Value> reduce(const core::Node& node, Point point);
  Value combine(const core::Node& node, std::vector<Value> terms, std::span<const Value> positions);
  Value position(AxisSet axes, const Point& point);

  const Whole& whole_;
  PartBuilder& part_;
  AxisSet taps_;
  const Temporaries& temporaries_;
  bool is_shifted_;
  std::vector<Affine> forms_;
  std::map<Key, Value> values_;
  std::vector<Key> pending_;  // In place of recursion, which a long chain would take too deep.
  bool lacks_operand_ = false;
};

}  // namespace eltjit::jit

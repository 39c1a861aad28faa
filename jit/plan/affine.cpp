#include "jit/plan/affine.hpp"

#include "core/types.hpp"

#include <algorithm>
#include <cmath>

namespace eltjit::jit {
namespace {

using core::Node;
using Form = std::optional<Affine>;

// Two such numbers multiply without overflow.
constexpr std::int64_t max_number = std::int64_t{1} << 31;

bool is_small(Size size) {
  const auto is_small_term = [](const Term& it) { return std::abs(it.coefficient) <= 1 << 12; };
  return size.constant_part() >= -max_number && size.constant_part() <= max_number &&
         (size.is_constant() || std::ranges::all_of(size.polynomial()->terms, is_small_term));
}

bool is_far_from_wrapping(const Affine& form, const Space& space) {
  for (int axis = 0; axis < space.rank; ++axis) {
    const Size extent = space.dims[axis];
    const double most =
        extent.is_constant() ? static_cast<double>(extent.constant()) : core::max_tensor_bytes;
    if (!is_small(form.steps[axis]) || std::abs(static_cast<double>(form.steps[axis])) * most > 0x1p59)
      return false;
  }
  return is_small(form.offset);
}

Form form_of_index(AxisSet axes, const Space& space) {
  Affine form;
  for (int axis = 0; axis < space.rank; ++axis) {
    const Size inside = space.points(axes & ~(only(axis + 1) - 1));
    if (contains(axes, axis) && !inside.is_constant()) return {};
    if (contains(axes, axis)) form.steps[axis] = inside.constant();
  }
  return form;
}

Form form_of_operation(Op op, const Affine& x, const Affine& y) {
  const auto is_number = [](const Affine& it) { return it.axes() == 0 && it.offset.is_constant(); };
  Affine form;
  if (op == Op::neg) {
    form.add(x, -1);
  } else if (op == Op::add || op == Op::sub) {
    (form = x).add(y, op == Op::add ? 1 : -1);
  } else if (op == Op::mul && (is_number(x) || is_number(y))) {
    form.add(is_number(x) ? y : x, (is_number(x) ? x : y).offset.constant());
  } else {
    return {};
  }
  return form;
}

}  // namespace

Affine Affine::along(int axis, std::int64_t step, Size offset) {
  Affine form{{}, offset};
  form.steps[axis] = step;
  return form;
}

AxisSet Affine::axes() const {
  AxisSet axes = 0;
  for (int axis = 0; axis < max_rank; ++axis) axes |= steps[axis] != 0 ? only(axis) : 0;
  return axes;
}

void Affine::add(const Affine& other, std::int64_t times) {
  for (int axis = 0; axis < max_rank; ++axis) steps[axis] += other.steps[axis] * times;
  offset += other.offset * times;
}

Size Affine::lowest(const Space& space) const {
  Size sum = offset;
  for (int axis = 0; axis < space.rank; ++axis)
    sum += (space.dims[axis] - 1) * std::min<std::int64_t>(steps[axis], 0);
  return sum;
}

Size Affine::highest(const Space& space) const {
  Size sum = offset;
  for (int axis = 0; axis < space.rank; ++axis)
    sum += (space.dims[axis] - 1) * std::max<std::int64_t>(steps[axis], 0);
  return sum;
}

std::vector<Form> affine_forms(const core::Problem& problem, const Space& space,
                               std::span<const core::WholeRange> ranges) {
  std::vector<Form> forms;
  forms.reserve(problem.nodes.size());
  const auto form_of = [&](const Node& node) -> Form {
    const Form x = node.operands[0] < 0 ? Affine() : forms[node.operands[0]];
    const Form y = node.operands[1] < 0 ? Affine() : forms[node.operands[1]];
    if (!core::is_integer(node.type) || !x || !y) return {};
    switch (node.kind) {
      case Node::Kind::constant: return Affine{{}, node.as_integer()};
      case Node::Kind::number: return Affine{{}, space.size_of(node.run_time_number())};
      case Node::Kind::index: return form_of_index(node.axis_set(), space);
      case Node::Kind::cast: return node.cast_type() == node.type ? x : Form();
      case Node::Kind::operation: return form_of_operation(node.op, *x, *y);
      default: return {};
    }
  };
  for (const Node& node : problem.nodes) {
    const Form form = form_of(node);
    // An s32 that may reach an end of its type may have wrapped or saturated.
    const bool fits =
        node.type != DType::s32 || ranges[forms.size()].is_within({INT32_MIN + 1, INT32_MAX - 1});
    forms.push_back(form && fits && is_far_from_wrapping(*form, space) ? form : Form());
  }
  return forms;
}

}  // namespace eltjit::jit

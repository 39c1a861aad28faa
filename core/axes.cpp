#include "core/axes.hpp"

#include "core/constants.hpp"
#include "core/errors.hpp"
#include "core/ties.hpp"

namespace eltjit::core {
namespace {

// Axis -k is bit `end_bit - k`.
constexpr int end_bit = 24;

std::uint64_t bit_of(std::int64_t axis) { return std::uint64_t{1} << (axis < 0 ? end_bit + axis : axis); }

}  // namespace

std::uint64_t payload_of(const Dims& axes, std::string_view user) {
  std::uint64_t payload = 0;
  for (const std::int64_t axis : axes) {
    if (axis < -max_rank || axis >= max_rank) {
      reject(user, ": axis ", axis, " is out of range: no space has more than ", max_rank, " axes");
    }
    if ((payload & bit_of(axis)) != 0) reject(user, ": axis ", axis, " is named twice");
    payload |= bit_of(axis);
  }
  return payload;
}

int axis_of(const Desc& desc, int axis, std::string_view user) {
  const auto rank = static_cast<int>(desc.dims().size());
  if (axis < -rank || axis >= rank) reject(user, ": axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

AxisSet varying_axes(const Extents& dims) {
  AxisSet axes = 0;
  for (int axis = 0; axis < max_rank; ++axis) axes |= dims[axis] != 1 ? 1U << axis : 0;
  return axes;
}

AxisSet named_axes(const Node& node, const Problem& space) {
  if ((node.payload & every_axis) != 0) return varying_axes(space.dims);
  const std::string_view user = node.kind == Node::Kind::index  ? "index"
                                : node.kind == Node::Kind::scan ? "cumsum"
                                                                : "a reduction";
  const int rank = space.given_rank;
  AxisSet axes = 0;
  for (int named = -max_rank; named < max_rank; ++named) {
    if ((node.payload & bit_of(named)) == 0) continue;
    if (named < -rank || named >= rank)
      reject(user, ": axis ", named, " is out of range for a space of rank ", rank);
    const int axis = named < 0 ? named + rank : named;
    if ((axes >> axis & 1U) != 0) reject(user, ": axis ", axis, " is named twice, once as ", axis - rank);
    axes |= 1U << axis;
  }
  return axes & varying_axes(space.dims);
}

AxisSet varying_axes(const Node& node, std::span<const Node> earlier, const Problem& space) {
  if (node.kind == Node::Kind::input) return varying_axes(space.tensors[node.tensor()].dims);
  const bool counts =
      node.kind == Node::Kind::index || node.kind == Node::Kind::scan || node.kind == Node::Kind::share;
  AxisSet axes = counts || is_reduction_share(node) ? named_axes(node, space) : 0;
  if (node.kind == Node::Kind::access) axes = node.axis_set();
  // That of a padded input has no list of indices yet.
  if (node.kind == Node::Kind::inside && !space.tensors[node.tensor()].is_table())
    axes = varying_axes(space.tensors[node.tensor()].dims);
  // The share before it may have other points.
  for (const std::int32_t operand : std::span(node.operands).first(node.kind == Node::Kind::share ? 2 : 3))
    axes |= operand >= 0 ? earlier[operand].axes : 0U;
  return node.kind == Node::Kind::reduction ? axes & ~named_axes(node, space) : axes;
}

Node extent_of(AxisSet axes, const Problem& space) {
  std::int64_t product = 1;
  for (int axis = 0; axis < max_rank; ++axis) {
    if ((axes >> axis & 1U) == 0) continue;
    if (comes_at_run_time(space.dims[axis]))
      return {.kind = Node::Kind::extent, .type = DType::s64, .payload = axes};
    product *= space.dims[axis];
  }
  return integer_constant(product);
}

}  // namespace eltjit::core

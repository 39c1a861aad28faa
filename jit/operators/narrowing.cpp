#include "jit/operators/narrowing.hpp"

#include "core/operators.hpp"
#include "core/ranges.hpp"
#include "jit/operators/conversions.hpp"
#include "jit/operators/operators.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace eltjit::jit {
namespace {

using Kind = core::Node::Kind;

using core::range_of;
using core::s32_range;
using Range = core::WholeRange;

bool is_comparison(const core::Node& node) {
  return node.kind == Kind::operation && core::operator_of(node.op).typing == core::Typing::comparison;
}

// Whether saturating the operands first gives the saturated result.
bool keeps_order(Op op) {
  return op == Op::min || op == Op::max || op == Op::relu || op == Op::clamp || op == Op::select;
}

DType type_beside_booleans(const core::Problem& problem, const std::vector<bool>& needed,
                           std::span<const StoredNode> stored) {
  for (const StoredNode& it : stored) {
    if (it.type != DType::boolean) return it.type;
  }
  for (std::size_t index = 0; index < needed.size(); ++index) {
    const core::Node& node = problem.nodes[index];
    if (needed[index] && node.kind == Kind::input && node.type != DType::boolean)
      return problem.tensors[node.tensor()].type;
  }
  return DType::u8;
}

// For a value that `type` holds exactly.
Vec retype(Vec value, Type type) {
  if (value.type == type) return value;
  if (is_mask(value.type) && is_mask(type)) return value.known_bits() ? convert(value, type) : value;
  if (const std::optional<double> known = value.known(); known && !is_mask(type)) {
    return value.code->constant(type, 0).constant(*known);
  }
  return value.type == Type::s64 && type == Type::s32 ? convert(value, type) : convert_value(value, type);
}

}  // namespace

WorkingTypes working_types(const core::Problem& problem) {
  const bool has_s64 = std::ranges::count(problem.nodes, DType::s64, &core::Node::type) > 0;
  const std::vector<Range> ranges = has_s64 ? core::ranges_of(problem) : std::vector<Range>{};
  WorkingTypes types(problem.nodes.size());
  for (std::size_t index = 0; index < types.size(); ++index) {
    const core::Node& node = problem.nodes[index];
    const auto fits = [&](std::int32_t id) { return id < 0 || ranges[id].is_within(s32_range); };
    const bool is_narrow = node.type == DType::s64 && fits(static_cast<std::int32_t>(index)) &&
                           (node.kind != Kind::operation || std::ranges::all_of(node.operands, fits));
    types[index] = is_narrow ? Type::s32 : value_type(node.type);
    if (node.type == DType::boolean && is_comparison(node)) {
      types[index] = std::max(types[node.operands[0]], types[node.operands[1]]);
    }
  }
  return types;
}

std::optional<WorkingTypes> stored_working_types(const core::Problem& problem,
                                                 const std::vector<bool>& needed,
                                                 std::span<const StoredNode> stored) {
  const DType type = type_beside_booleans(problem, needed, stored);
  const core::TypeTraits& traits = core::traits_of(type);
  // A store would make an infinity finite.
  if (traits.size >= 4 || (traits.saturates && traits.has_infinity)) return std::nullopt;
  const Type lane = stored_type(type);
  const bool has_numbers = core::is_integer(type) && traits.size == 1;
  const std::vector<Range> ranges = has_numbers ? core::ranges_of(problem) : std::vector<Range>{};
  // Any other lane holds its node's value saturated.
  const auto is_exact = [&](std::int32_t id) { return has_numbers && ranges[id].is_within(range_of(type)); };
  const auto can_hold = [&](const core::Node& node, std::int32_t id) {
    const bool is_boolean = node.type == DType::boolean;
    const auto [x, y, z] = node.operands;
    switch (node.kind) {
      case Kind::input:
        return problem.tensors[node.tensor()].type == type || (is_boolean && traits.size == 1);
      case Kind::constant: return is_boolean || is_exact(id);
      case Kind::cast:
        if (is_boolean) return is_exact(x);
        return has_numbers && (node.cast_type() == type || (node.cast_type() == DType::f32 && is_exact(x)));
      case Kind::operation:
        if (is_comparison(node) || node.op == Op::add || node.op == Op::sub)
          return is_exact(x) && is_exact(y);
        return is_boolean || node.op == Op::select || (has_numbers && keeps_order(node.op));
      default: return false;
    }
  };
  const auto can_store = [&](const StoredNode& it) {
    const bool is_boolean = problem.nodes[it.node].type == DType::boolean;
    if (it.type == DType::boolean) return traits.size == 1 && (is_boolean || is_exact(it.node));
    return it.type == type && (has_numbers || !is_boolean);
  };
  if (!std::ranges::all_of(stored, can_store)) return std::nullopt;
  WorkingTypes types(problem.nodes.size());
  for (std::int32_t id = 0; id < std::ssize(types); ++id) {
    const core::Node& node = problem.nodes[id];
    if (needed[id] && !can_hold(node, id)) return std::nullopt;
    types[id] = node.type == DType::boolean && !is_comparison(node) ? mask_type(traits.size) : lane;
  }
  return types;
}

Vec hold_as(Vec value, const core::Node& node, Type type) {
  return node.type == DType::boolean ? convert_value(value, mask_type(size_of(value.type)))
                                     : retype(value, type);
}

Vec lower_node_as(VectorCode& code, const core::Node& node, Type type, std::array<Vec, 3> operands,
                  Accuracy accuracy) {
  const bool is_narrowed = type != value_type(node.type);
  if (node.kind == Kind::cast && is_narrowed) return retype(operands[0], type);
  for (int slot = 0; slot < 3 && operands[slot] && node.kind == Kind::operation; ++slot) {
    const bool is_condition = node.op == Op::select && slot == 0;
    operands[slot] = retype(operands[slot], is_condition ? mask_type(size_of(type)) : type);
  }
  const Vec value = lower_node(code, node, operands, accuracy);
  return node.kind == Kind::constant ? retype(value, type) : value;
}

}  // namespace eltjit::jit

#include "jit/operators/narrowing.hpp"

#include "core/operators.hpp"
#include "jit/operators/conversions.hpp"
#include "jit/operators/operators.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace eltjit::jit {
namespace {

using Kind = core::Node::Kind;

// Bounds on a value that is always whole. Any other has none.
struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  bool is_within(const Range& other) const { return low >= other.low && high <= other.high; }
};

constexpr Range s32_range{INT32_MIN, INT32_MAX};

Range range_of(DType type) {
  const core::TypeTraits& traits = core::traits_of(type);
  if (traits.category == core::Category::boolean) return {0, 1};
  if (traits.category == core::Category::floating) return {};
  const double count = std::ldexp(1.0, 8 * traits.size);
  return traits.category == core::Category::unsigned_integer ? Range{0, count - 1}
                                                             : Range{-count / 2, count / 2 - 1};
}

Range range_of_constant(const core::Node& node) {
  const double value = node.type == DType::f32   ? node.as_f32()
                       : node.type == DType::f64 ? node.as_f64()
                                                 : static_cast<double>(node.as_integer());
  return std::abs(value) < 0x1p53 && value == std::floor(value) ? Range{value, value} : Range{};
}

Range range_of_index(const core::Problem& problem, const core::Node& node) {
  double points = 1;
  for (int axis = 0; axis < problem.rank; ++axis) {
    if ((node.axis_set() >> axis & 1U) == 0) continue;
    if (problem.dims[axis] < 0) return {};
    points *= static_cast<double>(problem.dims[axis]);
  }
  return {0, std::max(points - 1, 0.0)};
}

// For operands within 32 bits. The bounds take no account of wrapping, and lie outside the type if it wraps.
Range range_of_operation(Op op, Range x, Range y, Range z) {
  const auto lesser = [](Range a, Range b) {
    return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
  };
  const auto greater = [](Range a, Range b) {
    return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
  };
  const double size = std::max(-x.low, x.high);
  switch (op) {
    case Op::add: return {x.low + y.low, x.high + y.high};
    case Op::sub: return {x.low - y.high, x.high - y.low};
    case Op::mul: {
      const auto [low, high] = std::minmax({x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high});
      return {low, high};
    }
    case Op::min: return lesser(x, y);
    case Op::max: return greater(x, y);
    case Op::relu: return greater(x, {0, 0});
    case Op::clamp: return lesser(greater(x, y), z);
    case Op::select: return {std::min(y.low, z.low), std::max(y.high, z.high)};
    case Op::neg: return {-x.high, -x.low};
    case Op::abs: return {0, size};
    case Op::floor_div: return {x.low >= 0 && y.low >= 0 ? 0 : -size, size};
    case Op::mod: return {std::min(y.low, 0.0), std::max(y.high, 0.0)};
    case Op::bit_and: return y.low >= 0 ? Range{0, y.high} : s32_range;
    case Op::bit_or:
    case Op::bit_xor:
    case Op::bit_not: return s32_range;
    default: return {};
  }
}

// Without bounds unless the operands fit into 32 bits, so that a node which fits has operands that do.
std::vector<Range> find_ranges(const core::Problem& problem) {
  std::vector<Range> ranges(problem.nodes.size());
  for (std::size_t index = 0; index < ranges.size(); ++index) {
    const core::Node& node = problem.nodes[index];
    std::array<Range, 3> operands;
    std::ranges::transform(node.operands, operands.begin(), [&](std::int32_t id) {
      return id < 0 ? Range{0, 0} : ranges[id];
    });
    const bool fit = std::ranges::all_of(operands, [](const Range& it) { return it.is_within(s32_range); });
    Range& range = ranges[index];
    if (node.kind == Kind::input) range = range_of(problem.tensors[node.tensor()].type);
    if (node.kind == Kind::constant) range = range_of_constant(node);
    if (node.kind == Kind::index) range = range_of_index(problem, node);
    if (node.kind == Kind::operation && fit &&
        (core::is_integer(node.type) || (node.op != Op::floor_div && node.op != Op::mod))) {
      range = range_of_operation(node.op, operands[0], operands[1], operands[2]);
    }
    if (node.kind == Kind::cast) {
      const Range limits = range_of(node.cast_type());
      range = operands[0].is_within(limits) && !core::is_floating(node.cast_type()) ? operands[0] : limits;
      if (node.cast_type() == DType::f32) range = operands[0];
    }
    // Past this an f32 rounds.
    if (core::is_floating(node.type) && !range.is_within({-0x1p24, 0x1p24})) range = {};
    if (node.type == DType::boolean || (node.type == DType::s32 && !range.is_within(s32_range)))
      range = range_of(node.type);
  }
  return ranges;
}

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
  const std::vector<Range> ranges = has_s64 ? find_ranges(problem) : std::vector<Range>{};
  WorkingTypes types(problem.nodes.size());
  for (std::size_t index = 0; index < types.size(); ++index) {
    const core::Node& node = problem.nodes[index];
    types[index] =
        node.type == DType::s64 && ranges[index].is_within(s32_range) ? Type::s32 : value_type(node.type);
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
  const bool has_numbers = core::is_integer(type);
  const std::vector<Range> ranges = has_numbers ? find_ranges(problem) : std::vector<Range>{};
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

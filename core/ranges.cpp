#include "core/ranges.hpp"

#include "core/axes.hpp"
#include "core/types.hpp"

#include <algorithm>
#include <cmath>

namespace eltjit::core {
namespace {

using Kind = Node::Kind;
using Range = WholeRange;

// Within these, a double holds each end exactly.
constexpr Range exact_range{-0x1p53, 0x1p53};

Range if_exact(const Range& range) { return range.is_within(exact_range) ? range : Range{}; }

Range range_of_constant(const Node& node) {
  const double value = node.type == DType::f32   ? node.as_f32()
                       : node.type == DType::f64 ? node.as_f64()
                                                 : static_cast<double>(node.as_integer());
  return std::abs(value) < 0x1p53 && value == std::floor(value) ? Range{value, value} : Range{};
}

Range range_of_index(const Problem& problem, const Node& node) {
  double points = 1;
  for (int axis = 0; axis < problem.rank; ++axis) {
    if ((node.axis_set() >> axis & 1U) == 0) continue;
    if (problem.dims[axis] < 0) return {0, static_cast<double>(max_tensor_bytes)};
    points *= static_cast<double>(problem.dims[axis]);
  }
  return {0, std::max(points - 1, 0.0)};
}

// For operands that have bounds. Where the result may wrap, its bounds lie outside its type.
Range range_of_operation(Op op, Range x, Range y, Range z) {
  const auto lesser = [](Range a, Range b) {
    return Range{std::min(a.low, b.low), std::min(a.high, b.high)};
  };
  const auto greater = [](Range a, Range b) {
    return Range{std::max(a.low, b.low), std::max(a.high, b.high)};
  };
  const double size = std::max(-x.low, x.high);
  const Range of_bits = x.is_within(s32_range) && y.is_within(s32_range) ? s32_range : Range{};
  switch (op) {
    case Op::add: return if_exact({x.low + y.low, x.high + y.high});
    case Op::sub: return if_exact({x.low - y.high, x.high - y.low});
    case Op::mul: {
      const auto [low, high] = std::minmax({x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high});
      return if_exact({low, high});
    }
    case Op::min: return lesser(x, y);
    case Op::max: return greater(x, y);
    case Op::relu: return greater(x, {0, 0});
    case Op::clamp: return lesser(greater(x, y), z);
    case Op::select: return {std::min(y.low, z.low), std::max(y.high, z.high)};
    case Op::neg: return if_exact({-x.high, -x.low});
    case Op::abs: return if_exact({0, size});
    case Op::floor_div:
      if (x.low < 0 || y.low < 0) return if_exact({-size, size});
      return size < 0x1p52 ? Range{0, std::floor(size / std::max(y.low, 1.0))} : Range{};
    case Op::mod: return {std::min(y.low + 1, 0.0), std::max(y.high - 1, 0.0)};
    case Op::bit_and: return y.low >= 0 ? Range{0, y.high} : of_bits;
    case Op::bit_or:
    case Op::bit_xor:
    case Op::bit_not: return of_bits;
    default: return {};
  }
}

Range range_of_node(const Problem& problem, const Node& node, const std::array<Range, 3>& operands) {
  switch (node.kind) {
    case Kind::input:
    case Kind::lookup: return range_of(problem.tensors[node.tensor()].type);
    case Kind::constant: return range_of_constant(node);
    case Kind::index: return range_of_index(problem, node);
    case Kind::cast: {
      const Range limits = range_of(node.cast_type());
      const bool keeps =
          is_floating(node.cast_type()) ? node.cast_type() == DType::f32 : operands[0].is_within(limits);
      return keeps ? operands[0] : limits;
    }
    case Kind::reduction: {
      const bool picks = node.reduction() == Reduction::max || node.reduction() == Reduction::min;
      const bool has_points = extent_of(node.axis_set(), problem).kind == Kind::constant &&
                              extent_of(node.axis_set(), problem).as_integer() > 0;
      return picks && has_points && is_integer(node.type) ? operands[0] : Range{};
    }
    case Kind::operation: {
      const bool are_whole =
          std::ranges::all_of(operands, [](const Range& it) { return std::isfinite(it.low); });
      if (!are_whole || (!is_integer(node.type) && (node.op == Op::floor_div || node.op == Op::mod)))
        return {};
      return range_of_operation(node.op, operands[0], operands[1], operands[2]);
    }
    default: return {};
  }
}

}  // namespace

Range range_of(DType type) {
  const TypeTraits& traits = traits_of(type);
  if (traits.category == Category::boolean) return {0, 1};
  if (traits.category == Category::floating) return {};
  const double count = std::ldexp(1.0, 8 * traits.size);
  return traits.category == Category::unsigned_integer ? Range{0, count - 1}
                                                       : Range{-count / 2, count / 2 - 1};
}

std::vector<Range> ranges_of(const Problem& problem) {
  std::vector<Range> ranges;
  ranges.reserve(problem.nodes.size());
  for (const Node& node : problem.nodes) {
    std::array<Range, 3> operands;
    std::ranges::transform(node.operands, operands.begin(), [&](std::int32_t id) {
      return id < 0 ? Range{0, 0} : ranges[id];
    });
    const Range range = range_of_node(problem, node, operands);
    // Past 2^24 an f32 rounds.
    const bool holds = range.is_within(is_floating(node.type) ? Range{-0x1p24, 0x1p24} : range_of(node.type));
    ranges.push_back(holds && node.type != DType::boolean ? range : range_of(node.type));
  }
  return ranges;
}

bool is_surely_inside(const Problem& problem, std::span<const Range> ranges, std::int32_t index,
                      std::int64_t extent) {
  if (!comes_at_run_time(extent)) return ranges[index].is_within({0, static_cast<double>(extent - 1)});
  const Node& node = problem.nodes[index];
  return node.kind == Kind::index && std::has_single_bit(node.axis_set()) &&
         problem.dims[std::countr_zero(node.axis_set())] == extent;
}

}  // namespace eltjit::core

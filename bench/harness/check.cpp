#include "bench/harness/check.hpp"

#include "bench/harness/geometry.hpp"
#include "core/names.hpp"
#include "ref/backends.hpp"
#include "ref/walk.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>
#include <utility>

namespace eltjit::bench {
namespace {

using Kind = core::Node::Kind;

constexpr std::int64_t points_per_output = 1024;
constexpr std::int64_t smallest_box = 32;
constexpr int poison = 0x7f;  // Far from any result, in every type but boolean.

core::Extents point_at(std::int64_t index, const core::Extents& dims, int rank) {
  core::Extents point{};
  for (int axis = rank - 1; axis >= 0; --axis) {
    point[axis] = index % dims[axis];
    index /= dims[axis];
  }
  return point;
}

// The axes along which an element of this output depends on the others, or on its place.
core::AxisSet coupled_axes(const core::Problem& problem, const core::Tensor& output) {
  std::vector<core::AxisSet> coupled;
  for (const core::Node& node : problem.nodes) {
    core::AxisSet axes = node.combines_points() || node.kind == Kind::index ? node.axis_set() : 0;
    for (const int operand : node.operands) axes |= operand < 0 ? 0 : coupled[operand];
    coupled.push_back(axes);
  }
  if (problem.has_tables()) return (1U << problem.rank) - 1;
  core::AxisSet axes = coupled[output.value];
  for (int axis = 0; axis < problem.rank; ++axis)
    axes |= output.dims[axis] < problem.dims[axis] ? 1U << axis : 0;
  return axes;
}

// A small part of the space that holds all of the coupled axes.
core::Extents box_of(const core::Problem& problem, core::AxisSet coupled) {
  core::Extents box{};
  for (std::int64_t side = 1; side <= smallest_box; ++side) {
    for (int axis = 0; axis < problem.rank; ++axis) {
      box[axis] = (coupled >> axis & 1U) != 0 ? problem.dims[axis] : std::min(problem.dims[axis], side);
    }
    if (count_of(box, problem.rank) >= smallest_box) break;
  }
  return box;
}

// The problem on a box: the inputs are slices, and its one output is row-major.
core::Problem part_of(core::Problem problem, std::size_t output, const core::Extents& origin,
                      const core::Extents& box) {
  problem.dims = box;
  for (core::Tensor& tensor : problem.tensors) {
    for (int axis = 0; axis < problem.rank && !tensor.is_table(); ++axis) {
      if (tensor.dims[axis] == 1) continue;
      const std::int64_t start = tensor.block_phase[axis] + origin[axis];
      tensor.offset += start / tensor.block_on(axis) * tensor.strides[axis];
      tensor.block_phase[axis] = start % tensor.block_on(axis);
      tensor.dims[axis] = box[axis];
    }
    tensor.padded_axes = 0;
    if (tensor.is_written() && &tensor != &problem.tensors[output]) {
      tensor.role = core::Role::unread_input;
      tensor.value = -1;
    }
  }
  for (core::Node& node : problem.nodes) {
    for (int axis = 0; axis < problem.rank; ++axis) node.axes &= box[axis] == 1 ? ~(1U << axis) : ~0U;
  }
  core::Tensor& result = problem.tensors[output];
  core::Tensor dense;
  dense.type = result.type;
  dense.role = result.role;
  dense.dims = result.dims;
  dense.value = result.value;
  dense.table_rank = result.table_rank;
  std::int64_t stride = 1;
  for (int axis = result.rank_in(problem.rank) - 1; axis >= 0; --axis)
    dense.strides[axis] = std::exchange(stride, stride * dense.dims[axis]);
  dense.bytes = stride * core::size_of(dense.type);
  result = dense;
  return problem;
}

std::vector<float> values_at(const std::vector<std::byte*>& addresses, DType type) {
  const std::size_t size = core::size_of(type);
  std::vector<std::byte> elements(addresses.size() * size);
  for (std::size_t i = 0; i < addresses.size(); ++i) std::memcpy(&elements[i * size], addresses[i], size);
  std::vector<float> values(addresses.size());
  convert(type, elements.data(), DType::f32, values.data(), std::ssize(values));
  return values;
}

double root_mean_square(const std::vector<float>& values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? value * value : 0;
  return std::sqrt(sum / static_cast<double>(values.size()));
}

// Of two roundings to a type, as a share of the value.
double storage_error(DType type) {
  if (type == DType::f8_e4m3 || type == DType::f8_e5m2) return 1.0 / 3;
  return core::size_of(type) == 2 ? 1.0 / 64 : 0;
}

}  // namespace

Check::Check(core::Problem problem, Arguments arguments)
    : problem_(std::move(problem)), arguments_(std::move(arguments)) {}

Check::Expectation Check::expect(std::size_t output) const {
  const int rank = problem_.rank;
  const core::Tensor& tensor = problem_.tensors[output];
  const core::AxisSet coupled = coupled_axes(problem_, tensor);
  const core::Extents box = box_of(problem_, coupled);
  const std::int64_t boxes = count_of(box, rank) == count_of(problem_.dims, rank)
                                 ? 1
                                 : std::max<std::int64_t>(2, points_per_output / count_of(box, rank));
  Expectation expectation{output, {}, {}};
  std::mt19937_64 random(output);
  for (std::int64_t index = 0; index < boxes; ++index) {
    core::Extents origin{};
    for (int axis = 0; axis < rank; ++axis) {
      const std::int64_t last = problem_.dims[axis] - box[axis];
      origin[axis] = index < 2 ? index * last : static_cast<std::int64_t>(random() % (last + 1));
    }
    const core::Problem part = part_of(problem_, output, origin, box);
    const core::Tensor& result = part.tensors[output];
    // A scatter leaves the elements that it does not name.
    std::vector<std::byte> memory(result.bytes, std::byte{poison});
    Arguments arguments = arguments_;
    arguments[output] = memory.data();
    ref::make_scalar(part)->run(arguments.data());

    const std::int64_t elements = count_of(result.dims, result.rank_in(rank));
    std::vector<std::byte*> addresses;
    for (std::int64_t sample = 0; sample < std::min(elements, points_per_output); ++sample) {
      auto element = elements <= points_per_output ? sample : static_cast<std::int64_t>(random() % elements);
      if (elements > points_per_output && sample < 2) element = sample * (elements - 1);
      addresses.push_back(&memory[element * core::size_of(result.type)]);
      core::Extents& point =
          expectation.points.emplace_back(point_at(element, result.dims, result.rank_in(rank)));
      for (int axis = 0; axis < rank; ++axis) point[axis] += origin[axis];
    }
    std::ranges::copy(values_at(addresses, result.type), std::back_inserter(expectation.values));
  }

  // A reduction's error goes with its terms, which the output's typical size stands for. In a long sum, one
  // term may also fall on the other side of a comparison.
  const double typical = coupled == 0 ? 1 : root_mean_square(expectation.values);
  const double share = tensor.role == core::Role::sum ? 1e-2 : coupled != 0 ? 1e-3 : 1e-5;
  expectation.relative_error = 1e-4 + storage_error(tensor.type);
  expectation.absolute_error = (share + std::min(storage_error(tensor.type), 1.0 / 64)) * typical + 1e-7;
  // The terms may cancel altogether, which leaves only their rounding.
  const auto terms =
      static_cast<double>(count_of(problem_.dims, rank)) / count_of(tensor.dims, tensor.rank_in(rank));
  expectation.absolute_error += 1e-6 * std::sqrt(std::max(terms - 1, 0.0)) + 1e-8 * terms;
  if (is_integer(tensor.type)) expectation.absolute_error += 1;
  return expectation;
}

std::vector<std::byte*> Check::addresses_of(const Expectation& expectation) const {
  const core::Tensor& tensor = problem_.tensors[expectation.output];
  const ref::Addressing addressing(tensor, tensor.rank_in(problem_.rank), tensor.dims);
  std::vector<std::byte*> addresses;
  addresses.reserve(expectation.points.size());
  for (const core::Extents& point : expectation.points) {
    addresses.push_back(static_cast<std::byte*>(arguments_[expectation.output]) +
                        addressing.offset_of(point) * core::size_of(tensor.type));
  }
  return addresses;
}

void Check::verify(const Expectation& expectation, const Contender& contender) const {
  const std::vector<float> values =
      values_at(addresses_of(expectation), problem_.tensors[expectation.output].type);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double found = values[i];
    const double expected = expectation.values[i];
    if (found == expected || (std::isnan(found) && std::isnan(expected))) continue;
    const double tolerance = expectation.relative_error * std::abs(expected) + expectation.absolute_error;
    if (std::isfinite(expected) && std::abs(found - expected) <= tolerance) continue;
    throw std::runtime_error(fmt::format(
        "{} ({}) is wrong: argument {} holds {} at index {}, not {}", contender.name, contender.detail,
        expectation.output, values[i], core::text_of(std::span(expectation.points[i].data(), problem_.rank)),
        expectation.values[i]));
  }
}

bool Check::is_in_place(std::size_t output) const {
  for (std::size_t input = 0; input < problem_.tensors.size(); ++input) {
    if (!problem_.tensors[input].is_written() && arguments_[input] == arguments_[output]) return true;
  }
  return false;
}

Contender Check::operator()(Contender contender) {
  if (!contender.run || count_of(problem_.dims, problem_.rank) == 0) return contender;
  if (expectations_.empty()) {
    for (std::size_t output = 0; output < problem_.tensors.size(); ++output) {
      if (problem_.tensors[output].is_written()) expectations_.push_back(expect(output));
    }
  }
  bool changes_inputs = false;
  for (const Expectation& expectation : expectations_) {
    // The previous contender's results must not pass for this one's.
    if (is_in_place(expectation.output)) {
      changes_inputs = true;
      continue;
    }
    for (std::byte* address : addresses_of(expectation)) {
      std::memset(address, poison, core::size_of(problem_.tensors[expectation.output].type));
    }
  }
  contender.first_call = seconds_of(contender.run);
  for (const Expectation& expectation : expectations_) verify(expectation, contender);
  if (changes_inputs) expectations_.clear();
  return contender;
}

}  // namespace eltjit::bench

#include "bench/harness/check.hpp"

#include "bench/harness/geometry.hpp"
#include "core/names.hpp"
#include "ref/backends.hpp"
#include "ref/elements.hpp"
#include "ref/walk.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>

namespace eltjit::bench {
namespace {

using Points = std::vector<core::Extents>;

constexpr std::int64_t points_per_output = 1024;
constexpr int poison = 0x7f;  // Far from any result, in every type.

core::Extents point_at(std::int64_t index, const core::Extents& dims, int rank) {
  core::Extents point{};
  for (int axis = rank - 1; axis >= 0; --axis) {
    point[axis] = index % dims[axis];
    index /= dims[axis];
  }
  return point;
}

// A function from a point of the space to an argument's element there.
auto locator(const core::Problem& problem, const Arguments& arguments, std::size_t argument) {
  const core::Tensor& tensor = problem.tensors[argument];
  return [addressing = ref::Addressing(tensor, problem.rank, tensor.dims), size = core::size_of(tensor.type),
          start = static_cast<std::byte*>(arguments[argument])](const core::Extents& point) {
    return start + addressing.offset_of(point) * size;
  };
}

std::vector<std::byte> gather(const core::Problem& problem, const Arguments& arguments, std::size_t argument,
                              const Points& points) {
  const std::size_t size = core::size_of(problem.tensors[argument].type);
  const auto address_of = locator(problem, arguments, argument);
  std::vector<std::byte> elements(points.size() * size);
  for (std::size_t i = 0; i < points.size(); ++i) {
    std::memcpy(&elements[i * size], address_of(points[i]), size);
  }
  return elements;
}

// The value of an output at some points, before any sum or rounding: the same program on gathered inputs.
std::vector<float> evaluate(const core::Problem& problem, const Arguments& arguments, std::size_t output,
                            const Points& points) {
  const auto count = static_cast<std::int64_t>(points.size());
  core::Problem flat = problem;
  flat.rank = 1;
  flat.dims = {count};
  std::vector<std::vector<std::byte>> memory(flat.tensors.size());
  Arguments flat_arguments;
  for (std::size_t argument = 0; argument < flat.tensors.size(); ++argument) {
    core::Tensor& tensor = flat.tensors[argument];
    const bool written = tensor.is_written();
    const DType type = written ? DType::f32 : tensor.type;
    tensor = {type,        written ? core::Role::output : tensor.role,
              {count},     {1},
              {},          count * core::size_of(type),
              tensor.value};
    memory[argument] =
        written ? std::vector<std::byte>(tensor.bytes) : gather(problem, arguments, argument, points);
    flat_arguments.push_back(memory[argument].data());
  }
  ref::make_scalar(flat)->run(flat_arguments.data());
  std::vector<float> values(points.size());
  std::memcpy(values.data(), memory[output].data(), memory[output].size());
  return values;
}

struct Expectation {
  std::size_t output = 0;
  Points points;
  std::vector<double> values;
  std::vector<double> tolerances;
};

Expectation expect(const core::Problem& problem, const Arguments& arguments, std::size_t output) {
  const core::Tensor& tensor = problem.tensors[output];
  core::Extents summed{};
  for (int axis = 0; axis < problem.rank; ++axis) summed[axis] = problem.dims[axis] / tensor.dims[axis];
  const std::int64_t terms = count_of(summed, problem.rank);
  const std::int64_t elements = count_of(tensor.dims, problem.rank);
  const std::int64_t samples = std::min(elements, 2 + points_per_output / terms);

  Expectation expectation{output, {}, {}, {}};
  std::mt19937_64 random(output);
  Points points;
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const auto index = sample < 2 ? sample * (elements - 1) : static_cast<std::int64_t>(random() % elements);
    const core::Extents origin = point_at(index, tensor.dims, problem.rank);
    expectation.points.push_back(origin);
    for (std::int64_t term = 0; term < terms; ++term) {
      core::Extents& point = points.emplace_back(point_at(term, summed, problem.rank));
      for (int axis = 0; axis < problem.rank; ++axis) point[axis] += origin[axis];
    }
  }

  const std::vector<float> values = evaluate(problem, arguments, output, points);
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    double sum = 0;
    double magnitudes = 0;
    for (const float value : std::span(values).subspan(sample * terms, terms)) {
      sum += value;
      magnitudes += std::abs(value);
    }
    double tolerance = 1e-4 * magnitudes + 1e-5;
    if (core::size_of(tensor.type) == 2) tolerance += (std::abs(sum) + 1) / 64;
    if (core::size_of(tensor.type) == 1) {
      const double lowest = tensor.type == DType::s8 ? -128 : 0;
      sum = std::isnan(sum) ? 0 : std::clamp(sum, lowest, lowest + 255);
      tolerance += 0.5;
    }
    // Past its largest finite value, f16 stores an infinity.
    if (tensor.type == DType::f16 && std::abs(sum) >= 65520) sum *= INFINITY;
    expectation.values.push_back(sum);
    expectation.tolerances.push_back(tolerance);
  }
  return expectation;
}

void verify(const Expectation& expectation, const Contender& contender, const core::Problem& problem,
            const Arguments& arguments) {
  const auto address_of = locator(problem, arguments, expectation.output);
  for (std::size_t i = 0; i < expectation.points.size(); ++i) {
    const float found =
        ref::load(problem.tensors[expectation.output].type, address_of(expectation.points[i]), 0);
    const double expected = expectation.values[i];
    if (found == expected || (std::isnan(found) && std::isnan(expected))) continue;
    if (std::isfinite(expected) && std::abs(found - expected) <= expectation.tolerances[i]) continue;
    throw std::runtime_error(fmt::format("{} ({}) is wrong: argument {} holds {} at index {}, not {}",
                                         contender.name, contender.detail, expectation.output, found,
                                         core::text_of(std::span(expectation.points[i].data(), problem.rank)),
                                         expected));
  }
}

}  // namespace

Contender checked(Contender contender, const core::Problem& problem, const Arguments& arguments) {
  if (!contender.run || count_of(problem.dims, problem.rank) == 0) return contender;
  std::vector<Expectation> expectations;
  for (std::size_t output = 0; output < problem.tensors.size(); ++output) {
    if (!problem.tensors[output].is_written()) continue;
    expectations.push_back(expect(problem, arguments, output));
    // The previous contender's results must not pass for this one's. In place, they are the inputs.
    if (std::ranges::count(arguments, arguments[output]) > 1) continue;
    const auto address_of = locator(problem, arguments, output);
    for (const core::Extents& point : expectations.back().points) {
      std::memset(address_of(point), poison, core::size_of(problem.tensors[output].type));
    }
  }
  contender.first_call = seconds_of(contender.run);
  for (const Expectation& expectation : expectations) verify(expectation, contender, problem, arguments);
  return contender;
}

}  // namespace eltjit::bench

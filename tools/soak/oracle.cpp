#include "tools/soak/oracle.hpp"

#include "ref/interpreter.hpp"
#include "tests/support/emulator.hpp"
#include "tests/support/tensor.hpp"

#include <algorithm>
#include <map>
#include <sstream>
#include <tuple>

namespace eltjit::soak {
namespace {

constexpr std::int64_t batch = 256;
constexpr double sum_tolerance = 1e-5;

void calculate_by_kernel(Op op, const Options& options, const float* x, std::span<float> results) {
  static std::map<std::tuple<Op, Backend, Accuracy>, Kernel> kernels;
  const std::tuple key(op, options.backend.value_or(Backend::scalar), options.accuracy);
  if (!kernels.contains(key)) {
    const Desc desc(DType::f32, {batch});
    kernels.emplace(key, unary(op, desc, desc, options));
  }
  std::array<float, batch> values{};
  std::copy_n(x, results.size(), values.begin());
  kernels.at(key).run(values.data(), values.data());
  std::copy_n(values.begin(), results.size(), results.begin());
}

// The first element that is neither the same nor excused by `is_close(offset, actual, expected)`.
template <class IsClose>
std::string first_difference(DType type, std::span<const std::byte> actual,
                             std::span<const std::byte> expected, IsClose is_close) {
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0) return {};
  const std::int64_t count = std::ssize(actual) / core::size_of(type);
  for (std::int64_t offset = 0; offset < count; ++offset) {
    const float got = ref::load(type, actual.data(), offset);
    const float wanted = ref::load(type, expected.data(), offset);
    if (test::same(got, wanted) || is_close(offset, got, wanted)) continue;
    std::ostringstream text;
    text.precision(9);
    text << "offset " << offset << " of " << count << " holds " << got << ", not " << wanted;
    return text.str();
  }
  return {};
}

}  // namespace

Oracle::Oracle(const core::Problem& problem, Backend backend, std::vector<Bytes> tensors)
    : problem_(problem),
      backend_(backend),
      expected_(std::move(tensors)),
      unrounded_(expected_.size()),
      magnitudes_(expected_.size()) {
  std::vector<void*> arguments;
  arguments.reserve(expected_.size());
  for (Bytes& bytes : expected_) arguments.push_back(bytes.data());

  core::Problem extended = problem;
  const auto add_f32_twin = [&](core::Tensor twin, std::int32_t value, std::vector<float>& data) {
    data.resize(twin.bytes / core::size_of(twin.type));
    twin.type = DType::f32;
    twin.value = value;
    extended.tensors.push_back(twin);
    arguments.push_back(data.data());
  };
  for (std::size_t i = 0; i < problem.tensors.size(); ++i) {
    const core::Tensor& tensor = problem.tensors[i];
    const bool is_sum = tensor.role == core::Role::sum;
    const bool is_misrounded =
        tensor.is_written() && tensor.type == DType::f16 && test::rounds_f16_ties_away(backend);
    if (is_sum || is_misrounded) add_f32_twin(tensor, tensor.value, unrounded_[i]);
    if (!is_sum) continue;
    add_f32_twin(tensor, static_cast<std::int32_t>(extended.nodes.size()), magnitudes_[i]);
    extended.nodes.push_back({core::Node::Kind::operation, Op::abs, {tensor.value, -1, -1}, 0});
  }

  ref::Interpreter(std::move(extended), batch)
      .run(arguments.data(), [&](Op op, const ref::Operands& operands, std::span<float> results) {
        if (ref::is_exact(op)) return ref::calculate_all(op, operands, results);
        calculate_by_kernel(op, {backend, problem.accuracy}, operands[0], results);
      });
}

bool Oracle::is_excused(int tensor, std::int64_t offset, float actual, float expected) const {
  if (unrounded_[tensor].empty()) return false;
  const auto stored = [&](double value) {
    return test::stored_by(backend_, problem_.tensors[tensor].type, static_cast<float>(value));
  };
  const double exact = unrounded_[tensor][offset];
  if (problem_.tensors[tensor].role == core::Role::output)
    return exact != 0 && test::same(actual, stored(exact));

  const double margin = sum_tolerance * magnitudes_[tensor][offset];
  if (std::isnan(exact)) return false;
  if (margin == 0) return actual == expected;
  if (std::isinf(margin)) return true;
  return actual >= stored(exact - margin) && actual <= stored(exact + margin);
}

std::string Oracle::fault_in(int tensor, std::span<const std::byte> actual) const {
  return first_difference(problem_.tensors[tensor].type, actual, expected_[tensor],
                          [&](auto... element) { return is_excused(tensor, element...); });
}

std::string difference(DType type, std::span<const std::byte> actual, std::span<const std::byte> expected) {
  return first_difference(type, actual, expected, [](auto...) { return false; });
}

}  // namespace eltjit::soak

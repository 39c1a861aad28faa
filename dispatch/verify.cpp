#include "dispatch/verify.hpp"

#include "core/out_of_memory.hpp"
#include "dispatch/execute.hpp"
#include "dispatch/report.hpp"
#include "dispatch/tolerance.hpp"
#include "ref/elements.hpp"
#include "ref/walk.hpp"

#include <cmath>
#include <cstdio>
#include <iomanip>
#include <numeric>
#include <sstream>

namespace eltjit::dispatch {
namespace {

// What the scalar backend writes for a problem, in buffers of our own.
class Outputs {
 public:
  Outputs(const core::Problem& problem, void* const* arguments)
      : pointers_(arguments, arguments + problem.tensors.size()) {
    for (std::size_t i = 0; i < pointers_.size(); ++i) {
      if (!problem.tensors[i].is_written()) continue;
      // Uninitialized, so that the gaps of a view take no memory.
      pointers_[i] =
          buffers_.emplace_back(std::make_unique_for_overwrite<Bytes>(problem.tensors[i].bytes)).get();
    }
    ref::make_scalar(problem)->run(pointers_.data());
  }

  const void* operator[](std::size_t argument) const { return pointers_[argument]; }

 private:
  using Bytes = std::byte[];

  std::vector<void*> pointers_;
  std::vector<std::unique_ptr<Bytes>> buffers_;
};

// Whether storing a value within `tolerance` of the scalar backend's could give `actual`.
bool agree(const core::Tensor& tensor, float actual, float expected, float tolerance) {
  if (!std::isfinite(tolerance)) return true;
  if (std::isnan(actual) || std::isnan(expected)) return std::isnan(actual) && std::isnan(expected);
  const bool any_zero_will_do = tolerance > 0 || tensor.role == core::Role::sum;
  if (actual == expected) return any_zero_will_do || std::signbit(actual) == std::signbit(expected);
  if (tolerance == 0) return false;

  // The two may have been rounded in opposite directions, which adds one step of the type.
  const auto within = [&](double largest, double relative_step, double least_step) {
    const double a = std::clamp<double>(actual, -largest, largest);
    const double b = std::clamp<double>(expected, -largest, largest);
    const double step = std::max(std::max(std::abs(a), std::abs(b)) * relative_step, least_step);
    return std::abs(a - b) <= tolerance + step;
  };
  switch (tensor.type) {
    case DType::f32: return within(0x1p128, 0x1p-23, 0x1p-149);
    case DType::bf16: return within(0x1p128, 0x1p-7, 0x1p-133);
    case DType::f16: return within(0x1p16, 0x1p-10, 0x1p-24);
    case DType::s8:
    case DType::u8: break;
  }
  return within(256, 0, 1);
}

// Goes in row-major order, through the padding too. Empty if there is none.
std::string first_difference(const detail::KernelState& state, std::size_t argument, const void* actual_data,
                             const void* expected_data, const void* tolerances) {
  const core::Tensor& tensor = state.problem.tensors[argument];
  const int rank = state.problem.rank;
  const core::Extents dims = ref::padded_dims(tensor, rank);
  const ref::Addressing addressing(tensor, rank, dims);
  std::vector<int> axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  for (ref::Walk walk(axes, {}, dims); !walk.is_done();) {
    const core::Extents index = walk.next(1).first;
    const std::int64_t offset = addressing.offset_of(index);
    const float actual = ref::load(tensor.type, actual_data, offset);
    const float expected = ref::load(tensor.type, expected_data, offset);
    const float tolerance = ref::load(DType::f32, tolerances, offset);
    if (agree(tensor, actual, expected, tolerance)) continue;
    std::ostringstream text;
    text << std::setprecision(9) << kernel_name(state) << " wrote " << actual << " to argument " << argument
         << " at [";
    for (int axis = 0; axis < rank; ++axis) text << (axis > 0 ? ", " : "") << index[axis];
    text << "], but the scalar backend gives " << expected << " (tolerance " << tolerance << ")";
    return text.str();
  }
  return {};
}

}  // namespace

void run_and_verify(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool) {
  core::reporting_bad_alloc([&] {
    const core::Problem& problem = state.problem;
    // oneDNN's functions, and the fast ones, are not accurate in the relative sense where they are tiny.
    const bool is_rough = state.backend == Backend::onednn || problem.accuracy == Accuracy::fast;
    // These come first, because the kernel may run in place.
    const Outputs expected(problem, arguments);
    const Outputs tolerances(tolerance_problem(problem, is_rough ? 1e-6F : 1e-36F), arguments);
    run_checked(state, arguments, pool);
    for (std::size_t i = 0; i < problem.tensors.size(); ++i) {
      if (!problem.tensors[i].is_written()) continue;
      const std::string difference = first_difference(state, i, arguments[i], expected[i], tolerances[i]);
      if (difference.empty()) continue;
      std::fprintf(stderr, "eltjit: %s\n", difference.c_str());  // A host may swallow the exception.
      throw Error(Error::Code::internal, difference);
    }
  });
}

}  // namespace eltjit::dispatch

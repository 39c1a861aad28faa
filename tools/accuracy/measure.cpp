#include "tools/accuracy/measure.hpp"

#include "tests/support/backends.hpp"

#include <limits>

namespace eltjit::accuracy {
namespace {

using Unit = core::ErrorBound::Unit;
constexpr double infinity = std::numeric_limits<double>::infinity();

template <class Real>
using Results = std::array<Real, batch_size>;

template <class Real>
auto bits_of(Real x) {
  return std::bit_cast<std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>>(x);
}

// The loops over a batch have no branches, so that they vectorise.
template <class Real, class Expected>
bool all_same(const Results<Real>& results, const Expected& expected) {
  using Bits = decltype(bits_of(Real{}));
  Bits different = 0;
  for (std::size_t i = 0; i < batch_size; ++i) {
    const auto wanted = static_cast<Real>(expected(i));
    const Bits unless_both_nan = (std::isnan(wanted) ? 0 : ~Bits{}) | (std::isnan(results[i]) ? 0 : ~Bits{});
    different |= (bits_of(results[i]) ^ bits_of(wanted)) & unless_both_nan;
  }
  return different == 0;
}

// Whether every error is sure to be below `limit`.
template <class Real>
bool all_below(const Results<Real>& results, const Batch<Real>& batch, Unit unit, double limit) {
  const Finer<Real> per_ulp = unit == Unit::ulp ? limit : 0;
  const Finer<Real> fixed = unit == Unit::ulp ? 0 : limit;
  std::uint32_t doubts = 0;
  for (std::size_t i = 0; i < batch_size; ++i) {
    const Finer<Real> truth = batch.truths[i];
    doubts |= std::abs(results[i] - truth) < per_ulp * ulp_at<Real>(truth) + fixed ? 0 : 1;
    doubts |= (bits_of(results[i]) ^ bits_of(static_cast<Real>(truth))) >> (8 * sizeof(Real) - 1);
  }
  return doubts == 0;
}

// Keeps the larger error. Ties go to the lower bit pattern, so that threads do not change the report.
void note(Measurement& found, double error, double x, double y) {
  if (error > found.worst || (error == found.worst && bits_of(x) < bits_of(found.x))) {
    found.worst = error;
    found.x = x;
    found.y = y;
  }
}

template <class Real>
void note_errors(Measurement& found, const Results<Real>& results, const Batch<Real>& batch, Unit unit) {
  if (all_same(results, [&](std::size_t i) { return batch.truths[i]; })) return;
  if (all_below(results, batch, unit, found.worst)) return;
  for (std::size_t i = 0; i < batch_size; ++i) {
    note(found, error_of(results[i], batch.truths[i], unit, found.accuracy), batch.x[i], batch.y[i]);
  }
}

template <class Real>
bool is_symmetric_within_one(const Claim& claim, const Kernel& kernel, const Results<Real>& results,
                             const Batch<Real>& batch) {
  Results<Real> mirrored;
  std::transform(batch.x.begin(), batch.x.end(), mirrored.begin(), [](Real x) { return -x; });
  kernel.run(mirrored.data(), batch.y.data(), mirrored.data());
  int beyond_one = 0;
  for (const Real result : results) beyond_one += std::abs(result) > 1 ? 1 : 0;
  const Real sign = claim.is_odd() ? -1 : 1;
  return beyond_one == 0 && all_same(results, [&](std::size_t i) { return sign * mirrored[i]; });
}

Kernel kernel_for(const Claim& claim, const Measurement& subject) {
  const Desc desc{claim.bound.type, {batch_size}};
  Program program;
  const Value x = program.input(desc);
  const Value y = program.input(desc);
  program.output(desc, claim.arity() == 1 ? call(claim.op, {x}) : call(claim.op, {x, y}));
  return compile(program, {subject.backend, subject.accuracy});
}

bool must_agree(const Measurement& a, const Measurement& b) {
  return a.accuracy == b.accuracy && a.accuracy != Accuracy::native && test::is_generated(a.backend) &&
         test::is_generated(b.backend);
}

template <class Real>
void measure_batch(const Claim& claim, std::span<const Kernel> kernels, const Batch<Real>& batch,
                   std::span<Measurement> found) {
  Results<Real> results;
  Results<Real> previous;
  for (std::size_t k = 0; k < kernels.size(); ++k, previous = results) {
    kernels[k].run(batch.x.data(), batch.y.data(), results.data());
    note_errors(found[k], results, batch, claim.bound.unit);
    if ((claim.is_odd() || claim.is_even()) && !is_symmetric_within_one(claim, kernels[k], results, batch)) {
      note(found[k], infinity, batch.x[0], 0);
    }
    if (k > 0 && must_agree(found[k - 1], found[k])) {
      found[k].isas_agree &= all_same(results, [&](std::size_t i) { return previous[i]; });
    }
  }
}

template <class Inputs>
std::vector<Measurement> measure_on(const Claim& claim, std::span<const Backend> backends,
                                    const Inputs& inputs) {
  std::vector<Measurement> blank;
  std::vector<Kernel> kernels;
  for (const Accuracy accuracy : claim.accuracies) {
    for (const Backend backend : backends) {
      kernels.push_back(kernel_for(claim, blank.emplace_back(Measurement{accuracy, backend, inputs.size()})));
    }
  }
  std::vector<Measurement> total = blank;
  const std::int64_t size = inputs.size();
#pragma omp parallel
  {
    std::vector<Measurement> found = blank;
    Batch<typename Inputs::Real> batch;
#pragma omp for schedule(dynamic, 64) nowait
    for (std::int64_t start = 0; start < size; start += batch_size) {
      inputs.fill(start, batch);
      measure_batch(claim, kernels, batch, found);
    }
#pragma omp critical
    for (std::size_t k = 0; k < total.size(); ++k) {
      note(total[k], found[k].worst, found[k].x, found[k].y);
      total[k].isas_agree &= found[k].isas_agree;
    }
  }
  return total;
}

}  // namespace

template <class Real>
double error_of(Real result, Finer<Real> truth, Unit unit, Accuracy accuracy) {
  const auto rounded = static_cast<Real>(truth);
  if (bits_of(result) == bits_of(rounded) || (std::isnan(result) && std::isnan(rounded))) return 0;
  if (!std::isfinite(rounded) || !std::isfinite(result) || std::signbit(result) != std::signbit(rounded)) {
    return infinity;
  }
  if (accuracy == Accuracy::native && result == 0 && !std::isnormal(rounded)) return 0;
  return static_cast<double>(std::abs(result - truth) / (unit == Unit::ulp ? ulp_at<Real>(truth) : 1));
}

template double error_of(float, double, Unit, Accuracy);
template double error_of(double, long double, Unit, Accuracy);

std::vector<Measurement> measure(const Claim& claim, std::span<const Backend> backends,
                                 const Effort& effort) {
  if (claim.bound.type == DType::f64)
    return measure_on(claim, backends, Samples<double>(claim, effort.samples));
  if (claim.arity() > 1) return measure_on(claim, backends, Samples<float>(claim, effort.samples));
  return measure_on(claim, backends, Sweep(claim, effort.stride));
}

}  // namespace eltjit::accuracy

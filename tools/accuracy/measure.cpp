#include "tools/accuracy/measure.hpp"

#include "tests/support/tensor.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace eltjit::accuracy {
namespace {

using test::same;

constexpr std::size_t batch_size = 2048;
constexpr std::size_t run_size = 128;
using Batch = std::array<float, batch_size>;

std::uint32_t bits_of(float x) { return std::bit_cast<std::uint32_t>(x); }

// A rank numbers the bit patterns in rising order, from the negative NaNs to the positive ones.
std::int64_t rank_of(float x) { return std::signbit(x) ? ~bits_of(x) : bits_of(-x); }
float at_rank(std::uint32_t rank) {
  return std::bit_cast<float>(rank >> 31U != 0 ? rank & 0x7FFFFFFFU : ~rank);
}

double ulp_at(double x) {
  const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & 0x7FF0000000000000U);
  return std::max(binade * 0x1p-23, 0x1p-149);
}

// Over a run of neighbouring floats a smooth function is mostly a straight line, to within 1e-4 ULP.
// Three calls of libm then do for the whole run. Returns false, with nothing written, where they do not.
bool interpolate(const Bound& bound, std::span<const float> x, std::span<double> truths) {
  const double first = bound.truth(x.front());
  const double last = bound.truth(x.back());
  if (!std::isfinite(first) && same(static_cast<float>(first), static_cast<float>(last))) {
    std::fill(truths.begin(), truths.end(), first);
    return true;
  }
  if (bound.limit == 0 || std::signbit(first) != std::signbit(last)) return false;

  const double slope = (last - first) / (double{x.back()} - x.front());
  const auto line = [&](double at) { return std::copysign(first + slope * (at - x.front()), first); };
  const float middle = x[x.size() / 2];
  const bool straight = std::abs(line(middle) - bound.truth(middle)) <= 1e-4 * ulp_at(first);
  if (straight) std::transform(x.begin(), x.end(), truths.begin(), line);
  return straight;
}

// Keeps the larger error. Ties go to the lower bit pattern, so that threads do not change the report.
void note(Measurement& found, double error, float at) {
  if (error > found.worst || (error == found.worst && bits_of(at) < bits_of(found.at))) {
    found.worst = error;
    found.at = at;
  }
}

// Most runs are right to the bit, and loops without branches find that out several times sooner.
template <class Expected>
bool all_same(std::span<const float> results, const Expected& expected) {
  std::uint32_t different = 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto wanted = static_cast<float>(expected(i));
    const std::uint32_t unless_both_nan = (std::isnan(wanted) ? 0 : ~0U) | (std::isnan(results[i]) ? 0 : ~0U);
    different |= (bits_of(results[i]) ^ bits_of(wanted)) & unless_both_nan;
  }
  return different == 0;
}

Measurement measure_batch(const Bound& bound, const Kernel& kernel, const Batch& x, bool neighbours) {
  Measurement found;
  Batch y;
  kernel.run(x.data(), y.data());
  for (std::size_t start = 0; start < batch_size; start += run_size) {
    const auto run = std::span(x).subspan(start, run_size);
    const auto results = std::span(y).subspan(start, run_size);
    std::array<double, run_size> truths;
    if (!neighbours || !interpolate(bound, run, truths)) {
      std::transform(run.begin(), run.end(), truths.begin(), [&](float at) { return bound.truth(at); });
    }
    if (all_same(results, [&](std::size_t i) { return truths[i]; })) continue;
    for (std::size_t i = 0; i < run_size; ++i) note(found, error_of(bound, results[i], truths[i]), run[i]);
  }
  if (!bound.saturates()) return found;

  Batch mirrored;
  std::transform(x.begin(), x.end(), mirrored.begin(), [](float value) { return -value; });
  kernel.run(mirrored.data(), mirrored.data());
  const bool odd = all_same(y, [&](std::size_t i) { return -mirrored[i]; });
  int beyond_one = 0;
  for (const float result : y) beyond_one += std::abs(result) > 1 ? 1 : 0;
  if (!odd || beyond_one > 0) note(found, infinity, x.front());
  return found;
}

}  // namespace

double error_of(const Bound& bound, float result, double truth) {
  const auto rounded = static_cast<float>(truth);
  if (bits_of(result) == bits_of(rounded) || (std::isnan(result) && std::isnan(rounded))) return 0;
  if (!std::isfinite(rounded) || !std::isfinite(result) || std::signbit(result) != std::signbit(rounded)) {
    return infinity;
  }
  return std::abs(result - truth) / (bound.unit == Unit::ulp ? ulp_at(truth) : 1);
}

Measurement measure(const Bound& bound, std::optional<Backend> backend, std::uint32_t stride) {
  const Desc desc{DType::f32, {batch_size}};
  const Kernel kernel = unary(bound.op, desc, desc, {backend, bound.accuracy});
  const std::int64_t first = bound.low == -infinity ? 0 : rank_of(bound.low);
  const std::int64_t last = bound.high == infinity ? 0xFFFFFFFF : rank_of(bound.high);
  const std::int64_t batch_span = std::int64_t{batch_size} * stride;

  Measurement total{0, 0, static_cast<std::uint64_t>((last - first) / stride + 1), kernel.backend()};
#pragma omp parallel for schedule(dynamic, 64)
  for (std::int64_t start = first; start <= last; start += batch_span) {
    Batch x;
    const auto count =
        static_cast<std::uint32_t>(std::min<std::int64_t>((last - start) / stride + 1, batch_size));
    for (std::uint32_t i = 0; i < count; ++i) x[i] = at_rank(static_cast<std::uint32_t>(start) + i * stride);
    std::fill(x.begin() + count, x.end(), x[count - 1]);
    const Measurement found = measure_batch(bound, kernel, x, stride == 1);
#pragma omp critical
    note(total, found.worst, found.at);
  }
  return total;
}

}  // namespace eltjit::accuracy

// Measures kernels against their operator's true function.
#pragma once

#include "tools/accuracy/inputs.hpp"

#include <cstdint>
#include <span>
#include <vector>

namespace eltjit::accuracy {

// How far `result` is from `truth`. The correctly rounded result counts as no error, and with
// Accuracy::native so does 0 for a subnormal. The wrong sign, even of a zero, is an infinite error, as is a
// NaN or an infinity on one side only.
template <class Real>
double error_of(Real result, Finer<Real> truth, core::ErrorBound::Unit unit = core::ErrorBound::Unit::ulp,
                Accuracy accuracy = Accuracy::accurate);

struct Effort {
  std::uint32_t stride = 1;        // For f32 functions of one operand.
  std::int64_t samples = 1 << 24;  // For the rest.
};

struct Measurement {
  Accuracy accuracy = Accuracy::accurate;
  Backend backend = Backend::scalar;
  std::int64_t inputs = 0;
  double worst = 0;
  double x = 0;  // Operands with that error.
  double y = 0;
  // Accuracy::native aside, whether all the backends that generate code gave these bits.
  bool isas_agree = true;
};

// One for each of the claim's accuracies and each backend, all in one pass, as the reference costs the most.
// Where the function is odd or even, a result that is not, or is beyond 1, is an infinite error, at the first
// input of its batch.
std::vector<Measurement> measure(const Claim& claim, std::span<const Backend> backends, const Effort& effort);

}  // namespace eltjit::accuracy

// Measures a kernel against its operator's true function.
#pragma once

#include "tools/accuracy/bounds.hpp"

#include <cstdint>

namespace eltjit::accuracy {

// How far `result` is from `truth`. An ULP is the spacing of f32 at `truth`, and at least 2^-149.
// The correctly rounded result counts as no error.
// The wrong sign, even of a zero, is an infinite error, as is a NaN or an infinity on one side only.
double error_of(const Bound& bound, float result, double truth);

struct Measurement {
  double worst = 0;
  float at = 0;  // An input with that error.
  std::uint64_t inputs = 0;
  Backend backend = Backend::scalar;  // The one that ran.
};

// Tries every `stride`-th f32 that `bound` covers. Where it saturates, a result beyond 1 or one that is
// not odd is an infinite error, at the first input of its batch.
Measurement measure(const Bound& bound, std::optional<Backend> backend, std::uint32_t stride);

}  // namespace eltjit::accuracy

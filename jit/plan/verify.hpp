// Checks a plan without running it. For the tests and the soak.
#pragma once

#include "jit/plan/plan.hpp"

namespace eltjit::jit {

// For these run-time extents: each buffer is written before it is read, and only within its bytes; each
// element of an output is written once; and no two threads share a place that is written. Throws Error if
// not.
void verify(const Plan& plan, const core::Problem& problem, const std::int64_t* extents);

}  // namespace eltjit::jit

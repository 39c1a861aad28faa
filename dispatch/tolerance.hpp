// How far a right kernel may be from the scalar backend.
#pragma once

#include "core/problem.hpp"

namespace eltjit::dispatch {

// The same inputs and layouts, but each output is f32 and holds its elements' tolerances, before the store's
// rounding: 0 where every operation is exact, and NaN or infinity where anything goes.
// An inexact operator is allowed `absolute_error` on top of a small relative one.
core::Problem tolerance_problem(const core::Problem& problem, float absolute_error);

}  // namespace eltjit::dispatch

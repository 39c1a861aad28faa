// Makes sure that a contender does the job it is timed for.
#pragma once

#include "bench/harness/buffers.hpp"
#include "bench/harness/timer.hpp"

namespace eltjit::bench {

// Calls the contender once and compares a seeded sample of each output, the first and last element
// included, with the scalar backend. The tolerance admits any rival's rounding: the tests hold eltjit to
// its contract. Throws std::runtime_error at a difference.
Contender checked(Contender contender, const core::Problem& problem, const Arguments& arguments);

}  // namespace eltjit::bench

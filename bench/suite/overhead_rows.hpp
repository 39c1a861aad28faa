// What the rows that time generation share.
#pragma once

#include "bench/suite/workload.hpp"

namespace eltjit::bench {

// Compiles the program, and fails if that gives a fallback.
Job ask_for(const Program& program);

// With both libraries' caches off, each call makes its code and frees it.
std::vector<Figure> measure_uncached(const std::vector<Contender>& contenders, const Settings& settings);

}  // namespace eltjit::bench

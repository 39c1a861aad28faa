// The hardware's limit for a problem: moving its bytes and computing nothing.
#pragma once

#include "bench/harness/buffers.hpp"
#include "bench/harness/timer.hpp"

namespace eltjit::bench {

inline constexpr const char* limit_name = "limit";

// The innermost level that holds all of a problem's bytes.
enum class Level : std::uint8_t { l1, l2, l3, memory };
Level level_of(const core::Problem& problem);

// Copies of the problem's cache lines, by every way that can be the fastest. For a sum, that is just reading.
// A result that fits the caches stays in them, so only larger ones get streaming stores. The copies use
// OpenMP's present thread count, and spoil the outputs and their gaps.
std::vector<Contender> limit_contenders(const core::Problem& problem, const Arguments& arguments);

}  // namespace eltjit::bench

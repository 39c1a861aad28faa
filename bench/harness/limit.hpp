// The hardware's limit for a problem: moving its bytes and computing nothing.
#pragma once

#include "bench/harness/buffers.hpp"
#include "bench/harness/timer.hpp"

namespace eltjit::bench {

inline constexpr const char* limit_name = "limit";

// Copies with the problem's own streams: by plain stores, by streaming stores, and by memcpy or memset where
// they fit. For a sum, that is just reading. They use OpenMP's present thread count, and spoil the outputs.
std::vector<Contender> limit_contenders(const core::Problem& problem, const Arguments& arguments);

}  // namespace eltjit::bench

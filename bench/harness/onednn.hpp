// oneDNN as a rival, at its best.
#pragma once

#include "bench/harness/tape.hpp"
#include "bench/harness/timer.hpp"

namespace eltjit::bench {

// On the problem's own layouts, in reference code if it has nothing else.
inline constexpr const char* onednn_same_name = "oneDNN same";
// In JIT code only, on any layout that it likes better.
inline constexpr const char* onednn_best_name = "oneDNN best";

struct OneDnnOptions {
  std::optional<Backward> backward = std::nullopt;
  // Reference code is hundreds of times slower than the rest, so it is only named on larger spaces.
  // Where oneDNN has nothing else, it runs up to 16 times this.
  std::int64_t max_reference_elements = 1 << 20;
};

// Checked contenders for every way that oneDNN has: post-ops, primitives in turn, and through reorders.
// Layouts may change only if the full-size tensors share one. None if oneDNN lacks an operator.
// The primitives are made for OpenMP's present thread count.
std::vector<Contender> onednn_contenders(const core::Problem& problem, const Buffers& buffers,
                                         const OneDnnOptions& options = {});

// Adds "oneDNN best" where the same layout's JIT code is the fastest, since that is timed only once.
void settle_onednn_best(std::vector<Figure>& figures);

}  // namespace eltjit::bench

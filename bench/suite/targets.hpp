// Every figure that the benchmark holds eltjit to.
#pragma once

#include "bench/harness/limit.hpp"
#include "bench/harness/onednn.hpp"

#include <cstdint>

namespace eltjit::bench {

// A ratio is a rival's figure over eltjit's, so above 1 eltjit is ahead.
struct Target {
  enum class Over : std::uint8_t { every_row, geometric_mean, median };

  const char* name;
  double goal;  // The least ratio that meets it.
  const char* rival;
  Over over = Over::every_row;
};

// The contenders, beside those of the harness.
inline constexpr const char* native_name = "native";
inline constexpr const char* avx2_name = "in AVX2";
inline constexpr const char* plain_name = "plain loop";
inline constexpr const char* libmvec_name = "libmvec";
inline constexpr const char* one_thread_name = "one thread";
inline constexpr const char* equal_name = "equal layouts";
inline constexpr const char* unfused_name = "unfused";
inline constexpr const char* creation_name = "oneDNN creation";
inline constexpr const char* constant_name = "constant kernel";
inline constexpr const char* ordinary_name = "ordinary values";
inline constexpr const char* uncrowded_name = "a round extent";
inline constexpr const char* millisecond_name = "a millisecond";

namespace targets {

inline constexpr auto limit = limit_name, plain = plain_name, best = onednn_best_name;
inline constexpr auto mean = Target::Over::geometric_mean, median = Target::Over::median;

inline constexpr Target main_mean{"The main job from 8 KiB up, against the limit", 0.95, limit, mean};
inline constexpr Target main_worst{main_mean.name, 0.85, limit};
inline constexpr Target never_behind{"Every row, against oneDNN on the same layout", 0.95, onednn_same_name};
inline constexpr Target ahead{"All rows on one thread, against oneDNN's fastest JIT layout", 2.1, best, mean};
inline constexpr Target backward{"Backward kernels of softmax and the norms, against oneDNN", 1.8, best,
                                 mean};
inline constexpr Target row_norms{"Layer and RMS norm, against oneDNN", 2, best, mean};
inline constexpr Target channel_norms{"Batch and group norm, against oneDNN", 1.7, best, mean};
inline constexpr Target softmax{"Softmax and log-softmax, against oneDNN", 2.2, best, mean};
inline constexpr Target chains{"Fused chains, against oneDNN", 2.2, best, mean};
inline constexpr Target any_values{"Functions at their slowest input, against ordinary values", 0.7,
                                   ordinary_name};
inline constexpr Target sums{"Sums of long rows and of columns, against just reading", 0.8, limit};
inline constexpr Target tuples{"variance, argmax and cumsum in L2, against the limit", 0.5, limit};
inline constexpr Target dynamic_mean{"Run-time extents from 16 KiB up, against the constant kernel", 0.8,
                                     constant_name, mean};
inline constexpr Target dynamic_worst{dynamic_mean.name, 0.65, constant_name};
inline constexpr Target sweep_median{"The sweep, against the limit", 0.85, limit, median};
inline constexpr Target sweep_worst{sweep_median.name, 0.3, limit};
inline constexpr Target crowded_transposes{"Transposes of 1,024² and 4,096², against 1,000² and 4,000²", 0.67,
                                           uncrowded_name};
inline constexpr Target bytes{"A 1080p image, and u8 add and min in L2, against the plain loop", 1, plain};
inline constexpr Target threads_never_hurt{"run on all threads above 4 KiB, against one thread", 0.9,
                                           one_thread_name};
inline constexpr Target pooling_mean{"Pooling, forward and backward, against oneDNN", 1.3, onednn_same_name,
                                     mean};
inline constexpr Target pooling_worst{pooling_mean.name, 0.9, onednn_same_name};
inline constexpr Target depthwise_mean{"Depthwise convolutions, against oneDNN", 1.3, onednn_same_name, mean};
inline constexpr Target depthwise_worst{depthwise_mean.name, 0.9, onednn_same_name};
inline constexpr Target depthwise_backward{"Their gradients, against oneDNN", 1, onednn_same_name, mean};
inline constexpr Target resizing{"Nearest and bilinear resizing, against oneDNN", 1, onednn_same_name, mean};
inline constexpr Target stencil{"A five-point stencil, against the limit", 0.7, limit};
inline constexpr Target table_rows{"Rows from a table, against the limit", 0.8, limit};
inline constexpr Target indexed{"An embedding's gradient, and elements from a table, against the plain loop",
                                1, plain};
inline constexpr Target rarer_functions{"The inverse, hyperbolic and other rarer functions, against libmvec",
                                        1.3, libmvec_name, mean};
inline constexpr Target new_window{"A new 3x3 kernel, against a millisecond", 1, millisecond_name};
inline constexpr Target cache_hit{"A cache hit, against oneDNN's cached creation", 50, creation_name};
inline constexpr Target new_binary{"A new binary kernel, against oneDNN's JIT creation", 2, creation_name};

}  // namespace targets
}  // namespace eltjit::bench

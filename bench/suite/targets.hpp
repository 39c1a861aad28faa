// Every figure that the benchmark holds eltjit to.
#pragma once

#include "bench/harness/limit.hpp"
#include "bench/harness/onednn.hpp"

#include <array>
#include <cstdint>

namespace eltjit::bench {

// A ratio is a rival's figure over eltjit's, so above 1 eltjit is ahead.
struct Target {
  enum class Over : std::uint8_t { every_row, geometric_mean, median };

  const char* name;
  double goal;                        // The least ratio that meets it.
  std::array<const char*, 2> rivals;  // The faster of these counts.
  Over over = Over::every_row;
  bool is_native = false;  // Judges Accuracy::native.
  double allowance = 0;    // Seconds added to the rival's time.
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

namespace targets {

inline constexpr std::array<const char*, 2> limit{limit_name}, plain{plain_name}, best{onednn_best_name},
    libraries{onednn_best_name, libmvec_name};
// The fastest that oneDNN can do, be that reference code.
inline constexpr std::array onednn{onednn_best_name, onednn_same_name};
inline constexpr auto each = Target::Over::every_row, mean = Target::Over::geometric_mean,
                      median = Target::Over::median;

// Over all rows.
inline constexpr Target never_behind_onednn{"Every row, against oneDNN's fastest JIT layout", 0.95, best};
inline constexpr Target ahead_of_onednn{"All rows on one thread, against oneDNN's fastest JIT layout", 2,
                                        best, mean};
inline constexpr Target native_never_behind{
    "With native, every row on one thread, against oneDNN's fastest JIT layout", 0.95, best, each, true};
inline constexpr Target native_ahead{
    "With native, all rows on one thread, against oneDNN's fastest JIT layout", 2.5, best, mean, true};
inline constexpr Target never_behind_plain{"Every row, against the plain loop", 0.95, plain};
inline constexpr Target threads_never_hurt{
    "run on all threads, against one thread, above 4 KiB", 1 / 1.1, {one_thread_name}};

// The main job.
inline constexpr Target main_at_limit{"nChw16c with nc: mul, add and min, against the limit", 0.9, limit};
inline constexpr Target min_in_l1{"nChw16c with nc: min in L1, against the limit", 0.6, limit};
inline constexpr Target min_in_l2{"nChw16c with nc: min in L2, against the limit", 0.75, limit};
inline constexpr Target mul_in_l1{"nChw16c times nc in L1, against oneDNN", 5, best};
inline constexpr Target mul_in_memory{"nChw16c times nc past the last cache, against oneDNN", 1.35, best};
inline constexpr Target threads_in_l1{"nChw16c with nc on all threads, in L1, against oneDNN", 10, best};
inline constexpr Target threads_in_memory{
    "nChw16c with nc on all threads, past the last cache, against oneDNN", 1.3, best};

// The memory system.
inline constexpr Target sizes_in_cache{"mul, add and min from 8 KiB to the last cache, against the limit",
                                       0.9, limit};
inline constexpr Target sizes_in_memory{"mul, add and min past the last cache, against the limit", 0.95,
                                        limit};
inline constexpr Target intel_midsize{"On Intel, 4 to 8 MiB, alone and with a consumer, against oneDNN", 1.3,
                                      best};
inline constexpr Target consumer_at_limit{"With a consumer, 2 to 64 MiB, against the limit", 0.9, limit};
inline constexpr Target consumer_ahead{"With a consumer, at every size, against the plain loop", 1, plain};
inline constexpr Target aligned_to_4{
    "Outputs aligned to 4 or 16 bytes past the last cache, against the limit", 0.85, limit};
inline constexpr Target aligned_to_16{"Outputs aligned to 16 bytes past the last cache, against the limit",
                                      0.9, limit};
inline constexpr Target f32_at_limit{"f32 add, mul and copy from L2 outward, against the limit", 0.9, limit};
inline constexpr Target fill{"fill, against memset", 0.95, {"memset"}};

// Layouts.
inline constexpr Target shared_layout{"Any shared layout from L2 outward, against the limit", 0.85, limit};
inline constexpr Target short_planes{
    "nchw 1x512x7x7 times nc, against oneDNN on nchw", 3, {onednn_same_name}};
inline constexpr Target mixed_layouts{"Mixed layouts, against equal ones", 1 / 2.5, {equal_name}};
inline constexpr Target reorder{"copy between layouts, against oneDNN's reorder", 1, onednn};
inline constexpr Target narrow_transpose{
    "s8 and bf16 between layouts in L2, against memcpy", 0.4, {"memcpy"}};
inline constexpr Target narrow_reorder{"s8 and bf16 between layouts in L2, against oneDNN's reorder", 1,
                                       onednn};
inline constexpr Target images{"u8 nhwc images to normalised f32 nchw, against the plain loop", 1.3, plain};

// Types.
inline constexpr Target halves{"bf16 and f16 past the last cache, against the limit", 0.75, limit};
inline constexpr Target bytes{"s8 and u8 past the last cache, against the limit", 0.45, limit};
inline constexpr Target s8_add{"s8 add in L2, against oneDNN", 4, onednn};
inline constexpr Target scaled_s8_add{"Scaled s8 add in L2, against oneDNN", 1, onednn};
inline constexpr Target wide_types{"f64, s32 and s64 add and select from L2 outward, against the limit", 0.9,
                                   limit};
inline constexpr Target dropout{"Dropout in L2, against std::mt19937 and std::bernoulli_distribution", 10,
                                plain};
inline constexpr Target positions{
    "Rotary embedding and a causal mask, one kernel each, against the plain loop", 1, plain};

// Functions.
inline constexpr Target tanh{"Accurate tanh, against the faster of oneDNN and libmvec", 1.3, libraries};
inline constexpr Target tanh_libmvec{"Accurate tanh, against libmvec", 1.5, {libmvec_name}};
inline constexpr Target fast_tanh{"Fast tanh, against libmvec", 3, {libmvec_name}};
inline constexpr Target functions{
    "sin, cos and pow in f32; exp, log and tanh in f64; against libmvec", 1, {libmvec_name}};
inline constexpr Target native_tanh{
    "Native tanh on AVX-512 in cache, against the faster of oneDNN and libmvec", 1.8, libraries, each, true};
inline constexpr Target native_functions{"Native gelu, sigmoid, silu and exp, likewise", 1.5, libraries, each,
                                         true};
inline constexpr Target any_values{
    "A function or derivative at its slowest input, against ordinary values", 1 / 1.3, {ordinary_name}};

// Chains.
inline constexpr Target chains{"Chains, against oneDNN's JIT code", 2, best, mean};
inline constexpr Target every_chain{"Every chain, against oneDNN", 1, onednn};
inline constexpr Target fusion{"Every chain, against eltjit's single operators in turn", 1, {unfused_name}};

// Reductions.
inline constexpr Target sums_at_limit{"Sums, against just reading", 0.8, limit};
inline constexpr Target sums{"Sums, against oneDNN", 1, onednn};
inline constexpr Target short_sums{"Sums over short rows, against just reading", 0.7, limit};
inline constexpr Target softmax{"Softmax and log-softmax, against oneDNN", 1.7, best, mean};
inline constexpr Target row_norms{"Layer norm and RMS norm, against oneDNN", 1.4, best, mean};
inline constexpr Target channel_norms{"Batch norm with relu and group norm with silu, against oneDNN", 1.4,
                                      best, mean};
inline constexpr Target fused_rows{"Softmax, norms and cross-entropy with their neighbours, against oneDNN",
                                   2, best, mean};
inline constexpr Target reductions_backward{"The backward kernels of all these, against oneDNN", 1.5, best,
                                            mean};
inline constexpr Target every_reduction{"Every softmax and norm, against oneDNN", 0.95, best};
inline constexpr Target reductions_in_memory{"Softmax and norms past the last cache, against the limit", 0.85,
                                             limit};

// Run-time extents.
inline constexpr Target dynamic_large{
    "Run-time extents from 16 KiB up, against the constant kernel", 0.9, {constant_name}};
inline constexpr Target dynamic_small{"Run-time extents below that, against the constant kernel and 20 ns",
                                      1,
                                      {constant_name},
                                      each,
                                      false,
                                      20e-9};
inline constexpr Target every_length{
    "Softmax of the lengths 1 to 4,096, against a kernel for each", 3, {constant_name}};
inline constexpr Target new_dynamic{
    "A new kernel with run-time extents, against a constant one", 1.0 / 5, {constant_name}};

// Making kernels.
inline constexpr Target cache_hit{"A cache hit, against oneDNN's cached creation", 30, {creation_name}};
inline constexpr Target contended_hit{
    "A cache hit on all cores at once, against one core", 0.95, {"one core"}};
inline constexpr Target new_binary{"A new binary kernel, against oneDNN's JIT creation", 2, {creation_name}};
inline constexpr Target new_chain{
    "A new chain's kernel, against oneDNN's creation of tanh", 1.0 / 3, {creation_name}};
inline constexpr Target new_softmax{
    "A new softmax kernel, against oneDNN's creation of its own", 1, {creation_name}};
inline constexpr Target code_size{"A binary kernel's code, against one page", 1, {"a page"}};
inline constexpr Target growth{"Generating 4,000 operations, against ten times 400", 1 / 1.5, {"ten of 400"}};

// The sweep.
inline constexpr Target sweep_worst{"The sweep, against the limit", 0.2, limit};
inline constexpr Target sweep_median{"The sweep, against the limit", 0.75, limit, median};
inline constexpr Target sweep_f32_worst{
    "The sweep's f32 arithmetic on a shared fastest axis, against the limit", 0.3, limit};
inline constexpr Target sweep_f32_median{
    "The sweep's f32 arithmetic on a shared fastest axis, against the limit", 0.8, limit, median};

}  // namespace targets
}  // namespace eltjit::bench

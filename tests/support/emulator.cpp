#include "tests/support/emulator.hpp"

#include "ref/elements.hpp"
#include "tests/support/backends.hpp"

#include <immintrin.h>
#include <algorithm>
#include <array>
#include <cmath>

namespace eltjit::test {
namespace {

[[gnu::target("f16c")]] bool misrounds_a_tie() {
  // Volatile, or the compiler would answer in place of the CPU.
  const volatile float tie = 0x1.002p0F;
  return _mm_extract_epi16(_mm256_cvtps_ph(_mm256_set1_ps(tie), _MM_FROUND_TO_NEAREST_INT), 0) !=
         ref::F16::encode(tie);
}

[[gnu::target("avx512vl")]] bool doubles_a_subnormal_mantissa() {
  const volatile double least = 0x1p-1074;
  return _mm_cvtsd_f64(_mm_getmant_pd(_mm_set1_pd(least), _MM_MANT_NORM_1_2, _MM_MANT_SIGN_src)) != 1;
}

[[gnu::target("avx512vl")]] bool misestimates_a_root() {
  const volatile float half = 0.5F;
  return _mm_cvtss_f32(_mm_maskz_rsqrt14_ps(1, _mm_set1_ps(half))) > 1.5F;
}

[[gnu::target("avx512vl")]] bool keeps_a_shifted_bit() {
  const volatile long long width = 64;
  return _mm_cvtsi128_si64(_mm_srav_epi64(_mm_set1_epi64x(1), _mm_set1_epi64x(width))) != 0;
}

}  // namespace

bool is_emulated() { return __builtin_cpu_supports("avx512vl") && doubles_a_subnormal_mantissa(); }

bool rounds_f16_ties_away(Backend backend) {
  if (!is_generated(backend)) return false;
  static const bool is_faulty = misrounds_a_tie();
  return is_faulty;
}

float stored_by(Backend backend, DType type, float value) {
  if (type == DType::f16 && std::isfinite(value) && rounds_f16_ties_away(backend)) {
    // The lowest bit moves a tie off its place, and no other value across one.
    value = std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) | 1U);
  }
  return ref::rounded(type, value);
}

bool is_misemulated(Op op, DType type, const Options& options, double x) {
  if (options.backend != Backend::avx512) return false;
  if (type == DType::f64) {
    return (op == Op::log || op == Op::log2 || op == Op::log10 || op == Op::pow) &&
           std::fpclassify(x) == FP_SUBNORMAL && doubles_a_subnormal_mantissa();
  }
  int exponent = 0;
  const bool is_odd_power = std::frexp(x, &exponent) == 0.5 && exponent % 2 == 0;
  return op == Op::rsqrt && options.accuracy == Accuracy::native && is_odd_power && misestimates_a_root();
}

bool ignores_a_shift_by_64(Backend backend) { return backend == Backend::avx512 && keeps_a_shifted_bit(); }

bool has_coarse_truth(Op op, DType type) {
  if (type != DType::f64) return false;
  constexpr std::array affected{Op::log,   Op::log2,  Op::log10, Op::log1p, Op::softplus, Op::mish, Op::asinh,
                                Op::acosh, Op::atanh, Op::asin,  Op::acos,  Op::atan,     Op::atan2};
  if (std::ranges::count(affected, op) == 0) return false;
  // The logarithms of a number and of its root, where the fault is large and small.
  const volatile long double root = 1.1875L;
  return std::abs(std::log(root * root) - 2 * std::log(root)) > 0x1p-58L;
}

}  // namespace eltjit::test

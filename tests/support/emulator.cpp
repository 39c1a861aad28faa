#include "tests/support/emulator.hpp"

#include "ref/elements.hpp"
#include "tests/support/backends.hpp"

#include <immintrin.h>

namespace eltjit::test {
namespace {

[[gnu::target("f16c")]] bool misrounds_a_tie() {
  // Volatile, or the compiler would answer in place of the CPU.
  const volatile float tie = 0x1.002p0F;
  return _mm_extract_epi16(_mm256_cvtps_ph(_mm256_set1_ps(tie), _MM_FROUND_TO_NEAREST_INT), 0) !=
         ref::F16::encode(tie);
}

}  // namespace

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

}  // namespace eltjit::test

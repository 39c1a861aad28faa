#include "bench/suite/vector_math.hpp"

#include "ref/scalar_operators.hpp"

#include <immintrin.h>
#if ELTJIT_WITH_SLEEF
#include <sleef.h>
#endif

#include <algorithm>
#include <bit>
#include <cmath>

// Both libraries name a function after its vector's width.
#ifdef __AVX512F__
using Vector = __m512;
#define LIBMVEC(name) _ZGVeN16v_##name##f
#define SLEEF(name, bound) Sleef_##name##f16_##bound##avx512f
#else
using Vector = __m256;
#define LIBMVEC(name) _ZGVdN8v_##name##f
#define SLEEF(name, bound) Sleef_##name##f8_##bound##avx2
#endif

// glibc declares these only under -ffast-math.
extern "C" Vector LIBMVEC(tanh)(Vector), LIBMVEC(exp)(Vector), LIBMVEC(log)(Vector), LIBMVEC(erf)(Vector);

namespace eltjit::bench {
namespace {

struct Function {
  Op op;
  const char* name;
  void (*loop)(const void* x, void* z, std::size_t bytes);
};

template <auto Call>
void loop(const void* x, void* z, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes / sizeof(Vector); ++i) {
    static_cast<Vector*>(z)[i] = Call(static_cast<const Vector*>(x)[i]);
  }
}

std::vector<Function> functions() {
  return {
#if ELTJIT_WITH_LIBMVEC
    {Op::tanh, libmvec_name, loop<LIBMVEC(tanh)>}, {Op::exp, libmvec_name, loop<LIBMVEC(exp)>},
        {Op::log, libmvec_name, loop<LIBMVEC(log)>}, {Op::erf, libmvec_name, loop<LIBMVEC(erf)>},
#endif
#if ELTJIT_WITH_SLEEF && defined(__AVX2__)
        {Op::tanh, "SLEEF u10", loop<SLEEF(tanh, u10)>}, {Op::tanh, "SLEEF u35", loop<SLEEF(tanh, u35)>},
        {Op::exp, "SLEEF u10", loop<SLEEF(exp, u10)>}, {Op::log, "SLEEF u10", loop<SLEEF(log, u10)>},
        {Op::log, "SLEEF u35", loop<SLEEF(log, u35)>}, {Op::erf, "SLEEF u10", loop<SLEEF(erf, u10)>},
#endif
  };
}

}  // namespace

void add_vector_math(Comparison& comparison, Op op) {
  const Arguments arguments = comparison.arguments();
  const std::size_t bytes = comparison.problem().tensors[0].bytes;
  for (const Function& function : functions()) {
    if (function.op == op)
      comparison.add(function.name, "", [=] { function.loop(arguments[0], arguments[1], bytes); });
  }
}

void measure_errors(Comparison& comparison, Op op) {
  const std::span x(static_cast<float*>(comparison.arguments()[0]),
                    comparison.problem().tensors[0].bytes / sizeof(float));
  const auto* z = static_cast<const float*>(comparison.arguments()[1]);
  const std::vector<float> original(x.begin(), x.end());
  std::vector<double> exact(x.size());
  constexpr std::uint32_t stride = 257;
  constexpr auto last = std::bit_cast<std::uint32_t>(11.0F);
  for (auto bits = std::bit_cast<std::uint32_t>(0x1p-15F); bits < last;) {
    for (std::size_t i = 0; i < x.size(); ++i, bits += stride) {
      x[i] = std::bit_cast<float>(std::min(bits, last - 1)) * (op != Op::log && i % 2 == 1 ? -1.0F : 1.0F);
      exact[i] = ref::true_value(op, x[i]);
    }
    for (Contender& contender : comparison.contenders()) {
      if (contender.name == limit_name || !contender.run) continue;
      contender.run();
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double ulp = std::ldexp(1.0, std::max(std::ilogb(exact[i]), -126) - 23);
        contender.ulp = std::max(contender.ulp.value_or(0), std::abs(z[i] - exact[i]) / ulp);
      }
    }
  }
  std::ranges::copy(original, x.begin());
}

}  // namespace eltjit::bench

#include "bench/suite/vector_math.hpp"

#include "bench/suite/targets.hpp"
#include "ref/scalar_operators.hpp"

#include <immintrin.h>
#if ELTJIT_WITH_SLEEF
#include <sleef.h>
#endif

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

// Both libraries name a function after its vector's width.
#ifdef __AVX512F__
using Floats = __m512;
using Doubles = __m512d;
#define LIBMVEC(operands, name) _ZGVeN16##operands##_##name##f
#define LIBMVEC_F64(operands, name) _ZGVeN8##operands##_##name
#define SLEEF(name, bound) Sleef_##name##f16_##bound##avx512f
#else
using Floats = __m256;
using Doubles = __m256d;
#define LIBMVEC(operands, name) _ZGVdN8##operands##_##name##f
#define LIBMVEC_F64(operands, name) _ZGVdN4##operands##_##name
#define SLEEF(name, bound) Sleef_##name##f8_##bound##avx2
#endif

// clang-format off
#define UNARY_FUNCTIONS(X) \
  X(tanh) X(exp) X(log) X(erf) X(sin) X(cos) X(log2) X(log10) X(exp2) X(tan) X(asin) X(acos) X(atan) \
  X(sinh) X(cosh) X(asinh) X(acosh) X(atanh) X(erfc)
#define BINARY_FUNCTIONS(X) X(pow) X(atan2) X(hypot)
// clang-format on

// glibc declares these only under -ffast-math.
#define DECLARE_UNARY(name)        \
  Floats LIBMVEC(v, name)(Floats); \
  Doubles LIBMVEC_F64(v, name)(Doubles);
#define DECLARE_BINARY(name)                \
  Floats LIBMVEC(vv, name)(Floats, Floats); \
  Doubles LIBMVEC_F64(vv, name)(Doubles, Doubles);
extern "C" {
UNARY_FUNCTIONS(DECLARE_UNARY)
BINARY_FUNCTIONS(DECLARE_BINARY)
}

namespace eltjit::bench {
namespace {

using Loop = void (*)(void* const* arguments, std::size_t bytes);

struct Function {
  Op op;
  Loop loop;
  DType type = DType::f32;
  const char* name = libmvec_name;
};

template <auto Call, class Vector = Floats>
void loop(void* const* arguments, std::size_t bytes) {
  const auto* x = static_cast<const Vector*>(arguments[0]);
  auto* z = static_cast<Vector*>(arguments[1]);
  for (std::size_t i = 0; i < bytes / sizeof(Vector); ++i) z[i] = Call(x[i]);
}

#if ELTJIT_WITH_LIBMVEC
template <auto Call, class Vector = Floats>
void binary_loop(void* const* arguments, std::size_t bytes) {
  const auto* x = static_cast<const Vector*>(arguments[0]);
  const auto* y = static_cast<const Vector*>(arguments[1]);
  auto* z = static_cast<Vector*>(arguments[2]);
  for (std::size_t i = 0; i < bytes / sizeof(Vector); ++i) z[i] = Call(x[i], y[i]);
}

Floats sigmoid_of(Floats x) { return 1.0F / (1.0F + LIBMVEC(v, exp)(-x)); }
Floats silu_of(Floats x) { return x / (1.0F + LIBMVEC(v, exp)(-x)); }
Floats gelu_of(Floats x) {
  return x * (0.5F + 0.5F * LIBMVEC(v, erf)(x * (std::numbers::sqrt2_v<float> / 2)));
}
#endif

std::vector<Function> functions() {
  std::vector<Function> all;
#if ELTJIT_WITH_LIBMVEC
#define UNARY_ROWS(name) \
  {Op::name, loop<LIBMVEC(v, name)>}, {Op::name, loop<LIBMVEC_F64(v, name), Doubles>, DType::f64},
#define BINARY_ROWS(name)                     \
  {Op::name, binary_loop<LIBMVEC(vv, name)>}, \
      {Op::name, binary_loop<LIBMVEC_F64(vv, name), Doubles>, DType::f64},
  all = {{Op::sigmoid, loop<sigmoid_of>},
         {Op::silu, loop<silu_of>},
         {Op::gelu, loop<gelu_of>},
         UNARY_FUNCTIONS(UNARY_ROWS) BINARY_FUNCTIONS(BINARY_ROWS)};
#endif
#if ELTJIT_WITH_SLEEF && defined(__AVX2__)
  all.insert(all.end(), {{Op::tanh, loop<SLEEF(tanh, u10)>, DType::f32, "SLEEF u10"},
                         {Op::tanh, loop<SLEEF(tanh, u35)>, DType::f32, "SLEEF u35"},
                         {Op::exp, loop<SLEEF(exp, u10)>, DType::f32, "SLEEF u10"},
                         {Op::log, loop<SLEEF(log, u10)>, DType::f32, "SLEEF u10"},
                         {Op::log, loop<SLEEF(log, u35)>, DType::f32, "SLEEF u35"},
                         {Op::erf, loop<SLEEF(erf, u10)>, DType::f32, "SLEEF u10"}});
#endif
  return all;
}

}  // namespace

void add_vector_math(Comparison& comparison, Op op) {
  const core::Tensor& x = comparison.problem().tensors[0];
  for (const Function& function : functions()) {
    if (function.op != op || function.type != x.type) continue;
    comparison.add(function.name, "",
                   [loop = function.loop, arguments = comparison.arguments(), bytes = x.bytes] {
                     loop(arguments.data(), bytes);
                   });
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

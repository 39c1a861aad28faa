// A step that underflows, or reads a subnormal number, takes Intel's CPUs many times as long. Every CPU flags
// such a step, so these tests find it anywhere. Only a subnormal input or true result may take one.
#include "core/operators.hpp"
#include "ref/scalar_operators.hpp"
#include "tests/math/kernels.hpp"
#include "tests/support/backends.hpp"

#include <xmmintrin.h>

#include <algorithm>
#include <array>
#include <numbers>

namespace eltjit::test {
namespace {

using Wide = long double;
using Truth = std::function<Wide(Wide)>;

constexpr std::size_t batch = 256;

template <class Real>
class Underflow : public testing::Test {};
TYPED_TEST_SUITE(Underflow, Reals, );

// Both ends and the middle of every binade, the infinities, and fine steps where the tails vanish.
template <class Real>
std::vector<Real> sweep() {
  using Limits = std::numeric_limits<Real>;
  std::vector<Real> sizes{0, Limits::infinity()};
  for (int exponent = Limits::min_exponent - 1; exponent < Limits::max_exponent; ++exponent) {
    for (const Real mantissa : {Real{1}, Real{1.3F}, 2 - Limits::epsilon()}) {
      sizes.push_back(std::ldexp(mantissa, exponent));
    }
  }
  const std::int64_t steps = scaled(7000);
  for (std::int64_t i = 0; i < steps; ++i) sizes.push_back(8 * std::pow(100, static_cast<double>(i) / steps));
  std::vector<Real> inputs;
  for (const Real size : sizes) inputs.insert(inputs.end(), {size, -size});
  return inputs;
}

// Those whose true result is normal, infinite or rounds to 0. Rounding may put a result that is just normal
// on the other side.
template <class Real>
std::vector<Real> ordinary_inputs(const Truth& truth) {
  std::vector<Real> inputs = sweep<Real>();
  std::erase_if(inputs, [&](Real x) {
    const Wide size = std::abs(truth(x));
    const bool is_normal = size >= std::numeric_limits<Real>::min() * 1.001L;
    return !is_normal && static_cast<Real>(size * 1.001L) != 0;
  });
  inputs.resize((inputs.size() + batch - 1) / batch * batch, 1);
  return inputs;
}

// Runs under more bits of MXCSR, and says whether a step was slow.
template <class Real>
bool is_slow(const Kernel& kernel, const Real* x, const Real* y, Real* z, unsigned mode = 0) {
  const unsigned saved = _mm_getcsr();
  _mm_setcsr((saved & ~_MM_EXCEPT_MASK) | mode);
  kernel.run(x, y, z);
  const unsigned flags = _mm_getcsr();
  _mm_setcsr(saved);
  return (flags & (_MM_EXCEPT_UNDERFLOW | _MM_EXCEPT_DENORM)) != 0;
}

template <class Real>
void expect_no_slow_step(const Kernel& kernel, const std::vector<Real>& inputs, Real second = 1) {
  constexpr unsigned flush_subnormals = 0x8040;
  const std::vector<Real> y(batch, second);
  std::array<Real, batch> z;
  std::array<Real, batch> flushed;
  for (std::size_t start = 0; start < inputs.size(); start += batch) {
    const std::span x(&inputs[start], batch);
    if (is_slow(kernel, x.data(), y.data(), z.data())) {
      const auto culprit = std::ranges::find_if(
          x, [&](Real one) { return is_slow(kernel, std::vector(batch, one).data(), y.data(), z.data()); });
      FAIL() << "slow at " << *culprit;
    }
    is_slow(kernel, x.data(), y.data(), flushed.data(), flush_subnormals);
    ASSERT_TRUE(std::ranges::equal(z, flushed, identical)) << "flushing changes a result from " << x[0];
  }
}

std::vector<Op> functions() {
  std::vector<Op> ops{Op::sqrt};
  for (const core::Operator& known : core::operators()) {
    if (!known.is_exact() && known.op != Op::pow) ops.push_back(known.op);
  }
  return ops;
}

Wide true_slope(Op op, Wide unbounded) {
  const Wide x = std::clamp(unbounded, -1e4000L, 1e4000L);
  const auto of = [](Op function, Wide at) { return ref::true_value(function, at); };
  const Wide inverse_root_pi = std::numbers::inv_sqrtpi_v<Wide>;
  const Wide t = x / std::numbers::sqrt2_v<Wide>;
  const Wide linear = 2 * std::numbers::sqrt2_v<Wide> * inverse_root_pi;
  const Wide near = std::clamp(x, -100.0L, 100.0L);
  const Wide u = linear * near * (1 + 0.044715L * near * near);
  switch (op) {
    case Op::sqrt: return 0.5L / std::sqrt(x);
    case Op::rsqrt: return -0.5L / std::sqrt(x) / x;
    case Op::exp:
    case Op::expm1: return std::exp(x);
    case Op::elu: return std::exp(std::min(x, 0.0L));
    case Op::log: return 1 / x;
    case Op::log2: return std::numbers::log2e_v<Wide> / x;
    case Op::log10: return std::numbers::log10e_v<Wide> / x;
    case Op::log1p: return 1 / (1 + x);
    case Op::sin: return std::cos(unbounded);
    case Op::cos: return -std::sin(unbounded);
    case Op::exp2: return std::numbers::ln2_v<Wide> * std::exp2(x);
    case Op::tan: return std::pow(std::cos(unbounded), -2);
    case Op::asin: return 1 / std::sqrt(1 - x * x);
    case Op::acos: return -1 / std::sqrt(1 - x * x);
    case Op::atan: return 1 / (1 + x * x);
    case Op::sinh: return std::cosh(x);
    case Op::cosh: return std::sinh(x);
    case Op::asinh: return 1 / std::hypot(x, 1.0L);
    case Op::acosh: return 1 / std::sqrt(x - 1) / std::sqrt(x + 1);
    case Op::atanh: return 1 / (1 - x * x);
    case Op::hypot: return x / std::hypot(x, 1.0L);
    case Op::erfc: return -true_slope(Op::erf, x);
    case Op::tanh: return std::pow(std::cosh(x), -2);
    case Op::erf: return 2 * inverse_root_pi * std::exp(-x * x);
    case Op::softplus: return of(Op::sigmoid, x);
    case Op::sigmoid: return of(Op::sigmoid, x) * of(Op::sigmoid, -x);
    case Op::silu: return of(Op::sigmoid, x) * (1 + x * of(Op::sigmoid, -x));
    case Op::mish:
      return std::tanh(of(Op::softplus, x)) +
             x * of(Op::sigmoid, x) * true_slope(Op::tanh, of(Op::softplus, x));
    case Op::gelu: return std::erfc(-t) / 2 + t * inverse_root_pi * std::exp(-t * t);
    case Op::gelu_tanh: return of(Op::sigmoid, u) * (1 + (3 * u - 2 * linear * near) * of(Op::sigmoid, -u));
    case Op::hardsigmoid: return std::abs(x) < 3 ? 1.0L / 6 : 0;
    case Op::hardswish: return x <= -3 ? 0 : x >= 3 ? 1 : x / 3 + 0.5L;
    default: ADD_FAILURE() << "a function has no slope here"; return 0;
  }
}

// Of x and the result's gradient. A second operand is 1.
Kernel backward_kernel(Op op, DType type, const Options& options) {
  const Desc desc{type, {batch}};
  Program program;
  program.output(desc, applying(op)(program.input(desc), 1));
  Kernel kernel = compile(gradient(program, {0}), options);
  EXPECT_EQ(kernel.backend(), options.backend);
  return kernel;
}

TYPED_TEST(Underflow, IsSeenWhereItHappens) {
  const std::vector<TypeParam> tiny(batch, std::numeric_limits<TypeParam>::min());
  std::vector<TypeParam> z(batch);
  for (const Backend backend : generated_backends()) {
    const Kernel product = kernel_of(applying(Op::mul), real_type<TypeParam>, batch, {backend});
    EXPECT_TRUE(is_slow(product, tiny.data(), tiny.data(), z.data()));
  }
}

TYPED_TEST(Underflow, NotInAnyFunction) {
  for (const Op op : functions()) {
    const auto inputs = ordinary_inputs<TypeParam>([&](Wide x) { return ref::true_value(op, x, Wide{1}); });
    for (const Options& options : generated_options()) {
      SCOPED_TRACE(title(op, options));
      expect_no_slow_step(kernel_of(applying(op), real_type<TypeParam>, batch, options), inputs);
    }
  }
}

TYPED_TEST(Underflow, NotInPow) {
  using Real = TypeParam;
  const Expression swapped = [](const Value& y, const Value& x) { return pow(x, y); };
  for (const Real fixed : std::initializer_list<Real>{-7, 0, 1e-30, 0.3, 1.0001, 2, 11.5, 1e30}) {
    SCOPED_TRACE(fixed);
    const auto bases = ordinary_inputs<Real>([&](Wide x) { return std::pow(x, Wide{fixed}); });
    const auto exponents = ordinary_inputs<Real>([&](Wide y) { return std::pow(Wide{fixed}, y); });
    for (const Backend backend : generated_backends()) {
      expect_no_slow_step(kernel_of(applying(Op::pow), real_type<Real>, batch, {backend}), bases, fixed);
      expect_no_slow_step(kernel_of(swapped, real_type<Real>, batch, {backend}), exponents, fixed);
    }
  }
}

TYPED_TEST(Underflow, NotInAnyDerivative) {
  for (const Op op : functions()) {
    if (op == Op::atan2) continue;
    const auto inputs = ordinary_inputs<TypeParam>([&](Wide x) { return true_slope(op, x); });
    for (const Options& options : generated_options()) {
      SCOPED_TRACE(title(op, options));
      expect_no_slow_step(backward_kernel(op, real_type<TypeParam>, options), inputs);
    }
  }
}

// The cure must not be to cut a tail off. gelu's slope has lost its smaller term there, of 1 / x^2.
TYPED_TEST(Underflow, SlopesKeepTheirTails) {
  using Real = TypeParam;
  using Limits = std::numeric_limits<Real>;
  const std::vector<Real> ones(batch, 1);
  for (const Op op : {Op::erf, Op::sigmoid, Op::silu, Op::mish, Op::gelu, Op::gelu_tanh}) {
    Real end = -1;
    while (static_cast<Real>(true_slope(op, end)) != 0) end *= 1.01F;
    std::vector<Real> x(batch);
    for (std::size_t i = 0; i < batch; ++i) x[i] = end * (1 - static_cast<Real>(i) / (3 * batch));
    for (const Backend backend : generated_backends()) {
      std::vector<Real> slopes(batch);
      backward_kernel(op, real_type<Real>, {backend}).run(x.data(), ones.data(), slopes.data());
      for (std::size_t i = 0; i < batch; ++i) {
        const Wide truth = true_slope(op, x[i]);
        const Wide relative = 400 * Limits::epsilon() * -end + (op == Op::gelu ? 1.1L / (x[i] * x[i]) : 0);
        EXPECT_LE(std::abs(slopes[i] - truth), relative * std::abs(truth) + 2.0L * Limits::denorm_min())
            << title(op, {backend}) << " at " << x[i];
      }
    }
  }
}

}  // namespace
}  // namespace eltjit::test

#include "jit/math/functions.hpp"

#include "jit/math/formulas.hpp"
#include "jit/math/idioms.hpp"

namespace eltjit::jit::math {

Vec apply(Op op, Vec x, Vec y, Accuracy accuracy) {
  const bool is_fast = accuracy == Accuracy::fast && is_f32(x);
  const bool is_native = accuracy == Accuracy::native && is_f32(x) && has_avx512(x);
  switch (op) {
    case Op::rsqrt: return is_native ? native::rsqrt(x) : x.constant(1) / sqrt(x);
    case Op::exp: return is_native ? native::exp(x) : exp(x);
    case Op::expm1: return expm1(x);
    case Op::elu: return elu(x, y);
    case Op::log: return log(x);
    case Op::log2: return log2(x);
    case Op::log10: return log10(x);
    case Op::log1p: return log1p(x);
    case Op::softplus: return softplus(x);
    case Op::pow: return pow(x, y);
    case Op::sin: return sin(x);
    case Op::cos: return cos(x);
    case Op::exp2: return exp2(x);
    case Op::erfc: return erfc(x);
    case Op::hypot: return hypot(x, y);
    case Op::tan: return tan(x);
    case Op::asin: return asin(x);
    case Op::acos: return acos(x);
    case Op::atan: return atan(x);
    case Op::atan2: return atan2(x, y);
    case Op::sinh: return sinh(x);
    case Op::cosh: return cosh(x);
    case Op::asinh: return asinh(x);
    case Op::acosh: return acosh(x);
    case Op::atanh: return atanh(x);
    case Op::tanh:
      if (is_native) return native::tanh(x);
      return is_fast || !is_f32(x) ? tanh_by_addition(x) : tanh_by_correction(x);
    case Op::erf: return erf(x);
    case Op::sigmoid: return is_native ? native::sigmoid(x) : sigmoid(x);
    case Op::silu: return silu(x);
    case Op::mish: return mish(x);
    case Op::gelu:
      if (is_native) return native::gelu(x);
      return is_fast ? fast_gelu(x) : gelu(x);
    case Op::gelu_tanh: return gelu_tanh(x);
    case Op::hardsigmoid: return hardsigmoid(x);
    case Op::hardswish: return hardswish(x);
    default: throw Error(Error::Code::internal, "an operator has no lowering");
  }
}

}  // namespace eltjit::jit::math

// Exits with 0 if the library and a host's own Xbyak both work in one static link.
#include <eltjit/eltjit.hpp>

bool hosts_xbyak_works();

int main() {
  const eltjit::Desc x(eltjit::DType::f32, {});
  float value = 3;
  for (const eltjit::Options& options : {eltjit::Options{}, eltjit::Options{eltjit::Backend::scalar}}) {
    const eltjit::Kernel square = eltjit::binary(eltjit::Op::mul, x, x, x, options);
    square.function<float, float, float>()(&value, &value, &value);
  }
  return value == 81 && hosts_xbyak_works() ? 0 : 1;
}

// Deeplearning4j's tanh and tanh_bp, on arrays in C and in Fortran order.
#include <eltjit/eltjit.hpp>

#include "expect.hpp"

#include <vector>

using namespace eltjit;

int main() {
  const Desc c_order{DType::f32, {2, 3}};
  const Desc f_order = Desc::strided(DType::f32, {2, 3}, {1, 2});
  const std::vector<float> x{-1e5F, -1, 0, 0.5F, 2, 1e5F};
  std::vector<float> z(6), dx(6);

  unary(Op::tanh, c_order, f_order).run(x.data(), z.data());
  expect("z, by columns", z, {-1, 0.46211716, -0.76159416, 0.96402758, 0, 1}, 1e-6);

  // tanh_bp takes the forward input. Its dz may be a scalar.
  const float dz = 2;
  unary_backward(Op::tanh, c_order, Desc{DType::f32, {}}, c_order).run(x.data(), &dz, dx.data());
  expect("dx", dx, {0, 0.83994868, 2, 1.57289547, 0.14130165, 0}, 1e-6);
}

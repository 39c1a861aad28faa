// PaddlePaddle's elementwise_add, its gradient and its quantized form.
#include <eltjit/eltjit.hpp>

#include "expect.hpp"

#include <cstdint>
#include <vector>

using namespace eltjit;

namespace {

// elementwise_add(x, y, axis=0) adds y[i] to row i.
void add_to_rows() {
  const Desc matrix{DType::f32, {2, 3}};
  const Desc rows = Desc{DType::f32, {2}}.at_axis(0);
  const std::vector<float> x{1, 2, 3, 4, 5, 6}, y{10, 20}, dz{1, 1, 1, 2, 3, 4};
  std::vector<float> z(6), dx(6), dy(2);

  binary(Op::add, matrix, rows, matrix).run(x.data(), y.data(), z.data());
  expect("z", z, {11, 12, 13, 24, 25, 26});

  // This gradient does not depend on x or y, so they may be null.
  const Kernel backward = binary_backward(Op::add, matrix, rows, matrix, matrix, rows);
  backward.run(nullptr, nullptr, dz.data(), dx.data(), dy.data());
  expect("dx", dx, {1, 1, 1, 2, 3, 4});
  expect("dy", dy, {3, 9});
}

// z = saturate(round(s0 x + s1 y)). The scales are inputs, so one kernel serves all of their values.
void quantized_add() {
  const Desc bytes{DType::s8, {4}};
  const Desc scalar{DType::f32, {}};
  Program program;
  const Value a = program.input(bytes), b = program.input(bytes);
  const Value scale_a = program.input(scalar), scale_b = program.input(scalar);
  program.output(bytes, scale_a * a + scale_b * b);  // The store rounds and saturates.

  const std::vector<std::int8_t> x{1, 3, 100, -100}, y{1, 1, 100, -100};
  const float s0 = 0.5F, s1 = 2;
  std::vector<std::int8_t> z(4);
  compile(program).run(x.data(), y.data(), &s0, &s1, z.data());
  expect("quantized z", z, {2, 4, 127, -128});
}

}  // namespace

int main() {
  add_to_rows();
  quantized_add();
}

// PaddlePaddle's elementwise_mul and its gradient: blocked activations times a scale for each channel.
#include <eltjit/eltjit.hpp>

#include "expect.hpp"

#include <vector>

using namespace eltjit;

int main() {
  // 3 channels of 2 pixels. In memory, each pixel is a block of 8 channels, 5 of them padding.
  const Desc blocked{DType::f32, {1, 3, 1, 2}, "nChw8c"};
  const Desc channels{DType::f32, {1, 3}, "nc"};
  const std::vector<float> x{1, 2, 3, 0, 0, 0, 0, 0, 4, 5, 6, 0, 0, 0, 0, 0}, y{10, 20, 30};
  std::vector<float> z(blocked.bytes() / sizeof(float));

  binary(Op::mul, blocked, channels, blocked).run(x.data(), y.data(), z.data());
  expect("z", z, {10, 40, 90, 0, 0, 0, 0, 0, 40, 100, 180, 0, 0, 0, 0, 0});

  // Each tensor has its own layout: here the gradients of the activations are plain.
  const Desc plain{DType::f32, {1, 3, 1, 2}, "nchw"};
  const std::vector<float> dz{1, 2, 1, 2, 1, 2};
  std::vector<float> dx(6), dy(3);
  const Kernel backward = binary_backward(Op::mul, blocked, channels, plain, plain, channels);
  backward.run(x.data(), y.data(), dz.data(), dx.data(), dy.data());
  expect("dx", dx, {10, 20, 20, 40, 30, 60});
  expect("dy", dy, {9, 12, 15});
}

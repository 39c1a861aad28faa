// PaddlePaddle's full. The value is an argument, so a new one needs no new kernel.
#include <eltjit/eltjit.hpp>

#include "expect.hpp"

#include <cstdint>
#include <limits>
#include <vector>

using namespace eltjit;

int main() {
  const Desc matrix{DType::f32, {3, 5}};
  const Kernel full = fill(matrix);
  std::vector<float> z(15);
  for (const float value : {1.5F, -std::numeric_limits<float>::infinity()}) {
    full.run(&value, z.data());
    expect("z", z, std::vector<double>(15, value));
  }

  // The value is a float whatever the tensor's type. In bf16, 1.5 has the bits 0x3FC0.
  const float value = 1.5F;
  std::vector<std::uint16_t> narrow(15);
  fill(matrix.with_type(DType::bf16)).run(&value, narrow.data());
  expect("bf16 bits", narrow, std::vector<double>(15, 0x3FC0));
}

// PaddlePaddle's elementwise_min and its gradient, under each rule for ties.
#include <eltjit/eltjit.hpp>

#include "expect.hpp"

#include <optional>
#include <vector>

using namespace eltjit;

int main() {
  const Desc matrix{DType::f32, {2, 2}};
  const Desc single{DType::f32, {1}};
  const std::vector<float> x{1, 5, 7, 9}, y{5}, dz{2, 4, 6, 8};
  std::vector<float> z(4), dx(4), dy(1);

  binary(Op::min, matrix, single, matrix).run(x.data(), y.data(), z.data());
  expect("z", z, {1, 5, 5, 5});

  // x[1] ties with y.
  const auto backward = [&](Ties ties) {
    binary_backward(Op::min, matrix, single, matrix, matrix, single, {.ties = ties})
        .run(x.data(), y.data(), dz.data(), dx.data(), dy.data());
  };
  backward(Ties::first);
  expect("first: dx", dx, {2, 4, 0, 0});
  expect("first: dy", dy, {14});
  backward(Ties::second);
  expect("second: dx", dx, {2, 0, 0, 0});
  expect("second: dy", dy, {18});
  backward(Ties::split);
  expect("split: dx", dx, {2, 2, 0, 0});
  expect("split: dy", dy, {16});

  // A gradient that is not wanted is no argument.
  binary_backward(Op::min, matrix, single, matrix, std::nullopt, single)
      .run(x.data(), y.data(), dz.data(), dy.data());
  expect("dy alone", dy, {14});
}

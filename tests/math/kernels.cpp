#include "tests/math/kernels.hpp"

#include <gtest/gtest.h>

#include <limits>

namespace eltjit::test {

std::vector<float> evaluate(const Expression& expression, const std::vector<float>& x,
                            const std::vector<float>& y, const Options& options) {
  const Desc desc{DType::f32, {static_cast<std::int64_t>(x.size())}};
  Program program;
  const Value first = program.input(desc);
  const Value second = program.input(desc);
  program.output(desc, expression(first, second));
  const Kernel kernel = compile(program, options);
  EXPECT_EQ(kernel.backend(), options.backend);
  std::vector<float> z(x.size());
  kernel.run(x.data(), y.data(), z.data());
  return z;
}

std::vector<float> evaluate(Op op, const std::vector<float>& x, const Options& options) {
  return evaluate([&](const Value& first, const Value&) { return call(op, {first}); }, x, x, options);
}

std::vector<float> edge_values() {
  using Limits = std::numeric_limits<float>;
  std::vector<float> values;
  for (const float magnitude :
       {0.0F, Limits::denorm_min(), Limits::min() - Limits::denorm_min(), Limits::min(), 0.01F, 0.5F, 1.0F,
        2.5F, 8.0F, 0x1p127F, Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {magnitude, -magnitude});
  }
  return values;
}

}  // namespace eltjit::test

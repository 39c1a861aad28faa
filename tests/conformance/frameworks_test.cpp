// The operators that eltjit replaces, called as PaddlePaddle's and Deeplearning4j's own tests call them.
#include "core/names.hpp"
#include "tests/conformance/fixture.hpp"

#include <cmath>

namespace eltjit::test {
namespace {

// An operand, and its dims once placed in the space.
struct Operand {
  Desc desc;
  Dims placed;
};

struct Call {
  Operand x;
  Operand y;
  Dims space;
};

Operand whole(const Dims& dims) { return {f32(dims), dims}; }

// The shares of dz that go to x and to y.
std::pair<Values, Values> shares(Op op, const Values& x, const Values& y, const Values& dz) {
  if (op == Op::add) return {dz, dz};
  if (op == Op::mul) return {each(Op::mul, dz, y), each(Op::mul, dz, x)};
  const Values dx = each(Op::mul, dz, each(Op::le, x, y));
  return {dx, each(Op::sub, dz, dx)};
}

// Small integers make every sum exact, and ties common.
void expect_forward_and_backward(Op op, const Call& call, DType type, const Options& options) {
  SCOPED_TRACE(core::text_of(call.x.placed) + " with " + core::text_of(call.y.placed) + ", " +
               std::string(core::name_of(type)));
  const Tensor x = integer_tensor(call.x.desc.with_type(type), 1);
  const Tensor y = integer_tensor(call.y.desc.with_type(type), 2);
  const Tensor z(call.x.placed == call.space ? x.desc() : Desc(type, call.space));
  const Values all_x = spread(x.values(), call.x.placed, call.space);
  const Values all_y = spread(y.values(), call.y.placed, call.space);
  const Kernel forward = binary(op, x.desc(), y.desc(), z.desc(), options);
  EXPECT_EQ(forward.backend(), options.backend);
  forward.run(x.data(), y.data(), z.data());
  EXPECT_VALUES(z.values(), each(op, all_x, all_y));

  const Tensor dz = integer_tensor(z.desc(), 3);
  const auto [to_x, to_y] = shares(op, all_x, all_y, dz.values());
  for (const auto& [wants_dx, wants_dy] : {std::pair(true, true), {true, false}, {false, true}}) {
    const Tensor dx(x.desc());
    const Tensor dy(y.desc());
    std::vector arguments{x.data(), y.data(), dz.data()};
    const auto ask = [&](bool is_wanted, const Tensor& gradient) {
      if (is_wanted) arguments.push_back(gradient.data());
      return is_wanted ? std::optional(gradient.desc()) : std::nullopt;
    };
    const std::array descs{ask(wants_dx, dx), ask(wants_dy, dy)};
    const Kernel backward = binary_backward(op, x.desc(), y.desc(), dz.desc(), descs[0], descs[1], options);
    EXPECT_EQ(backward.backend(), options.backend);
    backward.run(arguments);
    // The tolerance excuses only the sign of a zero.
    if (wants_dx) {
      EXPECT_VALUES(dx.values(), as_stored(type, summed(to_x, call.x.placed, call.space)), 1e-9);
    }
    if (wants_dy) {
      EXPECT_VALUES(dy.values(), as_stored(type, summed(to_y, call.y.placed, call.space)), 1e-9);
    }
  }
}

TEST_P(Contract, PaddleElementwiseMul) {
  const Dims dims{1, 16, 2, 2};
  const Operand blocked{f32(dims, "nChw16c"), dims};
  const Operand plain{f32(dims, "nchw"), dims};
  const Operand scale{f32({1, 16}).at_axis(0), {1, 16, 1, 1}};
  const Operand narrow{f32({1, 8, 2, 2}, "nChw8c"), {1, 8, 2, 2}};
  const std::vector<Call> calls{
      {blocked, scale, dims},
      {plain, scale, dims},
      {blocked, blocked, dims},
      {blocked, plain, dims},
      {plain, blocked, dims},
      {plain, plain, dims},
      {whole({1, 16}), whole({1, 16}), {1, 16}},
      {narrow, narrow, narrow.placed},
  };
  for (const Call& call : calls) expect_forward_and_backward(Op::mul, call, DType::f32, options());
}

TEST_P(Contract, PaddleElementwiseAdd) {
  const std::vector<Call> calls{
      {whole({100}), whole({100}), {100}},
      {whole({2, 3, 4, 32}), {f32({4, 32}), {1, 1, 4, 32}}, {2, 3, 4, 32}},
      {whole({2, 3, 4, 100}), {f32({100}).at_axis(-1), {1, 1, 1, 100}}, {2, 3, 4, 100}},
      {whole({2, 10, 12, 3}), {f32({10, 12}).at_axis(1), {1, 10, 12, 1}}, {2, 10, 12, 3}},
      {{f32({10, 12}).at_axis(2), {1, 1, 10, 12}}, whole({2, 2, 10, 12}), {2, 2, 10, 12}},
  };
  for (const Call& call : calls) {
    for (const DType type : {DType::f32, DType::bf16})
      expect_forward_and_backward(Op::add, call, type, options());
  }
}

TEST_P(Contract, PaddleElementwiseMin) {
  const std::vector<Call> calls{
      {whole({13, 17}), whole({13, 17}), {13, 17}},
      {whole({10, 3, 4}), {f32({1}), {1, 1, 1}}, {10, 3, 4}},
      {whole({100, 3, 2}), {f32({100}).at_axis(0), {100, 1, 1}}, {100, 3, 2}},
      {whole({2, 100, 3}), {f32({100}).at_axis(1), {1, 100, 1}}, {2, 100, 3}},
      {whole({2, 25, 4, 1}), {f32({25, 4}).at_axis(1), {1, 25, 4, 1}}, {2, 25, 4, 1}},
  };
  for (const Call& call : calls) {
    for (const DType type : {DType::f32, DType::f16})
      expect_forward_and_backward(Op::min, call, type, options());
  }
}

TEST_P(Contract, PaddleQuantizedAdd) {
  for (const DType type : {DType::s8, DType::u8}) {
    const Desc desc(type, {12, 9});
    Program program;
    const std::array inputs{program.input(desc), program.input(desc), program.input(f32({})),
                            program.input(f32({}))};
    program.output(desc, inputs[2] * inputs[0] + inputs[3] * inputs[1]);
    const Kernel kernel = compile(program, options());
    const Tensor x = random_tensor(desc, 1);
    const Tensor y = random_tensor(desc, 2);
    for (const auto& [s0, s1] : {std::pair(0.5F, 0.5F), {0.3F, 1.7F}}) {
      const Tensor first(f32({}), {s0});
      const Tensor second(f32({}), {s1});
      const Values sum = each(Op::add, each(Op::mul, x.values(), Values(108, s0)),
                              each(Op::mul, y.values(), Values(108, s1)));
      EXPECT_VALUES(result(kernel, {&x, &y, &first, &second}, desc), as_stored(type, sum));
    }
  }
}

TEST_P(Contract, PaddleFull) {
  for (const Dims& dims : {Dims{3, 5}, Dims{5, 6, 7, 8}, Dims{10, 13}}) {
    for (const DType type : {DType::f32, DType::bf16}) {
      const Desc z(type, dims);
      const Kernel kernel = fill(z, options());
      for (const float value : {0.0F, -0.0F, 3.8F, infinity, -infinity, nan}) {
        const Tensor scalar(f32({}), {value});
        EXPECT_VALUES(result(kernel, {&scalar}, z), as_stored(type, Values(count_of(z), value)));
      }
    }
  }
}

Values tanh_slopes(Values x) {
  for (float& value : x) value = static_cast<float>(1 / std::pow(std::cosh(double{value}), 2));
  return x;
}

TEST_P(Contract, Deeplearning4jTanh) {
  const Values x{-1e5F, -3, -0.5F, 0, 0.25F, 1, 7, 1e5F};
  for (const Desc& desc : {f32({8}), f32({2, 2, 3, 3, 4, 4}), f32({32, 0})}) {
    const Tensor input(desc, x);
    EXPECT_VALUES(result(unary(Op::tanh, desc, desc, options()), {&input}, desc),
                  each(Op::tanh, input.values()), 1e-6);
    for (const Desc& dz : {desc, f32({})}) {
      const Tensor ones(dz, {1});
      EXPECT_VALUES(result(unary_backward(Op::tanh, desc, dz, desc, options()), {&input, &ones}, desc),
                    tanh_slopes(input.values()), 1e-6);
    }
  }
}

TEST_P(Contract, Deeplearning4jTanhInCAndFortranOrder) {
  const std::array orders{f32({2, 3, 4}, "abc"), f32({2, 3, 4}, "cba")};
  for (const Desc& from : orders) {
    const Tensor x = random_tensor(from, 1);
    for (const Desc& to : orders) {
      EXPECT_VALUES(result(unary(Op::tanh, from, to, options()), {&x}, to), each(Op::tanh, x.values()), 1e-6);
      for (const Desc& order : orders) {
        const Tensor dz = random_tensor(order, 2);
        EXPECT_VALUES(result(unary_backward(Op::tanh, from, order, to, options()), {&x, &dz}, to),
                      each(Op::mul, dz.values(), tanh_slopes(x.values())), 2e-6);
      }
    }
  }
}

}  // namespace
}  // namespace eltjit::test

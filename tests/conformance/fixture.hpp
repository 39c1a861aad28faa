// Tests that run once for each backend, and plain arithmetic on logical values to check them with.
#pragma once

#include "tests/support/backends.hpp"
#include "tests/support/tensor.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <limits>

// Takes the arguments of `difference`.
#define EXPECT_VALUES(...) EXPECT_EQ(::eltjit::test::difference(__VA_ARGS__), "")

#define EXPECT_MENTIONS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

namespace eltjit::test {

inline constexpr float infinity = std::numeric_limits<float>::infinity();
inline constexpr float nan = std::numeric_limits<float>::quiet_NaN();
// Those that load as f32 and hold every integer up to 127.
inline constexpr std::array common_types{DType::f32, DType::bf16, DType::f16, DType::s8, DType::u8};
inline constexpr std::array arithmetic{Op::add, Op::sub, Op::mul, Op::div, Op::min, Op::max};

// An expression of a program's inputs.
using Formula = std::function<Value(const std::vector<Value>&)>;

// The operand of an elementwise formula.
struct Column {
  DType type;
  Numbers numbers;
};

class Contract : public testing::TestWithParam<Backend> {
 protected:
  static Options options(Ties ties = Ties::first) { return {GetParam(), Accuracy::accurate, ties}; }

  // Fails the test unless the kernel is the tested backend's.
  static void run(const Kernel& kernel, std::span<void* const> arguments);
  template <class... Tensors>
  static void run(const Kernel& kernel, const Tensor& first, const Tensors&... others) {
    run(kernel, std::array{first.data(), others.data()...});
  }

  // The values of the only output, whose padding must be zeros.
  static Values result(const Kernel& kernel, const std::vector<const Tensor*>& inputs, const Desc& output);
  static Values unary_result(Op op, const Values& x);
  static Values binary_result(Op op, const Tensor& x, const Tensor& y, const Desc& z);
  static Values sum_result(const Tensor& x, const Desc& sum);

  static Numbers formula_result(const Formula& formula, const std::vector<const Tensor*>& inputs,
                                const Desc& output);
  // The columns are repeated, so that each case is tried in many lanes and in a tail.
  static Numbers formula_result(const Formula& formula, const std::vector<Column>& columns, DType output);
  static Numbers operator_result(Op op, DType type, const std::vector<Numbers>& operands);
};

// The same, for the backends that generate code.
class Generated : public Contract {};

Desc f32(const Dims& dims);
Desc f32(const Dims& dims, std::string_view layout);

Program program_of(const Formula& formula, const std::vector<Desc>& inputs, const Desc& output);

// The message of the Error that `work` throws.
std::string refusal_of(const std::function<void()>& work);

Tensor tensor_of(const Desc& desc, const Numbers& numbers);
Tensor vector_of(const Values& values, DType type = DType::f32);
Tensor random_tensor(const Desc& desc, unsigned seed, Edge edge = Edge::back);
// Integers from -4 to 4, whose sums are exact in any order.
Tensor integer_tensor(const Desc& desc, unsigned seed);

// `dims` has the rank of `space`, with 1 on the axes to repeat or to add over.
Values spread(const Values& values, const Dims& dims, const Dims& space);
Values summed(const Values& values, const Dims& dims, const Dims& space);

Values each(Op op, const Values& x);
Values each(Op op, const Values& x, const Values& y);
Values as_stored(DType type, Values values);

void expect_zero_padding(const Tensor& tensor);

}  // namespace eltjit::test

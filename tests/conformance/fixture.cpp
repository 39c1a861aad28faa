#include "tests/conformance/fixture.hpp"

#include "core/names.hpp"
#include "core/problem.hpp"
#include "ref/scalar_operators.hpp"
#include "tests/support/emulator.hpp"

#include <algorithm>

namespace eltjit::test {
namespace {

// For each point of `space`, the element of a row-major tensor of `dims` that lies on it.
std::vector<std::int64_t> elements_under(const Dims& dims, const Dims& space) {
  std::vector<std::int64_t> elements{0};
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    std::vector<std::int64_t> finer;
    for (const std::int64_t outer : elements) {
      for (std::int64_t i = 0; i < space[axis]; ++i) finer.push_back(outer * dims[axis] + i % dims[axis]);
    }
    elements = std::move(finer);
  }
  return elements;
}

std::string backend_name(const testing::TestParamInfo<Backend>& info) {
  return std::string(core::name_of(info.param));
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(On, Contract, testing::ValuesIn(backends()), backend_name);
INSTANTIATE_TEST_SUITE_P(On, Generated, testing::ValuesIn(generated_backends()), backend_name);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Generated);

void Contract::run(const Kernel& kernel, std::span<void* const> arguments) {
  EXPECT_EQ(kernel.backend(), GetParam()) << kernel.explain();
  kernel.run(arguments);
}

Values Contract::result(const Kernel& kernel, const std::vector<const Tensor*>& inputs, const Desc& output) {
  const Tensor z(output);
  std::vector<void*> arguments(inputs.size() + 1, z.data());
  std::transform(inputs.begin(), inputs.end(), arguments.begin(), std::mem_fn(&Tensor::data));
  run(kernel, arguments);
  expect_zero_padding(z);
  return z.values();
}

Values Contract::unary_result(Op op, const Values& x) {
  const Tensor input = vector_of(x);
  return result(unary(op, input.desc(), input.desc(), options()), {&input}, input.desc());
}

Values Contract::binary_result(Op op, const Tensor& x, const Tensor& y, const Desc& z) {
  return result(binary(op, x.desc(), y.desc(), z, options()), {&x, &y}, z);
}

Values Contract::sum_result(const Tensor& x, const Desc& sum) {
  Program program;
  program.sum(sum, program.input(x.desc()));
  return result(compile(program, options()), {&x}, sum);
}

Numbers Contract::formula_result(const Formula& formula, const std::vector<const Tensor*>& inputs,
                                 const Desc& output) {
  const Tensor z(output);
  std::vector<Desc> descs;
  std::vector<void*> arguments;
  for (const Tensor* input : inputs) {
    descs.push_back(input->desc());
    arguments.push_back(input->data());
  }
  arguments.push_back(z.data());
  run(compile(program_of(formula, descs, output), options()), arguments);
  expect_zero_padding(z);
  return z.numbers();
}

Numbers Contract::formula_result(const Formula& formula, const std::vector<Column>& columns, DType output) {
  const std::int64_t cases = std::ssize(columns.front().numbers);
  const Dims dims{2 * cases + 67};
  std::vector<Tensor> tensors;
  std::vector<const Tensor*> inputs;
  tensors.reserve(columns.size());
  inputs.reserve(columns.size());
  for (const Column& column : columns)
    inputs.push_back(&tensors.emplace_back(tensor_of({column.type, dims}, column.numbers)));
  const Numbers all = formula_result(formula, inputs, {output, dims});
  EXPECT_VALUES(Numbers(all.begin() + cases, all.end()), Numbers(all.begin(), all.end() - cases))
      << "when repeated";
  return {all.begin(), all.begin() + cases};
}

Numbers Contract::operator_result(Op op, DType type, const std::vector<Numbers>& operands) {
  std::vector<Column> columns;
  columns.reserve(operands.size());
  for (const Numbers& numbers : operands) columns.push_back({type, numbers});
  return formula_result([op](const std::vector<Value>& v) { return call(op, v); }, columns, type);
}

Program program_of(const Formula& formula, const std::vector<Desc>& inputs, const Desc& output) {
  Program program;
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const Desc& desc : inputs) values.push_back(program.input(desc));
  program.output(output, formula(values));
  return program;
}

std::string refusal_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    EXPECT_NE(error.code(), Error::Code::internal) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "no Error was thrown";
  return {};
}

Tensor tensor_of(const Desc& desc, const Numbers& numbers) {
  Tensor tensor(desc);
  tensor.assign_numbers(numbers);
  return tensor;
}

Desc f32(const Dims& dims) { return {DType::f32, dims}; }
Desc f32(const Dims& dims, std::string_view layout) { return {DType::f32, dims, layout}; }

Tensor vector_of(const Values& values, DType type) { return {Desc(type, {std::ssize(values)}), values}; }

Tensor random_tensor(const Desc& desc, unsigned seed, Edge edge) {
  const float reach = core::size_of(desc.type()) == 1 ? 200 : 4;
  return {desc, random_values(count_of(desc), seed, -reach, reach), edge};
}

Tensor integer_tensor(const Desc& desc, unsigned seed) {
  return {desc, each(Op::floor, random_values(count_of(desc), seed, -4, 5))};
}

Values spread(const Values& values, const Dims& dims, const Dims& space) {
  Values all;
  for (const std::int64_t element : elements_under(dims, space)) all.push_back(values.at(element));
  return all;
}

Values summed(const Values& values, const Dims& dims, const Dims& space) {
  std::vector<double> sums(count_of(f32(dims)));
  std::size_t point = 0;
  for (const std::int64_t element : elements_under(dims, space)) sums[element] += values.at(point++);
  return {sums.begin(), sums.end()};
}

Values each(Op op, const Values& x) { return each(op, x, x); }

Values each(Op op, const Values& x, const Values& y) {
  Values z(x.size());
  for (std::size_t i = 0; i < z.size(); ++i) z[i] = ref::calculate(op, x[i], y.at(i));
  return z;
}

Values as_stored(DType type, Values values) {
  for (float& value : values) value = stored_by(Contract::GetParam(), type, value);
  return values;
}

void expect_zero_padding(const Tensor& tensor) {
  if (tensor.desc().blocks().empty()) return;
  const Values padding = tensor.rest();
  EXPECT_VALUES(padding, Values(padding.size())) << "in the padding";
}

}  // namespace eltjit::test

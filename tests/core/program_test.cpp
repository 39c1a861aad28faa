// Building programs, their keys, and the shape of their gradients.
#include "core/program_key.hpp"
#include "core/single_ops.hpp"
#include "tests/core/helpers.hpp"

#include <algorithm>

namespace eltjit::test {
namespace {

using core::Role;
using Roles = std::vector<Role>;

const Desc matrix{f32, {2, 3}};
const Desc row{f32, {3}};

std::ptrdiff_t operations(const Program& program) {
  const auto is_operation = [](const core::Node& node) { return node.kind == core::Node::Kind::operation; };
  const core::Problem problem = resolved(program);
  return std::count_if(problem.nodes.begin(), problem.nodes.end(), is_operation);
}

Roles roles(const Program& program) {
  Roles found;
  for (const core::Tensor& tensor : resolved(program).tensors) found.push_back(tensor.role);
  return found;
}

Program program_of(const std::function<Value(Value)>& function, const Desc& desc = matrix) {
  Program program;
  program.output(desc, function(program.input(desc)));
  return program;
}

TEST(Program, EqualOperationsMergeAndUnusedOnesGo) {
  EXPECT_EQ(operations(program_of([](const Value& x) { return tanh(x) * tanh(x); })), 2);
  EXPECT_EQ(operations(program_of([](const Value& x) { return std::array{exp(x), -x}[1]; })), 1);
}

TEST(Program, NothingIsFoldedThatChangesAResult) {
  EXPECT_EQ(operations(program_of([](const Value& x) { return x + 0.0F; })), 1);
  EXPECT_EQ(operations(program_of([](const Value& x) { return x * 0.0F; })), 1);
  EXPECT_EQ(operations(program_of([](const Value& x) { return x * 0.0F + x * -0.0F; })), 3);
}

TEST(Program, InputsComeBeforeOutputs) {
  Program program;
  program.sum(row, program.input(matrix));
  program.input(matrix);
  program.output(matrix, program.input(row));
  EXPECT_EQ(roles(program), Roles({Role::input, Role::unread_input, Role::input, Role::sum, Role::output}));
}

TEST(Program, TakesOnlyItsOwnValues) {
  Program first;
  Program second;
  const Value x = first.input(matrix);
  const Value y = second.input(matrix);
  const Value orphan = Program().input(matrix);
  EXPECT_INVALID(x + y, "another Program");
  EXPECT_INVALID(second.output(matrix, x), "another Program");
  EXPECT_INVALID(second.sum(row, orphan), "another Program");
  EXPECT_INVALID(Program(first).output(matrix, x), "another Program");

  Program moved = std::move(first);
  moved.output(matrix, x);
  EXPECT_EQ(roles(moved), Roles({Role::input, Role::output}));
}

TEST(Program, ACopyGoesItsOwnWay) {
  const Program original = program_of([](const Value& x) { return -x; });
  Program copy = original;
  copy.output(matrix, 1.0F);
  EXPECT_EQ(roles(original).size(), 2U);
  EXPECT_EQ(roles(copy).size(), 3U);
}

TEST(Program, OperatorsApplyToConstantsAlone) {
  const Program program = program_of([](const Value& x) { return x * tanh(Value(1) + 2.0F); });
  EXPECT_EQ(roles(program), Roles({Role::input, Role::output}));
}

TEST(Program, BadRequestsAreNamed) {
  Program program;
  const Value x = program.input(matrix);
  EXPECT_INVALID(resolved(program), "output");
  EXPECT_INVALID(call(Op::add, {x}), "add", "2", "1");
  EXPECT_INVALID(call(Op::tanh, {x, x, x, x}), "tanh", "4");
  EXPECT_INVALID(call(static_cast<Op>(200), {x}), "200");
  EXPECT_INVALID(core::unary_program(Op::mul, matrix, matrix), "mul");
  EXPECT_INVALID(core::binary_program(Op::tanh, matrix, matrix, matrix), "tanh");
  program.output(matrix, x);
  EXPECT_INVALID(core::resolve(program, {.accuracy = static_cast<Accuracy>(7)}), "7");
  EXPECT_INVALID(core::resolve(program, {.ties = static_cast<Ties>(7)}), "7");
}

TEST(Limits, ThirtyTwoTensors) {
  Program program;
  for (int pair = 0; pair < 16; ++pair) program.output(matrix, program.input(matrix));
  EXPECT_PAST_LIMIT(program.input(matrix), "32");
  EXPECT_PAST_LIMIT(program.output(matrix, 1.0F), "32");
  EXPECT_PAST_LIMIT(program.sum(row, 1.0F), "32");
  EXPECT_PAST_LIMIT(gradient(program, {0}), "32");
  EXPECT_EQ(roles(program).size(), 32U);
}

TEST(Limits, OperationsAreCountedAfterMerging) {
  Program program;
  const Value first = program.input(matrix);
  Value x = first;
  for (int step = 1; step <= 4096; ++step) x = x + static_cast<float>(step);
  EXPECT_PAST_LIMIT(-x, "4096");
  EXPECT_NO_THROW(first + 1.0F);
  program.output(matrix, x);
  EXPECT_EQ(operations(program), 4096);
}

TEST(ProgramKey, TellsProgramsApart) {
  const auto make = [] {
    return std::vector{program_of([](const Value& x) { return x + 0.0F; }),
                       program_of([](const Value& x) { return x + -0.0F; }),
                       program_of([](const Value& x) { return x - 0.0F; }),
                       program_of([](const Value& x) { return 0.0F - x; }),
                       program_of([](const Value& x) { return x + 0.0F; }, matrix.at_axis(0)),
                       program_of([](const Value& x) {
                         return std::array{x, -x}[0];
                       }),
                       program_of([](const Value& x) {
                         return std::array{x, -x}[1];
                       })};
  };
  const std::vector<Program> programs = make();
  const std::vector<Program> twins = make();
  for (std::size_t i = 0; i < programs.size(); ++i) {
    for (std::size_t j = 0; j < programs.size(); ++j) {
      EXPECT_EQ(core::ProgramKey(programs[i]).matches(twins[j]), i == j) << i << ", " << j;
      EXPECT_EQ(core::hash_of(programs[i]) == core::hash_of(twins[j]), i == j) << i << ", " << j;
    }
  }
}

TEST(Gradient, TakesInputsThenGradientsAndSumsOverBroadcasts) {
  Program program;
  const Value x = program.input(matrix);
  const Value y = program.input(row.with_type(DType::bf16));
  program.output(matrix.with_type(DType::f16), x * y);
  program.sum({f32, {}}, x);
  const Program backward = gradient(program, {1, 0});
  EXPECT_EQ(roles(backward),
            Roles({Role::input, Role::input, Role::input, Role::input, Role::sum, Role::output}));
  Numbers bytes;
  for (const core::Tensor& tensor : resolved(backward).tensors) bytes.push_back(tensor.bytes);
  EXPECT_EQ(bytes, Numbers({24, 6, 12, 4, 6, 24}));
  EXPECT_EQ(roles(gradient(backward, {0})).size(), 7U);
}

TEST(Gradient, NoInfluenceGivesZero) {
  Program program = program_of([](const Value& x) { return -x; });
  program.input(matrix);
  const core::Problem problem = resolved(gradient(program, {1}));
  const core::Node& stored = problem.nodes[problem.tensors.back().value];
  EXPECT_EQ(stored.kind, core::Node::Kind::constant);
  EXPECT_EQ(stored.payload, 0U);
}

TEST(Gradient, BadChoicesAreNamed) {
  Program program;
  program.output(matrix, program.input(matrix.with_type(DType::s8)));
  program.input(Desc::strided(f32, {2, 3}, {1, 1}));
  EXPECT_INVALID(gradient(program, {0}), "input 0", "s8");
  EXPECT_INVALID(gradient(program, {1}), "input 1", "overlap");
  EXPECT_INVALID(gradient(program, {2}), "2");
  EXPECT_INVALID(gradient(program, {-1}), "-1");
}

TEST(Backward, AGradientLeftOutIsNoArgument) {
  EXPECT_EQ(roles(core::binary_backward_program(Op::add, matrix, row, matrix, std::nullopt, row)),
            Roles({Role::unread_input, Role::unread_input, Role::input, Role::sum}));
  EXPECT_INVALID(resolved(core::binary_backward_program(Op::add, matrix, row, matrix, {}, {})), "dx", "dy");
}

TEST(Backward, AGradientHasItsOperandsDimsAndPlacement) {
  const Desc square{f32, {3, 3}};
  const core::Problem problem = resolved(
      core::binary_backward_program(Op::add, square, row.at_axis(0), square, {}, row.with_type(DType::f16)));
  EXPECT_EQ(numbers(std::span(problem.tensors[3].dims).first(2)), Numbers({3, 1}));
  EXPECT_EQ(problem.tensors[3].type, DType::f16);
  EXPECT_INVALID(core::binary_backward_program(Op::add, matrix, row, matrix, matrix, matrix), "dy", "2x3");
  EXPECT_INVALID(core::unary_backward_program(Op::tanh, matrix, matrix, row), "dx", "2x3");
}

}  // namespace
}  // namespace eltjit::test

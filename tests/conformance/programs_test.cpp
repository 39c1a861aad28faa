// Whole graphs: random ones, and those at the limits.
#include "core/problem.hpp"
#include "tests/conformance/fixture.hpp"
#include "tools/soak/check.hpp"

namespace eltjit::test {
namespace {

// Any refusal is a fault, but for block sizes that do not divide each other and a slice inside a block.
void expect_random_problems_pass(Backend backend, std::int64_t count, const soak::Scope& scope) {
  for (std::int64_t seed = 1; seed <= count; ++seed) {
    const soak::Outcome outcome = soak::check(seed, backend, scope);
    ASSERT_EQ(outcome.fault, "") << "seed " << seed << '\n' << outcome.explanation;
  }
}

TEST_P(Contract, RandomProblemsMatchTheScalarBackend) {
  expect_random_problems_pass(GetParam(), scaled(is_generated(GetParam()) ? 3000 : 300),
                              {.most_elements = 1000, .large_percent = 0});
}

TEST_P(Generated, LargeRandomProblemsMatchTheScalarBackend) {
  expect_random_problems_pass(GetParam(), scaled(25),
                              {.most_elements = scaled(1 << 17), .large_percent = 100});
}

TEST_P(Contract, RandomGraphsThatSpillMatchTheScalarBackend) {
  expect_random_problems_pass(GetParam(), scaled(is_generated(GetParam()) ? 200 : 20),
                              {.most_elements = 500, .crowded_percent = 100});
}

TEST_P(Contract, TheMostOperations) {
  const Tensor x = vector_of(counting(37));
  Program program;
  Value value = program.input(x.desc());
  for (int i = 0; i < core::max_operations; ++i) value += 1.0F;
  program.output(x.desc(), value);
  EXPECT_VALUES(result(compile(program, options()), {&x}, x.desc()), counting(37, core::max_operations));
}

TEST_P(Contract, TheMostTensorsEachInItsOwnLayout) {
  const Dims dims{2, 19, 3, 5};
  const std::array tags{"nchw", "nhwc", "nChw8c", "nChw16c"};
  std::vector<Tensor> inputs;
  std::vector<const Tensor*> pointers;
  inputs.reserve(core::max_tensors);
  Program program;
  Value total = 0.0F;
  Values expected(count_of(f32(dims)));
  for (unsigned i = 1; i < core::max_tensors; ++i) {
    const Desc desc(common_types[i % common_types.size()], dims, tags[i % tags.size()]);
    pointers.push_back(&inputs.emplace_back(random_tensor(desc, i)));
    total = program.input(desc) - total;
    expected = each(Op::sub, inputs.back().values(), expected);
  }
  program.output(f32(dims), total);
  EXPECT_VALUES(result(compile(program, options()), pointers, f32(dims)), expected);
}

// x + 1, x + 2 and so on are each needed again after their total, so all are alive at once.
Program crowded_program(const Desc& desc, int members) {
  Program program;
  const Value x = program.input(desc);
  Value total = 0.0F;
  for (int i = 1; i <= members; ++i) total += x + static_cast<float>(i);
  for (int i = 1; i <= members; ++i) total -= x + static_cast<float>(i);
  program.output(desc, total + x);
  return program;
}

TEST_P(Contract, AThousandLiveValues) {
  const Tensor x = vector_of(counting(37));
  EXPECT_VALUES(result(compile(crowded_program(x.desc(), 1000), options()), {&x}, x.desc()), counting(37));
}

TEST_P(Generated, ExplainShowsSpills) {
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "no spills",
                      compile(crowded_program(f32({999}), 2), options()).explain());
  const std::string crowded = compile(crowded_program(f32({999}), 50), options()).explain();
  EXPECT_PRED_FORMAT2(testing::IsSubstring, " spills", crowded);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "no spills", crowded);
}

// Of the innermost loop that writes the output.
int instructions_a_vector(const Program& program, const Options& options) {
  const std::string text = compile(program, options).explain();
  const std::string label = "compute: ";
  return std::stoi(text.substr(text.rfind(label) + label.size()));
}

TEST_P(Generated, ExplainShowsThatWorkOnABroadcastInputLeavesTheInnerLoop) {
  for (const char* tag : {"nChw16c", "nchw", "nhwc"}) {
    const Desc x = f32({2, 64, 16, 16}, tag);
    const Desc channels = f32({2, 64}, "nc");
    const auto cost = [&](const Desc& scale, bool is_gated) {
      Program program;
      const Value input = program.input(x);
      const Value gate = program.input(scale);
      program.output(x, input * (is_gated ? sigmoid(gate) : gate));
      return instructions_a_vector(program, options());
    };
    EXPECT_LE(cost(channels, true), cost(x, false)) << tag;
    EXPECT_GT(cost(x, true), cost(x, false) + 5) << tag;
  }
}

}  // namespace
}  // namespace eltjit::test

#include "tools/cli/request.hpp"

#include "tests/api/refusal.hpp"
#include "tools/cli/expression.hpp"

#include <eltjit/eltjit.hpp>

#include <cmath>

namespace eltjit::cli {
namespace {

using Texts = std::vector<std::string>;

Request parse(const std::string& expression, const Texts& tensors) {
  return parse_request(expression, tensors);
}

Texts names(const std::vector<NamedTensor>& tensors) {
  Texts result;
  result.reserve(tensors.size());
  for (const NamedTensor& tensor : tensors) result.push_back(tensor.name);
  return result;
}

std::string repeated(const std::string& piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

TEST(Expression, FollowsThePrecedenceOfC) {
  const std::vector<std::pair<std::string, float>> cases{{"x + 2 * 4", 11},
                                                         {"(x + 2) * 4", 20},
                                                         {"x - 2 - 4", -3},
                                                         {"24 / x / 2", 4},
                                                         {"-x * -+2", 6},
                                                         {"x--1", 4},
                                                         {"x + 1 > 3 == 1 <= x", 1},
                                                         {"x != 3", 0},
                                                         {"x*.5e1;", 15},
                                                         {"select(x >= 4, 1, x < 4) + MIN (x, inf)", 4},
                                                         {"fma(x, x,\n\t1)", 10},
                                                         {"x + (nan == nan)", 3}};
  for (const auto& [text, expected] : cases) {
    const float x = 3;
    float z = NAN;
    compile(parse("z = " + text, {"x=f32:1"}).program, {Backend::scalar}).run(&x, &z);
    EXPECT_EQ(z, expected) << text;
  }
}

TEST(Tensor, TakesTagsStridesAndAxesInAnyCaseAndSpacing) {
  const Desc blocked(DType::bf16, {2, 24, 5, 5}, "nChw16c");
  EXPECT_EQ(parse_tensor("x=bf16:2x24x5x5:nChw16c").desc, blocked);
  EXPECT_EQ(parse_tensor(" x = B F16 : 2 X 24 x5x 5 : NCHW 16C ").desc, blocked);
  EXPECT_EQ(parse_tensor("x=u8:4x3:10x2").desc, Desc::strided(DType::u8, {4, 3}, {10, 2}));
  EXPECT_EQ(parse_tensor("x=f32:24@1").desc, Desc(DType::f32, {24}).at_axis(1));
  EXPECT_EQ(parse_tensor("x=f32:2,3:ba@-1").desc, Desc(DType::f32, {2, 3}, "ba").at_axis(-1));
  EXPECT_EQ(parse_tensor("x=f16:Scalar").desc, Desc(DType::f16, {}));
}

TEST(Request, AnOutputTakesAfterTheFirstFullSizeInput) {
  const Request request = parse("z = y * x", {"y=f32:2x24:nc", "x=bf16:2x24x5x5:nChw16c"});
  EXPECT_EQ(request.outputs.at(0).desc, request.inputs.at(1).desc);
}

TEST(Request, WithNoFullSizeInputAnOutputIsRowMajor) {
  EXPECT_EQ(parse("z = a + b", {"a=f16:4x1", "b=f32:5"}).outputs.at(0).desc, Desc(DType::f16, {4, 5}));
}

TEST(Request, TellsInputsTemporariesAndOutputsApart) {
  const Request request =
      parse("t = x * y; u = t + 1; z = u * 2; s = sum(t); x = x + 1", {"y=f32:8", "u=f16:8", "x=f32:8"});
  EXPECT_EQ(names(request.inputs), (Texts{"y", "x"}));
  EXPECT_EQ(names(request.outputs), (Texts{"u", "z", "s", "x"}));
  EXPECT_EQ(request.outputs.at(2).desc, Desc(DType::f32, {}));
}

TEST(Request, NamesTheGradients) {
  const Request forward = parse("z = x * q * y", {"x=f32:8", "q=s8:8", "y=f32:1"});
  EXPECT_EQ(names(gradient_of(forward, Texts{"y"}).inputs), (Texts{"x", "q", "y", "dz"}));
  EXPECT_EQ(names(gradient_of(forward, Texts{"all"}).outputs), (Texts{"dx", "dy"}));
  EXPECT_TRUE(is_refused([&] { gradient_of(forward, Texts{"z"}); }, "z is not an input"));
  EXPECT_TRUE(is_refused([&] { gradient_of(forward, Texts{"q"}); }, "input 1 is q"));
}

TEST(Mistake, HasACaretUnderItsPlace) {
  EXPECT_TRUE(
      is_refused([] { parse("z = x + * 2", {"x=f32:8"}); }, "(column 9)\n  z = x + * 2\n          ^"));
}

TEST(Mistake, InAnExpression) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "expected an assignment"},
      {"x * 2", "expected an assignment, such as 'z = x * y' (column 1)"},
      {"z = (x", "expected ')' (column 7)"},
      {"z = x 2", "expected an operator, ';' or the end (column 7)"},
      {"z = cosh(x)", "no such function"},
      {"z = min(x)", "min takes 2 operands, not 1 (column 5)"},
      {"z = x * 1e99", "outside the range of f32 (column 9)"},
      {"z = x * .", "expected a number (column 9)"},
      {"z = x * w", "w is not described"},
      {"z = 1", "x is not in the expression"},
      {"z = x; z = x", "z is assigned twice (column 8)"},
      {"z = 1 + sum(x)", "whole right-hand side (column 9)"},
      {"z = sum(x) + 1", "whole right-hand side (column 12)"},
      {"s = sum(x); z = s", "s is a sum"}};
  for (const auto& item : cases) {
    EXPECT_TRUE(is_refused([&] { parse(item.first, {"x=f32:8"}); }, item.second)) << item.first;
  }
}

TEST(Mistake, InATensor) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"f32:8", "expected a tensor"},
      {"x=f64:8", "expected a type (f32, bf16, f16, s8 or u8), then ':' (column 3)"},
      {"x=f32", "expected ':' (column 6)"},
      {"x=f32:2x", "expected dims"},
      {"x=f32:2x-3", "negative"},
      {"x=f32:99999999999999999999", "too large (column 7)"},
      {"x=f32:1x1x1x1x1x1x1x1x1", "(column 7)"},
      {"x=f32:2x3:nchw", "rank 2 (column 11)"},
      {"x=f32:2x3:1", "(column 11)"},
      {"x=f32:2x3@", "expected an axis"},
      {"x=f32:2x3@99", "(column 11)"},
      {"x=f32:2*3", "or the end (column 8)"}};
  for (const auto& item : cases) {
    EXPECT_TRUE(is_refused([&] { parse_tensor(item.first); }, item.second)) << item.first;
  }
  EXPECT_TRUE(is_refused([] { parse("z = x", {"x=f32:8", "x=f32:8"}); }, "x is described twice"));
  EXPECT_TRUE(is_refused([] { parse("z = x + y", {"x=f32:8", "y=f32:9"}); }, "input 0 is x, input 1 is y"));
}

TEST(Limit, OnNesting) {
  const auto nested = [](int depth) { return "z = " + repeated("(", depth) + "1" + repeated(")", depth); };
  EXPECT_EQ(parse_expression(nested(max_nesting)).size(), 1U);
  EXPECT_TRUE(is_refused([&] { parse_expression(nested(max_nesting + 1)); }, "limit of 100"));
  EXPECT_TRUE(is_refused([] { parse_expression("z = " + repeated("-", 60000) + "1"); }, "limit of 100"));
}

TEST(Limit, OnLengthAndOperations) {
  std::string text = "z = 1";
  text.resize(max_expression_length, ' ');
  EXPECT_EQ(parse_expression(text).size(), 1U);
  EXPECT_TRUE(is_refused([&] { parse_expression(text + ' '); }, "the limit is 65536"));
  EXPECT_TRUE(is_refused([] { parse("z = x" + repeated("+x", 5000), {"x=f32:8"}); }, "4096"));
}

}  // namespace
}  // namespace eltjit::cli

#include "tools/cli/request.hpp"

#include "core/operators.hpp"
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

// The scalar backend's one result, for an x of one element.
template <class T>
T result_of(const std::string& expression, const std::string& type, T x) {
  T z{};
  compile(parse(expression, {"x=" + type + ":1", "z=" + type + ":1"}).program, {Backend::scalar}).run(&x, &z);
  return z;
}

TEST(Expression, TakesOrdinarySpellings) {
  const std::vector<std::pair<std::string, float>> cases{
      {"z = x * 0.5f + 1.F + 2e-1f * 5", 3.5F},
      {"z = x + (NaN != NAN) + (x < Infinity) + (-INF < x)", 6},
      {"t = x + 1\nz = t * 2\n", 8},
      {"\r\n t = x\r\n + 1;\r\n\r\n z = t", 4},
      {"Inf = x; z = Inf", 3},
      {"z = x * (1 / 2)", 1.5F},
      {"z = x / -0", -INFINITY},
      {"z = leaky_relu(-x) + elu(x)", 3 - 3 * 0.01F},
      {"z = cast(x + 0.25, int8)", 3},
      {"z = pow(x, 2) + mod(-x, 2) + floor_div(x, 2)", 11}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(result_of(text, "float32", 3.0F), expected) << text;
}

TEST(Expression, KeepsTheDigitsOfIntegersAndDoubles) {
  EXPECT_EQ(result_of("z = x * -0.1 + 1e-300", "f64", 1.0), -0.1);
  EXPECT_EQ(result_of("z = x * 0.1f", "double", 1.0), double{0.1F});
  const std::vector<std::pair<std::string, std::int64_t>> cases{{"x + 9007199254740993", 9007199254740999},
                                                                {"x * -9007199254740993", -54043195528445958},
                                                                {"x + -9223372036854775808", INT64_MIN + 6},
                                                                {"x | 0xF0 ^ 0x1e & 3", 0xF6},
                                                                {"x << x - 3 >> 1", 24},
                                                                {"~x", -7},
                                                                {"x > 1 & x < 7", 1},
                                                                {"x + index(0) + index(-1)", 6}};
  for (const auto& [text, expected] : cases)
    EXPECT_EQ(result_of("z = " + text, "s64", std::int64_t{6}), expected) << text;
}

TEST(Expression, HasEveryOperatorByItsName) {
  for (const core::Operator& row : core::operators()) {
    const std::string text = "z = " + std::string(row.name) + "(x" + repeated(", x", row.arity() - 1) + ")";
    EXPECT_EQ(parse(text, {"x=s32:2"}).outputs.size(), 1) << text;
  }
}

TEST(Expression, ReducesOverAxes) {
  using Floats = std::vector<float>;
  const Floats x{1, 2, 3, 6};
  const std::vector<std::pair<std::string, Floats>> cases{
      {"reduce_sum(x, -1)", {3, 9}},
      {"reduce_max(x, [0]) + 1", {4, 7}},
      {"reduce_min(x, {0, 1})", {1}},
      {"x - mean(x, (0, -1))", {-2, -1, 0, 3}},
      {"layer_norm(x, 1, 0)", {-1, 1, -1, 1}},
      {"rms_norm(x * 0 + 1, [0, 1], 1 + 2)", {0.5, 0.5, 0.5, 0.5}},
      {"softmax(x * 0, 0)", {0.5, 0.5, 0.5, 0.5}},
      {"log_softmax(x, 1) + logsumexp(x, 1)", x},
      {"floor(uniform(7)) + x", x}};
  for (const auto& [text, expected] : cases) {
    const Request request = parse("z = " + text, {"x=f32:2x2"});
    Floats z(expected.size());
    ASSERT_EQ(request.outputs.at(0).desc.bytes(), z.size() * sizeof(float)) << text;
    compile(request.program, {Backend::scalar}).run(x.data(), z.data());
    for (std::size_t i = 0; i < z.size(); ++i) EXPECT_NEAR(z[i], expected[i], 1e-6) << text;
  }
}

TEST(Tensor, TakesOtherNamesBracketsViewsAndRunTimeExtents) {
  const Desc x(DType::f32, {2, 24});
  const std::vector<std::pair<std::string, Desc>> cases{
      {"float32:[2, 24]", x},
      {"fp16:(2, 24,)", x.with_type(DType::f16)},
      {"half:[]", {DType::f16, {}}},
      {"bfloat16:{2}", {DType::bf16, {2}}},
      {"int8:2x24:channels_last", x.with_type(DType::s8)},
      {"bool:2x24:[-24, 1]", Desc::strided(DType::boolean, {2, 24}, {-24, 1})},
      {"f8_e4m3:2x24:-24x-1", Desc::strided(DType::f8_e4m3, {2, 24}, {-24, -1})},
      {"f32:2x24.slice(1, 8, 4)@0", x.slice(1, 8, 4).at_axis(0)},
      {"f32:2x24:nc.split(1,3).slice(0,1,1)", Desc(DType::f32, {2, 24}, "nc").split(1, 3).slice(0, 1, 1)},
      {"f32:d0x12xd15", {DType::f32, {dynamic(0), 12, dynamic(15)}}},
      {"f32:[dynamic(1), 4]:d2x1", Desc::strided(DType::f32, {dynamic(1), 4}, {dynamic(2), 1})},
      {"f32:20:d16d", {DType::f32, {20}, "d16d"}}};
  for (const auto& [text, desc] : cases) EXPECT_EQ(parse_tensor("x=" + text).desc, desc) << text;
  EXPECT_EQ(parse_extents("[8, 0]"), (std::vector<std::int64_t>{8, 0}));
}

TEST(Request, AnOutputHasATypeThatHoldsItsValue) {
  const std::vector<std::tuple<std::string, std::string, DType>> cases{
      {"x > 0", "bf16", DType::bf16},       {"x / 2", "u8", DType::u8},
      {"x * 0 + 2", "f16", DType::f16},     {"x > 0", "s32", DType::boolean},
      {"x / 2", "s32", DType::f32},         {"x + 1", "s32", DType::s32},
      {"cast(x, half)", "f32", DType::f16}, {"sum(x)", "s8", DType::f32},
      {"sum(x)", "s32", DType::s64},        {"sum(x > 0)", "f32", DType::f32},
      {"sum(x)", "f64", DType::f64},        {"x + index(0)", "s32", DType::s64}};
  for (const auto& [text, type, expected] : cases) {
    EXPECT_EQ(parse("z = " + text, {"x=" + type + ":8"}).outputs.at(0).desc.type(), expected) << text << type;
  }
  const Request constants = parse("t = 2; z = t; s = sum(1); w = x", {"x=f16:8"});
  EXPECT_EQ(constants.outputs.at(0).desc.type(), DType::f16);
  EXPECT_EQ(constants.outputs.at(1).desc.type(), DType::f32);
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
  EXPECT_EQ(names(gradient_of(forward, Texts{"y ", " x"}).outputs), (Texts{"dy", "dx"}));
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
      {"z = coth(x)", "no such function"},
      {"z = min(x)", "min takes 2 operands, not 1 (column 5)"},
      {"z = x * 1e99f", "within its type's range (column 9)"},
      {"z = x * .", "expected a number"},
      {"z = x w = x", "expected an operator"},
      {"z = x << 1", "shift_left"},
      {"z = mean(x)", "expected ',' and axes"},
      {"z = mean(x, 1)", "axis 1"},
      {"z = rms_norm(x, 0)", "expected ',' and an epsilon"},
      {"z = cast(x, real)", "expected a type"},
      {"z = sum(x, 0)", "unlike reduce_sum"},
      {"z = x * w", "w is not described"},
      {"z = 1", "x is not in the expression"},
      {"z = x; z = x", "z is assigned twice (column 8)"},
      {"z = 1 + sum(x)", "unlike reduce_sum(x, axes) (column 9)"},
      {"z = sum(x) + 1", "unlike reduce_sum(x, axes) (column 12)"},
      {"s = sum(x); z = s", "s is a sum"}};
  for (const auto& item : cases) {
    EXPECT_TRUE(is_refused([&] { parse(item.first, {"x=f32:8"}); }, item.second)) << item.first;
  }
}

TEST(Mistake, InATensor) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"f32:8", "expected a tensor"},
      {"x=f128:8", "expected a type (f32 bf16 f16 s8 u8 f64 "},
      {"x=f32:[2, 3", "expected ']'"},
      {"x=f32:" + std::to_string(dynamic(0)), "too large"},
      {"x=f32:d16", "from 0 to 15 (column 7)"},
      {"x=f32:8.slice(0, 4, 5)", "(column 9)"},
      {"x=f32:8.cut(0)", "expected slice("},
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

// Integers, bits and booleans, and the index of a point.
#include "tests/conformance/fixture.hpp"
#include "tests/support/emulator.hpp"

namespace eltjit::test {
namespace {

struct Width {
  DType type;
  int bits;
  long double least;
  long double most = -least - 1;
};

constexpr std::array widths{Width{DType::s32, 32, -0x1p31L}, Width{DType::s64, 64, -0x1p63L}};

TEST_P(Contract, IntegersNeverPassThroughFloats) {
  EXPECT_VALUES(operator_result(Op::floor_div, DType::s32, {{2147483647}, {11}}), {195225786});
  EXPECT_VALUES(operator_result(Op::add, DType::s64, {{0x1p53L + 1}, {0}}), {0x1p53L + 1});
  EXPECT_VALUES(operator_result(Op::mul, DType::s64, {{3037000499}, {-3037000499}}),
                {-9223372030926249001.0L});
  EXPECT_VALUES(operator_result(Op::floor_div, DType::s64, {{0x1p63L - 1, 0x1p63L - 2}, {3, 0x1p63L - 1}}),
                {3074457345618258602.0L, 0});
  EXPECT_VALUES(operator_result(Op::mod, DType::s64, {{0x1p63L - 1}, {1000000007}}), {291172003});
  for (const Width& width : widths) {
    const std::vector<Numbers> close{{width.most, width.least}, {width.most - 1, width.least + 1}};
    EXPECT_VALUES(operator_result(Op::eq, width.type, close), {0, 0});
    EXPECT_VALUES(operator_result(Op::gt, width.type, close), {1, 0});
    EXPECT_VALUES(operator_result(Op::min, width.type, close), {width.most - 1, width.least});
    for (const Op op : {Op::floor, Op::ceil, Op::round, Op::trunc})
      EXPECT_VALUES(operator_result(op, width.type, {close[1]}), close[1]);
  }
}

TEST_P(Contract, IntegerArithmeticWraps) {
  for (const auto& [type, bits, least, most] : widths) {
    EXPECT_VALUES(operator_result(Op::add, type, {{most, least}, {1, -1}}), {least, most});
    EXPECT_VALUES(operator_result(Op::sub, type, {{least, 0}, {1, least}}), {most, least});
    EXPECT_VALUES(operator_result(Op::mul, type, {{most, least, most}, {2, -1, most}}), {-2, least, 1});
    EXPECT_VALUES(operator_result(Op::neg, type, {{least, 0, most}}), {least, 0, -most});
    EXPECT_VALUES(operator_result(Op::abs, type, {{least, -most, 3}}), {least, most, 3});
    EXPECT_VALUES(operator_result(Op::sign, type, {{least, 0, most}}), {-1, 0, 1});
    EXPECT_VALUES(operator_result(Op::fma, type, {{most}, {2}, {5}}), {3});
  }
}

TEST_P(Contract, DivisionFollowsPythonAndNeverTraps) {
  for (const auto& [type, bits, least, most] : widths) {
    const Numbers x{7, -7, 7, -7, -6, least, 5, 0, least, least, -1, most};
    const Numbers y{2, 2, -2, -2, 3, -1, 0, 0, 0, most, least, least};
    const Numbers quotients{3, -4, -4, 3, -2, least, 0, 0, 0, -2, 0, -1};
    const Numbers rests{1, 1, -1, -1, 0, 0, 0, 0, 0, most - 1, -1, -1};
    EXPECT_VALUES(operator_result(Op::floor_div, type, {x, y}), quotients);
    EXPECT_VALUES(operator_result(Op::mod, type, {x, y}), rests);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const auto divisor = static_cast<std::int64_t>(y[i]);
      EXPECT_VALUES(
          formula_result([=](const auto& v) { return floor_div(v[0], divisor); }, {{type, {x[i]}}}, type),
          {quotients[i]})
          << divisor;
      EXPECT_VALUES(formula_result([=](const auto& v) { return mod(v[0], divisor); }, {{type, {x[i]}}}, type),
                    {rests[i]})
          << divisor;
    }
  }
}

TEST_P(Contract, ShiftsPastTheWidthGiveZeroOrTheSign) {
  for (const auto& [type, bits, least, most] : widths) {
    const long double width = bits;
    const Numbers x{1000, -8, -8, -8, 1, 1, -1, 5, most};
    const long double past = bits == 64 && ignores_a_shift_by_64(GetParam()) ? width + 1 : width;
    const Numbers counts{past, width + 1, 1, -1, width - 1, 256, least, 0, 1};
    const Numbers lefts{0, 0, -16, 0, least, 0, 0, 5, -2};
    const Numbers rights{0, -1, -4, -1, 0, 0, -1, 5, (most - 1) / 2};
    EXPECT_VALUES(operator_result(Op::shift_left, type, {x, counts}), lefts);
    EXPECT_VALUES(operator_result(Op::shift_right, type, {x, counts}), rights);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const auto count = static_cast<std::int64_t>(counts[i]);
      EXPECT_VALUES(formula_result([=](const auto& v) { return v[0] << count; }, {{type, {x[i]}}}, type),
                    {lefts[i]})
          << count;
      EXPECT_VALUES(formula_result([=](const auto& v) { return v[0] >> count; }, {{type, {x[i]}}}, type),
                    {rights[i]})
          << count;
    }
  }
}

TEST_P(Contract, BitOperatorsAreLogicalOnBooleans) {
  for (const Width& width : widths) {
    const std::vector<Numbers> pairs{{12, -1}, {10, width.least}};
    EXPECT_VALUES(operator_result(Op::bit_and, width.type, pairs), {8, width.least});
    EXPECT_VALUES(operator_result(Op::bit_or, width.type, pairs), {14, -1});
    EXPECT_VALUES(operator_result(Op::bit_xor, width.type, pairs), {6, width.most});
    EXPECT_VALUES(operator_result(Op::bit_not, width.type, {pairs[0]}), {-13, 0});
  }
  const std::vector<Numbers> truths{{0, 0, 1, 1}, {0, 1, 0, 1}};
  EXPECT_VALUES(operator_result(Op::bit_and, DType::boolean, truths), {0, 0, 0, 1});
  EXPECT_VALUES(operator_result(Op::bit_or, DType::boolean, truths), {0, 1, 1, 1});
  EXPECT_VALUES(operator_result(Op::bit_xor, DType::boolean, truths), {0, 1, 1, 0});
  EXPECT_VALUES(operator_result(Op::bit_not, DType::boolean, {truths[0]}), {1, 1, 0, 0});
}

TEST_P(Contract, ConditionsOfOneWidthSelectValuesOfAnother) {
  const Formula formula = [](const auto& v) { return select((v[0] > 0) & ~(v[1] > 0), v[2], -v[2]); };
  for (const DType a : {DType::f32, DType::s64}) {
    for (const DType b : {DType::boolean, DType::s32, DType::f64}) {
      for (const DType c : {DType::s32, DType::f64}) {
        EXPECT_VALUES(
            formula_result(formula, {{a, {1, 1, 0, 0, 1}}, {b, {0, 1, 0, 1, 0}}, {c, {1, 2, 3, 4, 5}}}, c),
            {1, -2, -3, -4, 5});
      }
    }
  }
}

TEST_P(Contract, RequestsThatMakeNoSenseNameTheOperatorAndTheType) {
  const Desc integers(DType::s32, {4});
  const std::string shift =
      refusal_of([&] { binary(Op::shift_left, f32({4}), integers, integers, options()); });
  EXPECT_MENTIONS(shift, "shift_left");
  EXPECT_MENTIONS(shift, "f32");
  EXPECT_MENTIONS(refusal_of([&] { unary(Op::bit_not, Desc(DType::f64, {4}), integers, options()); }), "f64");
  EXPECT_MENTIONS(refusal_of([&] { unary_backward(Op::neg, integers, integers, integers, options()); }),
                  "s32");
}

TEST_P(Contract, IndexIsLogicalInEveryLayout) {
  const Dims dims{3, 19, 5, 7};
  for (const char* tag : {"nchw", "nhwc", "nChw8c", "NChw16n16c"}) {
    const Desc z(DType::s64, dims, tag);
    Program p;
    p.output(z, ((p.index(0) * 19 + p.index(1)) * 5 + p.index(-2)) * 7 + p.index(-1));
    EXPECT_VALUES(result(compile(p, options()), {}, z), counting(count_of(z))) << tag;
  }
}

TEST_P(Contract, ACausalMaskFromIndices) {
  const Tensor x(f32({3, 3}), {1});
  Program p;
  p.output(x.desc(), select(p.index(1) <= p.index(0), p.input(x.desc()), -infinity));
  EXPECT_VALUES(result(compile(p, options()), {&x}, x.desc()),
                {1, -infinity, -infinity, 1, 1, -infinity, 1, 1, 1});
  p.output(x.desc(), p.index(2));
  EXPECT_MENTIONS(refusal_of([&] { compile(p, options()); }), "axis 2");
}

}  // namespace
}  // namespace eltjit::test

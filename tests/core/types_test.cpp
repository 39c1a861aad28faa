// Promotion and constants.
#include "core/constants.hpp"
#include "tests/core/helpers.hpp"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <random>

namespace eltjit::test {
namespace {

using Kind = core::Node::Kind;
using Function = std::function<Value(const Value&)>;

constexpr DType f64 = DType::f64;
constexpr DType s32 = DType::s32;
constexpr DType s64 = DType::s64;
constexpr DType boolean = DType::boolean;

Program scalar_program(DType in, DType out, const Function& function) {
  Program program;
  program.output({out, {}}, function(program.input({in, {}})));
  return program;
}

template <class Out, class In>
Out result(DType in, DType out, In x, const Function& function) {
  Out z{};
  compile(scalar_program(in, out, function)).run(&x, &z);
  return z;
}

std::int32_t on_s32(std::int32_t x, const Function& function) {
  return result<std::int32_t>(s32, s32, x, function);
}
double on_f64(double x, const Function& function) { return result<double>(f64, f64, x, function); }

std::ptrdiff_t count(DType type, Op op, const Function& function) {
  return std::ranges::count_if(
      resolved(scalar_program(type, type, function)).nodes,
      [&](const core::Node& node) { return node.kind == Kind::operation && node.op == op; });
}

TEST(Promotion, GoesToTheLaterType) {
  Program p;
  const auto of = [&](DType type) { return p.input({type, {}}); };
  for (std::size_t later = 1; later < core::value_types.size(); ++later) {
    for (std::size_t earlier = 0; earlier <= later; ++earlier) {
      const Value a = of(core::value_types[earlier]);
      const Value b = of(core::value_types[later]);
      EXPECT_EQ((a + b).type(), b.type());
      EXPECT_EQ(select(b, b, a).type(), b.type());
      EXPECT_EQ((a < b).type(), boolean);
    }
  }
}

TEST(Promotion, OfBooleansConstantsAndIntegers) {
  Program p;
  const Value mask = p.input({boolean, {}});
  const Value i = p.input({s32, {}});
  const std::vector<std::pair<Value, DType>> cases{{mask + mask, f32},
                                                   {-mask, f32},
                                                   {floor(mask), f32},
                                                   {mask * 2, f32},
                                                   {max(mask, mask), f32},
                                                   {Value(1) / 3, f32},
                                                   {Value(1) + 2, f32},
                                                   {select(mask, 1, 0), f32},
                                                   {i / 2, f32},
                                                   {i * 0.5, f32},
                                                   {exp(i), f32},
                                                   {pow(i, 2), f32},
                                                   {mean(i, {}), f32},
                                                   {reduce_sum(mask, {}), f32},
                                                   {p.input({DType::u8, {}}), f32},
                                                   {cast(i, DType::f16), f32},
                                                   {p.uniform(i), f32},
                                                   {i * 2, s32},
                                                   {i + mask, s32},
                                                   {1 << i, s32},
                                                   {mask << 3, s32},
                                                   {round(i), s32},
                                                   {reduce_max(i, {}), s32},
                                                   {reduce_sum(i, {}), s64},
                                                   {p.index(0), s64},
                                                   {Value(1) << 40, s64},
                                                   {mask & true, boolean},
                                                   {~mask, boolean},
                                                   {select(mask, mask, i > 0), boolean}};
  for (std::size_t index = 0; index < cases.size(); ++index)
    EXPECT_EQ(cases[index].first.type(), cases[index].second) << index;
}

TEST(Promotion, SenselessRequestsNameTheOperatorAndTheTypes) {
  Program p;
  const Value x = p.input({f32, {}});
  const Value i = p.input({s64, {}});
  p.output({f32, {}}, x * i);
  EXPECT_INVALID(x << i, "shift_left", "f32", "s64");
  EXPECT_INVALID(i & 0.5, "bit_and", "s64", "floating constant");
  EXPECT_INVALID(~x, "bit_not", "f32");
  EXPECT_INVALID(p.uniform(x), "uniform", "f32");
  EXPECT_INVALID(p.uniform(0.5), "uniform", "f32");
  EXPECT_INVALID(cast(x, static_cast<DType>(99)), "99");
  EXPECT_INVALID(gradient(p, {1}), "input 1", "s64");
  const Desc integers{s32, {2}};
  EXPECT_INVALID(unary_backward(Op::abs, integers, integers, integers), "abs", "s32");
}

TEST(Promotion, DoesNotCountAgainstTheLimit) {
  Program p;
  Value x = p.input({f32, {}});
  for (int step = 0; step < 2048; ++step) x = x + (x < 1);
  EXPECT_PAST_LIMIT(cast(x, DType::f16), "4096");
}

TEST(Constants, KeepTheirPrecisionUntilTheyMeetAType) {
  EXPECT_EQ(on_f64(1, [](const Value& x) { return x * 0.1; }), 0.1);
  EXPECT_EQ(on_f64(1, [](const Value& x) { return x * 0.1F; }), double{0.1F});
  EXPECT_EQ(on_f64(0, [](const Value&) { return 0.1; }), 0.1);
  EXPECT_EQ(on_f64(0, [](const Value&) { return Value(1) / 3; }), double{1.0F / 3});
  EXPECT_EQ(on_f64(0, [](const Value& x) { return x + UINT64_MAX; }), 0x1p64);
  EXPECT_EQ(result<float>(f32, f32, 9.0F, [](const Value& x) { return x * 0.1; }), 9.0F * 0.1F);
  constexpr std::int64_t odd = (std::int64_t{1} << 53) + 1;
  EXPECT_EQ(result<std::int64_t>(s64, s64, std::int64_t{0}, [=](const Value& x) { return x + odd; }), odd);
  // Rounding to f32 first would make this a tie, and give 1.
  EXPECT_EQ(on_f64(0, [](const Value&) { return cast(1 + 0x1p-11 + 0x1p-40, DType::f16); }), 1 + 0x1p-10);
}

TEST(Constants, ThatDoNotFitGiveTheExactResultWrapped) {
  constexpr std::int64_t large = std::int64_t{1} << 40;
  EXPECT_EQ(on_s32(-1, [](const Value& x) { return x & 0xFFFF0000U; }), -65536);
  EXPECT_EQ(on_s32(3, [](const Value& x) { return x * 0x9E3779B1U; }),
            static_cast<std::int32_t>(3 * 0x9E3779B1U));
  EXPECT_EQ(on_s32(INT32_MAX, [=](const Value& x) { return x < large; }), 1);
  EXPECT_EQ(on_s32(INT32_MAX, [=](const Value& x) { return floor_div(x, large); }), 0);
  EXPECT_EQ(on_s32(5, [=](const Value& x) { return min(x, large); }), 5);
  EXPECT_EQ(on_s32(5, [=](const Value& x) { return x << large; }), 0);
}

TEST(Constants, ConvertAsValuesDo) {
  const std::vector<std::pair<double, std::int32_t>> cases{
      {2.5, 2}, {-3.5, -4}, {1e10, INT32_MAX}, {-1e300, INT32_MIN}, {std::nan(""), 0}};
  for (const auto& [given, expected] : cases) {
    EXPECT_EQ(on_s32(0, [number = given](const Value&) { return cast(number, s32); }), expected) << given;
  }
}

TEST(Constants, RoundToF32AsTheProcessorDoes) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    // Around every exponent of f32, with many ties and many carries.
    const std::uint64_t exponent = 870 + random() % 285;
    const std::uint64_t fraction = (trial % 3 == 0 ? ~(random() >> 33U) : random()) >> 12U;
    const std::uint64_t bits =
        random() << 63U | exponent << 52U | (trial % 2 == 0 ? fraction : fraction >> 28U << 28U);
    ASSERT_EQ(core::converted({.type = f64, .payload = bits}, f32).bits(),
              std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(bits))))
        << bits;
  }
}

TEST(Constants, DoNotFollowTheHostsRounding) {
  std::fesetround(FE_DOWNWARD);
  const Program program = scalar_program(f32, f32, [](const Value& x) { return x * 0.1; });
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(resolved(program).nodes[1].as_f32(), 0.1F);
}

TEST(Constants, ALongChainIsOneExpressionAndLeavesItsLinksAlone) {
  Value k = 0;
  Value early;
  for (int step = 1; step <= 4000; ++step) {
    k = k + 1.0F;
    if (step == 10) early = k;
  }
  const Program program = scalar_program(f32, f32, [&](const Value&) { return k; });
  EXPECT_EQ(resolved(program).nodes.size(), 4002U);
  EXPECT_EQ(on_f64(0, [&](const Value&) { return early * early - (early + 2); }), 88);
}

TEST(Value, OneThatWasMovedFromIsAnError) {
  Program p;
  std::vector<Value> values{p.input({f32, {}})};
  const Value taken = std::move(values[0]);
  EXPECT_INVALID(values[0] + taken, "moved from");
  EXPECT_INVALID(values[0].type(), "moved from");
  EXPECT_INVALID(p.output({f32, {}}, values[0]), "moved from");
}

TEST(Simplifying, SmallPowersAreMultiplications) {
  for (int power = -2; power <= 4; ++power) {
    const auto function = [=](const Value& x) { return pow(x, power); };
    EXPECT_EQ(count(f32, Op::pow, function), 0);
    EXPECT_EQ(on_f64(-2, function), std::pow(-2.0, power));
  }
  EXPECT_EQ(count(f32, Op::pow, [](const Value& x) { return pow(x, 2.5); }), 1);
  EXPECT_EQ(count(s32, Op::floor, [](const Value& x) { return floor(x); }), 0);
  EXPECT_EQ(on_s32(-4, [](const Value& x) { return fma(x, x, relu(x)) + select(x<0, x == -4, x> 0); }), 17);
}

TEST(Fill, TakesTheValueOfItsType) {
  constexpr std::int64_t odd = (std::int64_t{1} << 53) + 1;
  Numbers z(3);
  fill({s64, {3}}).run(&odd, z.data());
  EXPECT_EQ(z, Numbers(3, odd));
  const float single = 1;
  EXPECT_INVALID(fill({s64, {3}}).run(&single, z.data()), "argument 0", "s64");
}

TEST(Gradient, OfRsqrtIsZeroWhereNoneComesBack) {
  const Desc scalar{f32, {}};
  const float x = 1e-30F;
  const float g = 0;
  float dx = 1;
  unary_backward(Op::rsqrt, scalar, scalar, scalar).run(&x, &g, &dx);
  EXPECT_EQ(dx, 0);
}

}  // namespace
}  // namespace eltjit::test

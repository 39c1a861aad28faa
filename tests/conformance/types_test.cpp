// Loads and stores. Expected values come from the formats' definitions, not from the scalar backend.
#include "core/types.hpp"
#include "tests/conformance/fixture.hpp"
#include "tests/support/emulator.hpp"

#include <bit>
#include <cmath>

namespace eltjit::test {
namespace {

struct Format {
  DType type;
  int fraction_bits;
  int bias;

  int infinity_bits() const { return (2 * bias + 1) << fraction_bits; }

  // As if the exponents went on past the largest.
  double magnitude(int bits) const {
    const int exponent = bits >> fraction_bits;
    const int fraction = bits - (exponent << fraction_bits) + (exponent == 0 ? 0 : 1 << fraction_bits);
    return std::ldexp(fraction, std::max(exponent, 1) - bias - fraction_bits);
  }

  float value(int bits) const {
    const int rest = bits % 0x8000;
    if (rest > infinity_bits()) return nan;
    const float positive = rest == infinity_bits() ? infinity : static_cast<float>(magnitude(rest));
    return rest == bits ? positive : -positive;
  }
};

constexpr std::array formats{Format{DType::bf16, 7, 127}, Format{DType::f16, 10, 15}};

class Conversion {
 public:
  void add(float from, float to) {
    from_.insert(from_.end(), {from, -from});
    to_.insert(to_.end(), {to, -to});
  }
  const Values& from() const { return from_; }
  const Values& to() const { return to_; }

 private:
  Values from_;
  Values to_;
};

TEST_P(Contract, EveryHalfWidthValueLoadsAndStoresUnchanged) {
  constexpr int count = 1 << 16;
  for (const Format& format : formats) {
    const Tensor narrow(Desc(format.type, {count}));
    Values expected;
    for (int bits = 0; bits < count; ++bits) {
      static_cast<std::uint16_t*>(narrow.data())[bits] = static_cast<std::uint16_t>(bits);
      expected.push_back(format.value(bits));
    }
    const Tensor wide = vector_of(expected);
    EXPECT_VALUES(result(copy(narrow.desc(), wide.desc(), options()), {&narrow}, wide.desc()), expected);
    EXPECT_VALUES(result(copy(wide.desc(), narrow.desc(), options()), {&wide}, narrow.desc()), expected);
  }
}

TEST_P(Contract, HalfWidthStoresRoundToNearestEvenAtEveryHalfwayPoint) {
  for (const Format& format : formats) {
    const bool ties_go_up = format.type == DType::f16 && rounds_f16_ties_away(GetParam());
    Conversion cases;
    for (int bits = 0; bits < format.infinity_bits(); ++bits) {
      const auto halfway = static_cast<float>((format.magnitude(bits) + format.magnitude(bits + 1)) / 2);
      cases.add(std::nextafter(halfway, 0.0F), format.value(bits));
      cases.add(halfway, format.value(ties_go_up ? bits + 1 : bits + bits % 2));
      cases.add(std::nextafter(halfway, infinity), format.value(bits + 1));
    }
    // Rounding these as numbers would give an infinity, or carry into the sign.
    for (const std::uint32_t bits : {0x7f800001U, 0x7fffffffU}) cases.add(std::bit_cast<float>(bits), nan);
    const Tensor x = vector_of(cases.from());
    const Desc z = x.desc().with_type(format.type);
    EXPECT_VALUES(result(copy(x.desc(), z, options()), {&x}, z), cases.to());
  }
}

TEST_P(Contract, ByteStoresRoundToEvenAndSaturate) {
  Conversion cases;
  for (int whole = 0; whole < 300; ++whole) {
    const float halfway = static_cast<float>(whole) + 0.5F;
    cases.add(std::nextafter(halfway, 0.0F), static_cast<float>(whole));
    cases.add(halfway, static_cast<float>(whole + whole % 2));
    cases.add(std::nextafter(halfway, infinity), static_cast<float>(whole + 1));
  }
  for (const float huge : {32768.0F, 65536.0F, 3e9F, infinity}) cases.add(huge, huge);
  cases.add(nan, 0);
  const Tensor x = vector_of(cases.from());
  for (const auto& [type, lowest] : {std::pair(DType::s8, -128.0F), std::pair(DType::u8, 0.0F)}) {
    Values expected = cases.to();
    for (float& value : expected) value = std::clamp(value, lowest, lowest + 255) + 0.0F;
    const Desc z = x.desc().with_type(type);
    EXPECT_VALUES(result(copy(x.desc(), z, options()), {&x}, z), expected);
  }
}

TEST_P(Contract, LanesStayInOrderBetweenAnyTwoTypes) {
  for (const std::int64_t count : {32, 127}) {
    for (const DType from : common_types) {
      const Tensor x = vector_of(counting(count), from);
      for (const DType to : common_types) {
        const Desc z(to, {count});
        EXPECT_VALUES(result(copy(x.desc(), z, options()), {&x}, z), counting(count));
      }
    }
  }
}

TEST_P(Contract, EveryPairOfBytes) {
  const Dims space{256, scaled(256)};
  for (const auto& [type, lowest] : {std::pair(DType::s8, -128.0F), std::pair(DType::u8, 0.0F)}) {
    const Values first = spread(counting(256, lowest), {256, 1}, space);
    const Values second = spread(counting(space[1], lowest), {1, space[1]}, space);
    const Tensor x(Desc(type, space), first);
    const Tensor y(x.desc(), second);
    for (const Op op : arithmetic) {
      EXPECT_VALUES(binary_result(op, x, y, x.desc()), as_stored(type, each(op, first, second)));
    }
  }
}

TEST_P(Contract, TypesConvertOnlyAtLoadAndStore) {
  for (const DType type : common_types) {
    const Tensor x = vector_of({1, 100, 127}, type);
    Program program;
    program.output(x.desc(), program.input(x.desc()) + 100000.0F - 100000.0F);
    EXPECT_VALUES(result(compile(program, options()), {&x}, x.desc()), {1, 100, 127});
  }
}

// OCP's formats: e4m3 has one NaN of each sign and no infinity.
long double fp8_value(DType type, int bits) {
  const int rest = bits % 128;
  const bool is_e4m3 = type == DType::f8_e4m3;
  if (rest > (is_e4m3 ? 126 : 124)) return nan;
  const double magnitude = !is_e4m3 && rest == 124
                               ? infinity
                               : (is_e4m3 ? Format{type, 3, 7} : Format{type, 2, 15}).magnitude(rest);
  return rest == bits ? magnitude : -magnitude;
}

constexpr std::array fp8_largest{std::pair(DType::f8_e4m3, 126), std::pair(DType::f8_e5m2, 123)};

const Formula first = [](const std::vector<Value>& v) { return v[0]; };

Formula cast_to(DType type) {
  return [type](const std::vector<Value>& v) { return cast(v[0], type); };
}

TEST_P(Contract, EveryFp8ValueLoadsAndStores) {
  for (const auto& [type, largest] : fp8_largest) {
    const Tensor narrow(Desc(type, {256}));
    Numbers expected;
    for (int bits = 0; bits < 256; ++bits) {
      narrow.bytes()[bits] = static_cast<std::byte>(bits);
      expected.push_back(fp8_value(type, bits));
    }
    for (const DType wide_type : {DType::f32, DType::f64, DType::bf16}) {
      const Tensor wide = tensor_of({wide_type, {256}}, expected);
      EXPECT_VALUES(formula_result(first, {&narrow}, wide.desc()), expected);
      const Tensor back(narrow.desc());
      run(copy(wide.desc(), back.desc(), options()), wide, back);
      for (int bits = 0; bits < 256; ++bits) {
        const int stored = static_cast<int>(back.bytes()[bits]);
        if (std::isnan(expected[bits])) {
          EXPECT_TRUE(std::isnan(fp8_value(type, stored))) << bits;
        } else {
          EXPECT_EQ(stored, std::isinf(expected[bits]) ? bits - 1 : bits);
        }
      }
    }
  }
}

TEST_P(Contract, Fp8StoresAndCastsRoundOnceToNearestEvenAndSaturate) {
  for (const auto& [type, largest] : fp8_largest) {
    for (const auto& [from, hair] : {std::pair(DType::f32, 0x1p-23L), std::pair(DType::f64, 0x1p-52L)}) {
      Numbers x{nan};
      Numbers expected{nan};
      const auto add = [&, type = type](long double value, int bits) {
        x.insert(x.end(), {value, -value});
        expected.insert(expected.end(), {fp8_value(type, bits), fp8_value(type, bits + 128)});
      };
      for (int bits = 0; bits < largest; ++bits) {
        const long double halfway = (fp8_value(type, bits) + fp8_value(type, bits + 1)) / 2;
        add(halfway * (1 - hair), bits);
        add(halfway, bits + bits % 2);
        add(halfway * (1 + hair), bits + 1);
      }
      for (const long double factor : {1.03L, 1.04L, 1.1L, 1e30L})
        add(fp8_value(type, largest) * factor, largest);
      add(infinity, largest);
      add(1e-40L, 0);
      EXPECT_VALUES(formula_result(first, {{from, x}}, type), expected);
      EXPECT_VALUES(formula_result(cast_to(type), {{from, x}}, DType::f32), expected);
    }
  }
  EXPECT_VALUES(formula_result(first, {{DType::f32, {464, 465, -1000}}}, DType::f8_e4m3), {448, 448, -448});
}

// Each lies just past a tie of the narrow type, and on it once it has been rounded to f32 or f64.
TEST_P(Contract, WideValuesRoundOnce) {
  struct Case {
    DType from, to;
    long double value, expected;
  };
  for (const auto& [from, to, value, expected] : {
           Case{DType::f64, DType::bf16, 1 + 0x1p-8L + 0x1p-40L, 1 + 0x1p-7L},
           Case{DType::f64, DType::bf16, 1 + 0x3p-8L - 0x1p-40L, 1 + 0x1p-7L},
           Case{DType::f64, DType::f16, 1 + 0x1p-11L + 0x1p-40L, 1 + 0x1p-10L},
           Case{DType::f64, DType::f16, 65520 - 0x1p-30L, 65504},
           Case{DType::f64, DType::f16, 0x1p-25L + 0x1p-70L, 0x1p-24L},
           Case{DType::f64, DType::s8, 2.5L + 0x1p-40L, 3},
           Case{DType::f64, DType::s32, 0x1p30L + 0.5L + 0x1p-20L, 0x1p30L + 1},
           Case{DType::s32, DType::bf16, 0x1p30L + 0x1p22L + 1, 0x1p30L + 0x1p23L},
           Case{DType::s64, DType::bf16, 0x1p60L + 0x1p52L + 1, 0x1p60L + 0x1p53L},
           Case{DType::s64, DType::f32, 0x1p60L + 0x1p36L + 1, 0x1p60L + 0x1p37L},
           Case{DType::s64, DType::f64, 0x1p53L + 3, 0x1p53L + 4},
       }) {
    SCOPED_TRACE(std::string(core::traits_of(from).name) + " to " + std::string(core::traits_of(to).name));
    EXPECT_VALUES(formula_result(first, {{from, {value, -value}}}, to), {expected, -expected});
    EXPECT_VALUES(formula_result(cast_to(to), {{from, {value, -value}}}, DType::f64), {expected, -expected});
  }
}

TEST_P(Contract, ConversionsToIntegersSaturateAndTakeNanToZero) {
  const Numbers x{nan, 0.5, 1.5, -2.5, -0.0, 0x1p31, -0x1p31, 0x1p63, -0x1p63, 1e30, infinity, -infinity};
  for (const DType from : {DType::f32, DType::f64}) {
    for (const auto& [to, limit] : {std::pair(DType::s32, 0x1p31L), std::pair(DType::s64, 0x1p63L)}) {
      const Numbers expected{0,       0,         2,      -2,        0,         std::min(0x1p31L, limit - 1),
                             -0x1p31, limit - 1, -limit, limit - 1, limit - 1, -limit};
      EXPECT_VALUES(formula_result(first, {{from, x}}, to), expected);
    }
  }
  const Column wide{DType::s64, {0x1p32L + 5, -0x1p40L, 200, -7}};
  EXPECT_VALUES(formula_result(first, {wide}, DType::s32), {0x1p31L - 1, -0x1p31L, 200, -7});
  EXPECT_VALUES(formula_result(first, {wide}, DType::s8), {127, -128, 127, -7});
  EXPECT_VALUES(formula_result(first, {wide}, DType::u8), {255, 0, 200, 0});
}

TEST_P(Contract, AnyByteButZeroIsTrueAndOnlyOneIsStored) {
  const Tensor bytes = vector_of(counting(256), DType::u8);
  const Desc flags = bytes.desc().with_type(DType::boolean);
  Values expected(256, 1);
  expected[0] = 0;
  EXPECT_VALUES(result(copy(flags, flags, options()), {&bytes}, bytes.desc()), expected);
  EXPECT_VALUES(result(copy(flags, f32({256}), options()), {&bytes}, f32({256})), expected);
  EXPECT_VALUES(result(binary(Op::bit_xor, flags, flags, flags, options()), {&bytes, &bytes}, bytes.desc()),
                Values(256));
  EXPECT_VALUES(formula_result(first, {{DType::f64, {0.4, -0.0, nan, 1e-310L}}}, DType::boolean),
                {1, 0, 1, 1});
  EXPECT_VALUES(formula_result(first, {{DType::s64, {0x1p32, 0, 256}}}, DType::boolean), {1, 0, 1});
}

TEST_P(Contract, ACastIsNotOptimisedAway) {
  EXPECT_VALUES(formula_result(cast_to(DType::f16), {{DType::f32, {1.0F / 7}}}, DType::f32),
                {0.142822265625});
}

TEST_P(Contract, EveryTypeCopiesToEveryOtherAcrossLayouts) {
  const Dims dims{2, 19, 5};
  for (const core::TypeTraits& from : core::types) {
    const Tensor x(Desc(from.type, dims, "aBc8b"), {0, 1, 2, 3, 4, 0, 6});
    for (const core::TypeTraits& to : core::types) {
      Values expected = x.values();
      for (float& value : expected) value = to.type == DType::boolean ? std::min(value, 1.0F) : value;
      for (const char* tag : {"abc", "aBc8b"}) {
        const Desc z(to.type, dims, tag);
        EXPECT_VALUES(result(copy(x.desc(), z, options()), {&x}, z), expected)
            << from.name << " to " << to.name;
      }
    }
  }
}

TEST_P(Contract, FillTakesTheValuesOwnType) {
  const auto filled = [](DType type, auto value) {
    const Tensor z(Desc(type, {37}));
    run(fill(z.desc(), options()), std::array<void*, 2>{&value, z.data()});
    return z.numbers();
  };
  EXPECT_VALUES(filled(DType::f64, 0.1), Numbers(37, 0.1));
  EXPECT_VALUES(filled(DType::s32, std::int32_t{2147483647}), Numbers(37, 2147483647));
  EXPECT_VALUES(filled(DType::s64, (std::int64_t{1} << 53) + 1), Numbers(37, 0x1p53L + 1));
  EXPECT_VALUES(filled(DType::boolean, true), Numbers(37, 1));
  EXPECT_VALUES(filled(DType::f8_e5m2, 1e9F), Numbers(37, 57344));
}

TEST_P(Contract, OperandsPromoteAndConstantsKeepTheirPrecision) {
  const Column odd{DType::s32, {16777217}};
  const Formula sum = [](const std::vector<Value>& v) { return v[0] + v[1]; };
  EXPECT_VALUES(formula_result(sum, {odd, {DType::s64, {0x1p60L}}}, DType::s64), {0x1p60L + 16777217});
  EXPECT_VALUES(formula_result(sum, {odd, {DType::f32, {0}}}, DType::f64), {16777216});
  EXPECT_VALUES(formula_result(sum, {odd, {DType::f64, {0}}}, DType::f64), {16777217});
  EXPECT_VALUES(formula_result(sum, {odd, {DType::boolean, {1}}}, DType::s32), {16777218});
  EXPECT_VALUES(formula_result(sum, {{DType::boolean, {1}}, {DType::boolean, {1}}}, DType::s32), {2});
  EXPECT_VALUES(formula_result([](const auto& v) { return v[0] + 0.0; }, {odd}, DType::f64), {16777216});
  EXPECT_VALUES(formula_result([](const auto& v) { return v[0] / 2; }, {{DType::s32, {7}}}, DType::f32),
                {3.5});
  EXPECT_VALUES(formula_result([](const auto& v) { return v[0] * 0.1; }, {{DType::f64, {1}}}, DType::f64),
                {0.1});
}

}  // namespace
}  // namespace eltjit::test

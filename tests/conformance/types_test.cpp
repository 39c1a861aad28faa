// Loads and stores. Expected values come from the formats' definitions, not from the scalar backend.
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
    for (const DType from : all_types) {
      const Tensor x = vector_of(counting(count), from);
      for (const DType to : all_types) {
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
  for (const DType type : all_types) {
    const Tensor x = vector_of({1, 100, 127}, type);
    Program program;
    program.output(x.desc(), program.input(x.desc()) + 100000.0F - 100000.0F);
    EXPECT_VALUES(result(compile(program, options()), {&x}, x.desc()), {1, 100, 127});
  }
}

}  // namespace
}  // namespace eltjit::test

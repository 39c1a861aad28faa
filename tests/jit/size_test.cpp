#include "jit/size.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace eltjit::jit {
namespace {

TEST(Size, EqualPolynomialsCompareEqualAndCancel) {
  Unknowns unknowns;
  const Size a = unknowns.slot(0, 100);
  const Size b = unknowns.slot(1, 100);
  EXPECT_EQ((a + 1) * (b + 2), b * a + a * 2 + b + 2);
  EXPECT_EQ(a * b * 16 / 8, b * 2 * a);
  EXPECT_EQ(a / 4 * 4 + a % 4, a);
  EXPECT_TRUE((a * b - b * a + 3).is_constant());
  EXPECT_TRUE((a * 32 + 16).is_multiple_of(16));
  EXPECT_FALSE((a * 8).is_multiple_of(16));
  EXPECT_EQ(text_of(a * 3 - b / 4 + 1), "3*d0 - (d1)/4 + 1");
}

TEST(Size, EvaluatesAsTheNumbersThatItStandsFor) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    Unknowns unknowns;
    const std::array<std::int64_t, 2> slots{static_cast<std::int64_t>(random() % 50),
                                            static_cast<std::int64_t>(random() % 50)};
    Size size = unknowns.slot(0, 1);
    std::int64_t number = slots[0];
    for (int step = 0; step < 5; ++step) {
      const auto slot = static_cast<int>(random() % 2);
      const auto constant = static_cast<std::int64_t>(1 + random() % 7);
      switch (random() % 4) {
        case 0: size *= unknowns.slot(slot, 1), number *= slots[slot]; break;
        case 1: size += unknowns.slot(slot, 1) * constant, number += slots[slot] * constant; break;
        case 2: size = ceil_div(size, constant), number = ceil_div(number, constant); break;
        default: size = size % constant, number %= constant;
      }
      ASSERT_EQ(size.evaluate(slots.data()), number) << text_of(size);
    }
  }
}

}  // namespace
}  // namespace eltjit::jit

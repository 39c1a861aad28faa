// The names of layouts that are not of activations. dnnl_test.cpp checks all of oneDNN's against oneDNN.
#include <eltjit/eltjit.hpp>

#include "refusal.hpp"

#include <vector>

namespace eltjit {
namespace {

Desc tagged(std::size_t rank, std::string_view tag) {
  constexpr std::array<std::int64_t, 6> extents{2, 3, 4, 5, 6, 7};
  return {DType::f32, std::span(extents).first(rank), tag};
}

TEST(Tag, OtherNamesAreTheirPositionalTags) {
  const std::vector<std::tuple<std::size_t, const char*, const char*>> names{
      {4, "oihw", "abcd"},
      {4, "HWIO", "cdba"},
      {4, "OIhw16i16o", "ABcd16b16a"},
      {5, "goihw", "abcde"},
      {2, "io", "ba"},
      {3, "ntc", "bac"},
      {4, "ldgo", "abcd"},
      {5, "ldgoi", "abdec"},
      {4, "ldnc", "abcd"},
      {2, "channels_last", "ab"},
      {3, "channels-last", "acb"},
      {4, "channels_last", "acdb"},
      {4, "Channels Last", "acdb"},
      {5, "channels_last", "acdeb"},
      {5, "channels_last_3d", "acdeb"}};
  for (const auto& [rank, name, positional] : names)
    EXPECT_EQ(tagged(rank, name), tagged(rank, positional)) << name;
}

TEST(Tag, TheirLettersPlaceNothing) {
  const Desc x(DType::f32, {2, 2, 2}, "tnc");
  const std::vector<float> ones(8, 1);
  const std::vector<float> scale{1, 2, 3, 4};
  std::vector<float> z(8);
  binary(Op::mul, x, Desc(DType::f32, {2, 2}, "tn"), x).run(ones.data(), scale.data(), z.data());
  EXPECT_EQ(z, (std::vector<float>{1, 2, 3, 4, 1, 2, 3, 4}));
}

TEST(Tag, FamiliesDoNotMix) {
  EXPECT_TRUE(is_refused([] { tagged(4, "nihw"); }, "is no axis"));
  EXPECT_TRUE(is_refused([] { tagged(4, "oihq"); }, "'q' is no axis; use letters of \"goidhw\""));
  EXPECT_TRUE(is_refused([] { tagged(4, "oihw16c"); }, "a block names 'c'"));
  EXPECT_TRUE(is_refused([] { tagged(4, "channels_last_3d"); }, "rank 4"));
  EXPECT_TRUE(is_refused([] { tagged(1, "channels_last"); }, "no channels"));
}

}  // namespace
}  // namespace eltjit

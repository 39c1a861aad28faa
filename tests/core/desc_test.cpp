// Descriptors and layout tags.
#include "core/desc_access.hpp"
#include "core/names.hpp"
#include "tests/core/helpers.hpp"

#include <limits>
#include <set>

namespace eltjit::test {
namespace {

constexpr std::int64_t huge = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t power(int exponent) { return std::int64_t{1} << exponent; }

TEST(Dims, ComeFromBracesAndRanges) {
  const Dims dims{2, 3};
  EXPECT_EQ(dims, Dims(Numbers{2, 3}));
  EXPECT_EQ(dims, Dims(std::array<std::int64_t, 2>{2, 3}));
  EXPECT_NE(dims, Dims({2, 3, 0}));
  EXPECT_TRUE(Dims(Numbers{}).empty());
  EXPECT_EQ(Dims(Numbers(8, 1)).size(), 8U);
  EXPECT_PAST_LIMIT(Dims(Numbers(9, 1)), "9", "8");
}

TEST(Desc, TagsGiveStridesBlocksAndBytes) {
  struct Row {
    const char* tag;
    Dims dims;
    Numbers strides;
    std::vector<Block> blocks;
    std::size_t elements;
  };
  const std::vector<Row> rows{
      {"x", {7}, {1}, {}, 7},
      {"c", {7}, {1}, {}, 7},
      {"nc", {2, 3}, {3, 1}, {}, 6},
      {"cn", {2, 3}, {1, 2}, {}, 6},
      {"hw", {2, 3}, {3, 1}, {}, 6},
      {"nwc", {2, 3, 4}, {12, 1, 3}, {}, 24},
      {"nchw", {2, 3, 4, 5}, {60, 20, 5, 1}, {}, 120},
      {"nhwc", {2, 3, 4, 5}, {60, 1, 15, 3}, {}, 120},
      {"acdb", {2, 3, 4, 5}, {60, 1, 15, 3}, {}, 120},
      {"chwn", {2, 3, 4, 5}, {1, 40, 10, 2}, {}, 120},
      {"ndhwc", {2, 3, 4, 5, 6}, {360, 1, 90, 18, 3}, {}, 720},
      {"hgfedcba", {2, 2, 2, 2, 2, 2, 2, 2}, {1, 2, 4, 8, 16, 32, 64, 128}, {}, 256},
      {"nChw16c", {2, 17, 4, 5}, {640, 320, 80, 16}, {{1, 16}}, 1280},
      {"aBcd8b", {2, 17, 4, 5}, {480, 160, 40, 8}, {{1, 8}}, 960},
      {"nCw3c", {2, 4, 5}, {30, 15, 3}, {{1, 3}}, 60},
      {"NChw16n16c", {17, 17, 2, 3}, {3072, 1536, 768, 256}, {{0, 16}, {1, 16}}, 6144},
      {"AB4b16a4b", {17, 17}, {512, 256}, {{1, 4}, {0, 16}, {1, 4}}, 1024},
  };
  for (const Row& row : rows) {
    const Desc desc{DType::bf16, row.dims, row.tag};
    EXPECT_EQ(desc.dims(), row.dims) << row.tag;
    EXPECT_EQ(numbers(desc.strides()), row.strides) << row.tag;
    EXPECT_EQ(std::vector(desc.blocks().begin(), desc.blocks().end()), row.blocks) << row.tag;
    EXPECT_EQ(desc.bytes(), 2 * row.elements) << row.tag;
  }
}

TEST(Desc, CaseAndSpacesInATagMeanNothing) {
  const Dims dims{2, 17, 4, 5};
  for (const char* tag : {"nchw16c", "NCHW16C", "NcHw16c", " nChw16c ", "n C h w 16c"}) {
    EXPECT_EQ(Desc(f32, dims, tag), Desc(f32, dims, "nChw16c")) << tag;
  }
  EXPECT_EQ(Desc(f32, dims, "NCHW"), Desc(f32, dims, "nchw"));
  EXPECT_EQ(Desc(f32, dims, "ABCD"), Desc(f32, dims));
  EXPECT_EQ(Desc(f32, {5}, "X"), Desc(f32, {5}));
}

TEST(Desc, MalformedTagsAreQuoted) {
  for (const char* tag :
       {"nchq", "nchh", "nch", "ncdhw", "abce", "aabc", "nchw16", "nchw16d", "nchw0c", "16cnchw", "nc16chw",
        "nchw16cc", "nchw-4c", "nchw1.5c", "abcw", "x", "abcd16e", "any"}) {
    EXPECT_INVALID(Desc(f32, {2, 3, 4, 5}, tag), tag) << tag;
  }
  EXPECT_INVALID(Desc(f32, {2, 3}, ""), "2");
  EXPECT_INVALID(Desc(f32, {2, 3}, std::string_view("n\0c", 3)), "byte 0");
  EXPECT_INVALID(Desc(f32, {2, 3}, "n\xC3\xA7"), "byte 195");
  EXPECT_PAST_LIMIT(Desc(f32, {2}, std::string(1 << 20, 'n')), "64");
  EXPECT_PAST_LIMIT(Desc(f32, {2, 3}, "nc99999999999999999999999c"), "65536");
  EXPECT_PAST_LIMIT(Desc(f32, {2, 3}, "nc4294967312c"), "65536");
  EXPECT_PAST_LIMIT(Desc(f32, {2, 3}, "nc2c2n2c2n2c"), "4");
  EXPECT_PAST_LIMIT(Desc(f32, {2, 3}, "nc65536c65536c65536c65536c"), "2^47");
}

TEST(Desc, BytesReachTheLastElement) {
  EXPECT_EQ(Desc(f32, {}).bytes(), 4U);
  EXPECT_EQ(Desc(f32, {0, 2}).bytes(), 0U);
  EXPECT_EQ(Desc(f32, {2, 0, 3, 3}, "nChw16c").bytes(), 0U);
  EXPECT_EQ(Desc::strided(f32, {2, 3}, {10, 2}).bytes(), 60U);
  EXPECT_EQ(Desc::strided(f32, {2, 3}, {0, 1}).bytes(), 12U);
  EXPECT_EQ(Desc::strided(f32, {2, 0}, {10, 2}).bytes(), 0U);
  EXPECT_EQ(Desc(f32, {2, 3}).with_type(DType::s8).bytes(), 6U);
  EXPECT_EQ(Desc(DType::u8, {power(47)}).bytes(), static_cast<std::size_t>(power(47)));
}

TEST(Desc, BadNumbersAreNamed) {
  EXPECT_INVALID(Desc(f32, {2, -3}), "axis 1", "-3");
  EXPECT_INVALID(Desc(f32, {0, -3}, "nc"), "axis 1", "-3");
  EXPECT_INVALID(Desc::strided(f32, {2, 3}, {1}), "stride");
  EXPECT_INVALID(Desc(static_cast<DType>(99), {2}), "99");
  EXPECT_INVALID(Desc(f32, {2}).with_type(static_cast<DType>(99)), "99");
  for (const int axis : {-2, 8, 255, std::numeric_limits<int>::min()}) {
    EXPECT_INVALID(Desc(f32, {2}).at_axis(axis), "at_axis") << axis;
  }
}

TEST(Desc, SizesDoNotOverflow) {
  EXPECT_PAST_LIMIT(Desc(DType::u8, {power(47) + 1}), "2^47");
  EXPECT_PAST_LIMIT(Desc(DType::u8, {power(47)}).with_type(f32), "2^47");
  EXPECT_PAST_LIMIT(Desc(f32, {power(32), power(32)}), "2^47");
  EXPECT_PAST_LIMIT(Desc(f32, {power(62)}), "2^47");
  EXPECT_PAST_LIMIT(Desc(f32, {1, huge}, "nC16c"), "2^47");
  EXPECT_PAST_LIMIT(Desc::strided(f32, {3}, {huge}), "2^47");
  EXPECT_PAST_LIMIT(Desc::strided(f32, {2, 2}, {power(62), power(62)}), "2^47");
}

TEST(Desc, IdentityIsTypeDimsLayoutAndPlacement) {
  const Desc plain{f32, {16, 16}};
  const std::vector<Desc> distinct{plain,
                                   plain.with_type(DType::f16),
                                   plain.at_axis(0),
                                   plain.at_axis(1),
                                   {f32, {16, 16, 1}},
                                   {f32, {16, 16}, "ba"},
                                   {f32, {16, 16}, "nc"},
                                   {f32, {16, 16}, "hw"},
                                   {f32, {16, 16}, "aB8b"},
                                   {f32, {16, 16}, "aB4b"}};
  std::set<std::uint64_t> hashes;
  for (const Desc& desc : distinct) {
    EXPECT_EQ(std::count(distinct.begin(), distinct.end(), desc), 1);
    hashes.insert(detail::DescAccess::hash(desc));
  }
  EXPECT_EQ(hashes.size(), distinct.size());
  EXPECT_EQ(plain, Desc::strided(f32, {16, 16}, {16, 1}));
  EXPECT_EQ(plain, plain.with_type(DType::s8).with_type(f32));
  EXPECT_EQ(plain.at_axis(1), plain.at_axis(0).at_axis(1));
}

TEST(Names, IgnoreCaseAndSpaces) {
  EXPECT_EQ(core::type_named(" BF16 "), DType::bf16);
  EXPECT_EQ(core::backend_named("oneDNN"), Backend::onednn);
  EXPECT_EQ(core::type_named("Float32"), f32);
  EXPECT_EQ(core::type_named("half"), DType::f16);
  EXPECT_EQ(core::type_named("double"), DType::f64);
  EXPECT_EQ(core::type_named("f128"), std::nullopt);
  EXPECT_EQ(core::type_named(""), std::nullopt);
  EXPECT_EQ(core::backend_named(""), std::nullopt);
}

}  // namespace
}  // namespace eltjit::test

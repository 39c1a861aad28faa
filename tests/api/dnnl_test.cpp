#include <eltjit/dnnl.hpp>
#include <eltjit/eltjit.hpp>

#include "refusal.hpp"

#include <numeric>
#include <vector>

namespace eltjit {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Type = memory::data_type;

const std::vector<std::pair<Tag, const char*>> layouts{
    {Tag::nchw, "abcd"},       {Tag::nhwc, "acdb"},
    {Tag::chwn, "bcda"},       {Tag::nChw8c, "aBcd8b"},
    {Tag::nChw16c, "aBcd16b"}, {Tag::NChw16n16c, "ABcd16a16b"},
    {Tag::Ohwi8o, "Acdb8a"},   {Tag::OIhw4i16o4i, "ABcd4b16a4b"}};
// With padding, with unit axes whose strides tie, and empty.
const std::vector<memory::dims> shapes{
    {2, 24, 3, 5}, {1, 16, 1, 1}, {17, 3, 1, 4}, {1, 40, 2, 1}, {0, 16, 2, 2}};

TEST(Dnnl, LayoutsConvertBothWays) {
  for (const auto& [tag, name] : layouts) {
    for (const memory::dims& dims : shapes) {
      SCOPED_TRACE(name + testing::PrintToString(dims));
      const memory::desc theirs(dims, Type::f32, tag);
      const Desc ours(DType::f32, dims, name);
      EXPECT_EQ(from_dnnl(theirs).bytes(), theirs.get_size());
      EXPECT_EQ(to_dnnl(ours).get_size(), ours.bytes());
      if (ours.bytes() == 0) continue;
      EXPECT_TRUE(to_dnnl(ours) == theirs);
      EXPECT_TRUE(to_dnnl(from_dnnl(theirs)) == theirs);
    }
  }
}

TEST(Dnnl, EveryTagInItsHeaderMeansTheSameHere) {
  struct Name {
    std::string_view text;
    dnnl_format_tag_t tag;
  };
  static constexpr Name names[] = {
#include "dnnl_tag_list.inc"
  };
  // Unequal, and each longer than any block, so that no two strides tie.
  const memory::dims extents{131, 130, 133, 134, 135, 2, 3, 4, 1, 1, 1, 1};
  int checked = 0;
  for (const auto& [text, tag] : names) {
    const std::size_t rank = std::min(text.find_first_of("0123456789"), text.size());
    const memory::dims dims(extents.begin(), extents.begin() + static_cast<int>(rank));
    const memory::desc theirs(dims, Type::u8, static_cast<Tag>(tag), true);
    if (!theirs || rank > max_rank) continue;
    EXPECT_TRUE(detail::DnnlLayout(theirs).matches(Desc(DType::u8, dims, text))) << text;
    ++checked;
  }
  EXPECT_GT(checked, std::ssize(names) - 20);
}

TEST(Dnnl, ACopyWritesWhatOneDnnsReorderWrites) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const memory::desc plain(shapes[0], Type::f32, Tag::nchw);
  std::vector<float> source(plain.get_size() / sizeof(float));
  std::iota(source.begin(), source.end(), 1.0F);
  memory from(plain, engine, source.data());

  for (const auto& [tag, name] : layouts) {
    const memory::desc target(shapes[0], Type::f32, tag);
    std::vector<float> theirs(target.get_size() / sizeof(float));
    std::vector<float> ours(theirs.size(), -1);
    memory to(target, engine, theirs.data());
    dnnl::reorder(from, to).execute(stream, from, to);
    stream.wait();
    copy(from_dnnl(plain), from_dnnl(target)).run(source.data(), ours.data());
    EXPECT_EQ(ours, theirs) << name;
  }
}

TEST(Dnnl, TypesConvertBothWays) {
  const std::vector<std::pair<Type, DType>> types {
    {Type::f32, DType::f32}, {Type::bf16, DType::bf16}, {Type::f16, DType::f16}, {Type::s8, DType::s8},
        {Type::u8, DType::u8}, {Type::s32, DType::s32},
#if DNNL_VERSION_MAJOR >= 3
        {Type::f64, DType::f64}, {Type::s64, DType::s64}, {Type::f8_e4m3, DType::f8_e4m3},
        {Type::f8_e5m2, DType::f8_e5m2},
#endif
  };
  for (const auto& [theirs, ours] : types) {
    EXPECT_EQ(from_dnnl({{5}, theirs, Tag::a}).type(), ours);
    EXPECT_TRUE(to_dnnl({ours, {5}}) == memory::desc({5}, theirs, Tag::a));
  }
}

TEST(Dnnl, ViewsAndScalarsConvert) {
  const memory::desc view({4, 3}, Type::f32, memory::dims{10, 2});
  EXPECT_EQ(from_dnnl(view), Desc::strided(DType::f32, {4, 3}, {10, 2}));
  EXPECT_TRUE(to_dnnl(from_dnnl(view)) == view);
  EXPECT_TRUE(to_dnnl({DType::f32, {}}) == memory::desc({1}, Type::f32, Tag::a));
}

TEST(Dnnl, AScaleMustBePlacedBesideABlockedTensor) {
  const Desc x = from_dnnl({{2, 16, 2, 16}, Type::f32, Tag::nChw16c});
  const Desc scale = from_dnnl({{2, 16}, Type::f32, Tag::nc});
  EXPECT_TRUE(is_refused([&] { binary(Op::mul, x, scale, x); }, "at_axis"));

  std::vector<float> data(x.bytes() / sizeof(float), 1);
  std::vector<float> factors(32);
  std::iota(factors.begin(), factors.end(), 0.0F);
  binary(Op::mul, x, scale.at_axis(0), x).run(data.data(), factors.data(), data.data());
  for (std::size_t i = 0; i < data.size(); ++i) ASSERT_EQ(data[i], factors[i / 512 * 16 + i % 16]) << i;
}

TEST(Dnnl, RefusesWhatADescCannotHold) {
  const memory::desc blocked({4, 32, 4, 4}, Type::f32, Tag::nChw16c);
  const std::vector<std::pair<memory::desc, const char*>> cases {
    {memory::desc(), "undefined"}, {{{2, 3}, Type::f32, Tag::any}, "any"},
#if DNNL_VERSION_MAJOR >= 3
        {{{2, 4}, Type::s4, Tag::ab}, "type"},
#endif
        {{{DNNL_RUNTIME_DIM_VAL, 3}, Type::f32, Tag::ab}, "run time"},
        {{memory::dims(9, 2), Type::f32, Tag::abcdefghi}, "rank"},
        {blocked.submemory_desc({2, 32, 4, 4}, {2, 0, 0, 0}), "offset"}, {
      blocked.submemory_desc({4, 16, 4, 4}, {0, 0, 0, 0}), "gaps"
    }
  };
  for (const auto& item : cases) EXPECT_TRUE(is_refused([&] { from_dnnl(item.first); }, item.second));
}

TEST(Dnnl, RefusesWhatOneDnnCannotHold) {
  EXPECT_TRUE(is_refused([] { to_dnnl({DType::f32, {2, 8, 3, 64}, "abcD32d"}); }, "no format tag"));
  EXPECT_TRUE(is_refused([] { to_dnnl(Desc::strided(DType::f32, {4, 4}, {1, 2})); }, "strides"));
  EXPECT_TRUE(is_refused([] { to_dnnl(Desc::strided(DType::f32, {4, 4}, {4, -1})); }, "negative"));
  EXPECT_TRUE(is_refused([] { to_dnnl({DType::f32, {dynamic(0), 4}}); }, "are bound"));
  EXPECT_TRUE(is_refused([] { to_dnnl(Desc(DType::f32, {4, 4}).slice(0, 1, 2)); }, "slice"));
  EXPECT_TRUE(is_refused([] { to_dnnl(Desc(DType::f32, {1, 24}, "aB16b").slice(1, 4, 20)); }, "slice"));
#if DNNL_VERSION_MAJOR < 3
  EXPECT_TRUE(is_refused([] { to_dnnl({DType::f64, {4}}); }, "no such type"));
#endif
}

}  // namespace
}  // namespace eltjit

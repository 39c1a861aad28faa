// oneDNN's layout tags, such as nChw16c, OIhw16i16o and aBcd16b.
#pragma once

#include <eltjit/desc.hpp>

#include <array>
#include <cstdint>
#include <string_view>

namespace eltjit::core {

// The letters that place a tensor, in logical order. Other names only stand for a positional tag.
inline constexpr std::string_view axis_letters = "ncdhw";
inline constexpr int max_blocks = 4;
inline constexpr int max_block_size = 1 << 16;

struct LayoutTag {
  std::array<int, max_rank> order{0, 1, 2, 3, 4, 5, 6, 7};  // The axes, outermost first.
  std::array<Block, max_blocks> blocks{};
  int block_count = 0;
  std::uint8_t letters = 0;  // A bit for each of `axis_letters` in a named tag.
};

// Throws Error for a tag that is malformed or of another rank.
LayoutTag parse_tag(std::string_view text, std::size_t rank);

}  // namespace eltjit::core

#include "core/layout_tag.hpp"

#include "core/errors.hpp"
#include "core/names.hpp"
#include "core/out_of_memory.hpp"

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

namespace eltjit::core {
namespace {

constexpr std::size_t max_tag_length = 64;
constexpr std::string_view positions = "abcdefgh";
// The letters of oneDNN's names, each in logical order: activations, weights, sequences, and the states and
// weights of recurrent layers. A tag is of the first that has all its letters.
constexpr std::array<std::string_view, 5> alphabets{axis_letters, "goidhw", "tnc", "ldnc", "ldigo"};

// Names whose letters do not spell the layout. oneDNN lays out the last two as gOI, despite their names.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> irregular_names{
    {{"x", "a"},
     {"channels_last_3d", "acdeb"},
     {"giohw2i8o16i2o", "abcde2c8b16c2b"},
     {"giodhw2i8o16i2o", "abcdef2c8b16c2b"}}};

class TagParser {
 public:
  explicit TagParser(std::string_view text) : text_(text), tag_(normalised(text)) {}

  LayoutTag parse(std::size_t rank) {
    spell_out(rank);
    // The other messages quote the tag, so they must not be given a NUL or a part of a UTF-8 sequence.
    for (const unsigned char byte : tag_) {
      if (byte < ' ' || byte > '~')
        reject("a layout tag holds the byte ", int{byte}, ", which is no letter or digit");
    }
    const std::string_view outer = std::string_view(tag_).substr(0, tag_.find_first_of("0123456789"));
    name_axes(outer);
    if (outer.size() != rank) refuse("it has ", outer.size(), " axes, but the dims have rank ", rank);
    for (std::size_t place = 0; place < rank; ++place) layout_.order[place] = axis_of(outer[place]);
    for (std::size_t place = rank; place < tag_.size();) place = parse_block(place);
    return layout_;
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    reject("layout tag \"", text_, "\": ", parts...);
  }

  void spell_out(std::size_t rank) {
    for (const auto& [name, positional] : irregular_names) {
      if (tag_ == name) tag_ = positional;
    }
    if (tag_ != "channels_last" && tag_ != "channels-last" && tag_ != "channelslast") return;
    if (rank < 2) refuse("dims of rank ", rank, " have no channels");
    tag_ = positions.substr(0, rank);
    std::rotate(tag_.begin() + 1, tag_.begin() + 2, tag_.end());
  }

  // Where none has all the letters, the one that has most, so that the message blames the odd one.
  static std::string_view alphabet_of(std::string_view outer) {
    return *std::ranges::max_element(alphabets, {}, [&](std::string_view alphabet) {
      return std::ranges::count_if(outer,
                                   [&](char it) { return alphabet.find(it) != std::string_view::npos; });
    });
  }

  void name_axes(std::string_view outer) {
    const bool positional = outer.find('a') != std::string_view::npos;
    const std::string_view alphabet = positional ? positions.substr(0, outer.size()) : alphabet_of(outer);
    for (const char letter : outer) {
      if (alphabet.find(letter) == std::string_view::npos) {
        refuse("'", letter, "' is no axis; use letters of \"", alphabet,
               positional ? "\"" : "\", or a positional tag such as \"acdb\"");
      }
      if (std::count(outer.begin(), outer.end(), letter) > 1) refuse("axis '", letter, "' appears twice");
    }
    for (std::size_t index = 0; index < alphabet.size(); ++index) {
      if (outer.find(alphabet[index]) == std::string_view::npos) continue;
      axes_ += alphabet[index];
      if (alphabet == axis_letters) layout_.letters |= 1U << index;
    }
  }

  int axis_of(char letter) const {
    const std::size_t axis = axes_.find(letter);
    if (axis == std::string::npos) refuse("a block names '", letter, "', which is not one of its axes");
    return static_cast<int>(axis);
  }

  // Returns the place after the block.
  std::size_t parse_block(std::size_t place) {
    const char* const end = tag_.data() + tag_.size();
    unsigned size = 0;
    const auto [letter, status] = std::from_chars(tag_.data() + place, end, size);
    if (status == std::errc::invalid_argument) refuse("a block size is missing before '", tag_[place], "'");
    if (status != std::errc{} || size > max_block_size) {
      fail(Error::Code::limit_exceeded, "layout tag \"", text_, "\": a block holds at most ", max_block_size);
    }
    if (size == 0) refuse("a block size is 0");
    if (letter == end) refuse("the block size ", size, " is not followed by an axis");
    const int axis = axis_of(*letter);
    if (size > 1) {
      if (layout_.block_count == max_blocks) {
        fail(Error::Code::limit_exceeded, "layout tag \"", text_, "\": more than ", max_blocks, " blocks");
      }
      layout_.blocks[layout_.block_count++] = {axis, static_cast<std::int32_t>(size)};
    }
    return letter + 1 - tag_.data();
  }

  std::string_view text_;
  std::string tag_;
  std::string axes_;  // The tag's letters in logical order.
  LayoutTag layout_;
};

}  // namespace

LayoutTag parse_tag(std::string_view text, std::size_t rank) {
  if (text.size() > max_tag_length) {
    fail(Error::Code::limit_exceeded, "a layout tag of ", text.size(), " characters; the limit is ",
         max_tag_length);
  }
  return reporting_bad_alloc([&] { return TagParser(text).parse(rank); });
}

}  // namespace eltjit::core

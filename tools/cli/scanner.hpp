// Reads a command-line argument piece by piece, and points at the place of a mistake.
#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace eltjit::cli {

// Throws an Error whose message ends with the text around `place`, and a caret under it.
[[noreturn]] void mistake_at(std::string_view text, std::size_t place, const std::string& message);

// White space between pieces is skipped.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) { advance(0); }

  std::size_t place() const { return place_; }
  std::string_view rest() const { return text_.substr(place_); }
  bool at_end() const { return place_ == text_.size(); }
  bool at_digit() const;
  bool at_bracket() const;
  // Whether only white space lies between a line break and here.
  bool starts_line() const;
  void advance(std::size_t count);

  bool accept(std::string_view symbol);
  void expect(std::string_view symbol);
  // A letter or underscore, then digits too. Empty if there is none here.
  std::string_view name();
  // All that could belong to a number, such as 1.5e-3f or 0xFF.
  std::string_view number();
  // All up to one of `stops`, or the end.
  std::string_view until(std::string_view stops);

  template <class Integer>
  Integer integer(const std::string& expected) {
    Integer value = 0;
    const auto [end, status] = std::from_chars(rest().begin(), rest().end(), value);
    if (status == std::errc::result_out_of_range) fail("this number is too large");
    if (status != std::errc{}) fail("expected " + expected);
    advance(end - rest().begin());
    return value;
  }

  // What `item` reads, as 2x3 or 2,3, or in brackets of any kind, which may be empty or end with a comma.
  std::vector<std::int64_t> list(const std::function<std::int64_t()>& item);

  [[noreturn]] void fail(const std::string& message) const { mistake_at(text_, place_, message); }
  [[noreturn]] void fail_at(std::size_t place, const std::string& message) const {
    mistake_at(text_, place, message);
  }

 private:
  std::string_view take(std::size_t count);

  std::string_view text_;
  std::size_t place_ = 0;
};

}  // namespace eltjit::cli

// Reads a command-line argument piece by piece, and points at the place of a mistake.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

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
  void advance(std::size_t count);

  bool accept(std::string_view symbol);
  void expect(std::string_view symbol);
  // A letter or underscore, then digits too. Empty if there is none here.
  std::string_view name();
  // All up to one of `stops`, or the end.
  std::string_view until(std::string_view stops);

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

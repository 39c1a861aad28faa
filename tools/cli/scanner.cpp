#include "tools/cli/scanner.hpp"

#include "core/errors.hpp"

#include <algorithm>

namespace eltjit::cli {
namespace {

constexpr std::string_view white_space = " \t\r\n";
constexpr std::string_view opening = "([{";
constexpr std::string_view closing = ")]}";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_in_name(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' ||
         is_digit(letter);
}

}  // namespace

void mistake_at(std::string_view text, std::size_t place, const std::string& message) {
  constexpr std::size_t context = 50;
  const std::size_t first = place - std::min(place, context);
  std::string shown(text.substr(first, 2 * context));
  // One column a byte keeps the caret in its place.
  for (char& letter : shown) {
    if (letter < ' ' || letter > '~') letter = letter >= '\t' && letter <= '\r' ? ' ' : '?';
  }
  core::reject(message, " (column ", place + 1, ")\n  ", shown, "\n  ", std::string(place - first, ' '), '^');
}

bool Scanner::at_digit() const { return !at_end() && is_digit(text_[place_]); }

bool Scanner::at_bracket() const {
  return !at_end() && opening.find(text_[place_]) != std::string_view::npos;
}

bool Scanner::starts_line() const {
  const std::string_view before = text_.substr(0, place_);
  return before.find('\n', before.find_last_not_of(white_space) + 1) != std::string_view::npos;
}

void Scanner::advance(std::size_t count) {
  place_ = std::min(text_.find_first_not_of(white_space, place_ + count), text_.size());
}

bool Scanner::accept(std::string_view symbol) {
  if (!rest().starts_with(symbol)) return false;
  advance(symbol.size());
  return true;
}

void Scanner::expect(std::string_view symbol) {
  if (!accept(symbol)) fail("expected '" + std::string(symbol) + "'");
}

std::string_view Scanner::name() {
  const std::string_view text = rest();
  return take(at_digit() ? 0 : std::find_if_not(text.begin(), text.end(), is_in_name) - text.begin());
}

std::string_view Scanner::number() {
  const std::string_view text = rest();
  const bool is_hex = text.starts_with("0x") || text.starts_with("0X");
  std::size_t length = 0;
  for (bool may_be_sign = false; length < text.size(); ++length) {
    const char letter = text[length];
    const bool is_sign = may_be_sign && (letter == '-' || letter == '+');
    if (!is_in_name(letter) && letter != '.' && !is_sign) break;
    may_be_sign = !is_hex && (letter == 'e' || letter == 'E');
  }
  return take(length);
}

std::vector<std::int64_t> Scanner::list(const std::function<std::int64_t()>& item) {
  const std::string_view end = at_bracket() ? closing.substr(opening.find(take(1)), 1) : "";
  std::vector<std::int64_t> items;
  do {
    if (!end.empty() && rest().starts_with(end)) break;
    items.push_back(item());
  } while (accept("x") || accept("X") || accept(","));
  expect(end);
  return items;
}

std::string_view Scanner::until(std::string_view stops) { return take(rest().find_first_of(stops)); }

std::string_view Scanner::take(std::size_t count) {
  const std::string_view piece = rest().substr(0, count);
  advance(piece.size());
  return piece;
}

}  // namespace eltjit::cli

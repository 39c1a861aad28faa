#include "tools/cli/scanner.hpp"

#include "core/errors.hpp"

#include <algorithm>

namespace eltjit::cli {
namespace {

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

void Scanner::advance(std::size_t count) {
  place_ = std::min(text_.find_first_not_of(" \t\r\n", place_ + count), text_.size());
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

std::string_view Scanner::until(std::string_view stops) { return take(rest().find_first_of(stops)); }

std::string_view Scanner::take(std::size_t count) {
  const std::string_view piece = rest().substr(0, count);
  advance(piece.size());
  return piece;
}

}  // namespace eltjit::cli

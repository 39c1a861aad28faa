#include "dispatch/settings.hpp"

#include "core/errors.hpp"
#include "core/names.hpp"

#include <charconv>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace eltjit::dispatch {
namespace {

std::optional<std::size_t> parse_size(std::string_view text) {
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return size;
}

std::optional<bool> parse_switch(std::string_view text) {
  if (text != "0" && text != "1") return std::nullopt;
  return text == "1";
}

std::string without_separators(std::string_view name) {
  std::string joined = core::normalised(name);
  std::erase_if(joined, [](char letter) { return letter == '-' || letter == '_'; });
  return joined;
}

std::optional<jit::Tuning> tuning_named(std::string_view name) {
  for (const jit::Tuning& row : jit::tunings()) {
    if (without_separators(row.name) == without_separators(name)) return row;
  }
  return std::nullopt;
}

std::string tuning_names() {
  std::string names;
  for (const jit::Tuning& row : jit::tunings())
    names.append(names.empty() ? "one of " : ", ").append(row.name);
  return names;
}

template <class T, class Parse>
void read(const char* name, T& setting, Parse parse, std::string_view expected) {
  const char* text = secure_getenv(name);
  if (text == nullptr || *text == '\0') return;
  const auto value = parse(text);
  if (!value) core::reject(name, " is '", text, "', but must be ", expected);
  setting = *value;
}

Settings read_environment() {
  Settings found;
  read("ELTJIT_MAX_BACKEND", found.max_backend, core::backend_named, "avx512, avx2, onednn or scalar");
  read("ELTJIT_CACHE_BYTES", found.cache_bytes, parse_size, "a whole number of bytes");
  read("ELTJIT_TUNING", found.tuning, tuning_named, tuning_names());
  read("ELTJIT_VERBOSE", found.verbose, parse_switch, "0 or 1");
  read("ELTJIT_VERIFY", found.verify, parse_switch, "0 or 1");
  read("ELTJIT_PERF_MAP", found.perf_map, parse_switch, "0 or 1");
  return found;
}

}  // namespace

const Settings& settings() {
  static const Settings once = read_environment();
  return once;
}

}  // namespace eltjit::dispatch

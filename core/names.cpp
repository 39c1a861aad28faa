#include "core/names.hpp"

#include "core/errors.hpp"
#include "core/slots.hpp"
#include "core/types.hpp"

#include <algorithm>
#include <array>

namespace eltjit::core {
namespace {

using Names = std::span<const std::string_view>;

constexpr std::array<std::string_view, 4> backend_names{"avx512", "avx2", "onednn", "scalar"};

std::string_view name_at(Names names, std::size_t index, std::string_view what) {
  if (index >= names.size()) reject(index, " is no ", what);
  return names[index];
}

template <class Enum>
std::optional<Enum> find(Names names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), normalised(name));
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name_of(DType type) {
  if (static_cast<std::size_t>(type) >= types.size()) reject(static_cast<int>(type), " is no type");
  return traits_of(type).name;
}

std::string_view name_of(Backend backend) {
  return name_at(backend_names, static_cast<std::size_t>(backend), "backend");
}

std::optional<DType> type_named(std::string_view name) {
  const std::string wanted = normalised(name);
  if (wanted.empty()) return std::nullopt;
  for (const TypeTraits& known : types) {
    if (known.name == wanted || std::ranges::count(known.aliases, wanted) > 0) return known.type;
  }
  return std::nullopt;
}

std::optional<Backend> backend_named(std::string_view name) {
  std::string joined(name);
  std::erase_if(joined, [](char letter) { return letter == '-' || letter == '_'; });  // As in AVX-512.
  return find<Backend>(backend_names, joined);
}

std::string normalised(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n') continue;
    result += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return result;
}

std::string text_of(std::int64_t extent) {
  if (DerivedExtent::is(extent)) {
    const auto [slot, added, divisor] = DerivedExtent::of(extent);
    std::string text = "(";
    text.append(text_of(dynamic(slot))).append(added < 0 ? "" : "+").append(std::to_string(added)) += ')';
    return divisor == 1 ? text : text.append("/").append(std::to_string(divisor));
  }
  return is_dynamic(extent) ? "dynamic(" + std::to_string(slot_of(extent)) + ")" : std::to_string(extent);
}

std::string text_of(std::span<const std::int64_t> dims) {
  std::string text;
  for (const std::int64_t extent : dims) text.append(text.empty() ? "" : "x").append(text_of(extent));
  return text.empty() ? "scalar" : text;
}

}  // namespace eltjit::core

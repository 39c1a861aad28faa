#include "tools/cli/tensor_spec.hpp"

#include "core/names.hpp"
#include "tools/cli/scanner.hpp"

#include <charconv>
#include <vector>

namespace eltjit::cli {
namespace {

template <class Integer>
Integer integer(Scanner& scanner, const std::string& expected) {
  const std::string_view text = scanner.rest();
  Integer value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status == std::errc::result_out_of_range) scanner.fail("this number is too large");
  if (status != std::errc{}) scanner.fail("expected " + expected);
  scanner.advance(end - text.data());
  return value;
}

std::vector<std::int64_t> integers(Scanner& scanner, const std::string& expected) {
  std::vector<std::int64_t> values;
  do {
    values.push_back(integer<std::int64_t>(scanner, expected));
  } while (scanner.accept("x") || scanner.accept("X") || scanner.accept(","));
  return values;
}

std::vector<std::int64_t> dims(Scanner& scanner) {
  Scanner ahead = scanner;
  if (core::normalised(ahead.name()) != "scalar") return integers(scanner, "dims, such as 2x3x4 or scalar");
  scanner = ahead;
  return {};
}

}  // namespace

NamedTensor parse_tensor(std::string_view text) {
  Scanner scanner(text);
  const std::string name(scanner.name());
  if (name.empty() || !scanner.accept("=")) scanner.fail("expected a tensor, such as x=f32:2x24x5x5:nChw16c");

  std::size_t place = scanner.place();
  // The library's refusals point at the field that was read last.
  const auto checked = [&](auto make) {
    try {
      return make();
    } catch (const Error& error) {
      scanner.fail_at(place, error.what());
    }
  };
  const std::optional<DType> type = core::type_named(scanner.until(":"));
  if (!type) scanner.fail_at(place, "expected a type (f32, bf16, f16, s8 or u8), then ':'");
  scanner.expect(":");

  place = scanner.place();
  const std::vector<std::int64_t> extents = dims(scanner);
  Desc desc = checked([&] { return Desc(*type, extents); });

  if (scanner.accept(":")) {
    place = scanner.place();
    if (scanner.at_digit() || scanner.rest().starts_with('-')) {
      const std::vector<std::int64_t> strides = integers(scanner, "a stride");
      desc = checked([&] { return Desc::strided(*type, extents, strides); });
    } else {
      desc = checked([&] { return Desc(*type, extents, scanner.until("@")); });
    }
  }
  if (scanner.accept("@")) {
    place = scanner.place();
    const int axis = integer<int>(scanner, "an axis");
    desc = checked([&] { return desc.at_axis(axis); });
  }
  if (!scanner.at_end()) scanner.fail("expected ':' and a layout, '@' and an axis, or the end");
  return {name, desc};
}

}  // namespace eltjit::cli

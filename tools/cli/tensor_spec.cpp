#include "tools/cli/tensor_spec.hpp"

#include "core/names.hpp"
#include "core/slots.hpp"
#include "core/types.hpp"

namespace eltjit::cli {
namespace {

// What the library refuses is a mistake at `place`.
template <class Make>
auto checked(const Scanner& scanner, std::size_t place, Make make) {
  try {
    return make();
  } catch (const Error& error) {
    scanner.fail_at(place, error.what());
  }
}

// A number, or one that comes at run time: d3 or dynamic(3).
std::int64_t size(Scanner& scanner, const std::string& expected) {
  const std::size_t place = scanner.place();
  const bool is_spelt_out = scanner.accept("dynamic");
  if (is_spelt_out) scanner.expect("(");
  if (!is_spelt_out && !scanner.accept("d") && !scanner.accept("D")) {
    const auto number = scanner.integer<std::int64_t>(expected);
    if (core::is_dynamic(number)) scanner.fail_at(place, "this number is too large");
    return number;
  }
  const int slot = scanner.integer<int>("the number of a run-time extent, as in d0");
  if (is_spelt_out) scanner.expect(")");
  return checked(scanner, place, [&] { return dynamic(slot); });
}

std::vector<std::int64_t> sizes(Scanner& scanner, const std::string& expected) {
  return scanner.list([&] { return size(scanner, expected); });
}

std::vector<std::int64_t> dims(Scanner& scanner) {
  Scanner ahead = scanner;
  if (core::normalised(ahead.name()) != "scalar")
    return sizes(scanner, "dims, such as 2x3x4, [2, 3] or scalar");
  scanner = ahead;
  return {};
}

// Either may start with a d, but a tag ends with a letter.
bool are_strides(const Scanner& scanner) {
  if (scanner.at_digit() || scanner.at_bracket() || scanner.rest().starts_with('-')) return true;
  const std::string field = core::normalised(Scanner(scanner).until("@."));
  return field.starts_with('d') && field.find_last_of("0123456789)") == field.size() - 1;
}

Desc laid_out(Scanner& scanner, const Desc& dense) {
  const std::size_t place = scanner.place();
  if (!are_strides(scanner)) {
    return checked(scanner, place, [&] { return Desc(dense.type(), dense.dims(), scanner.until("@.")); });
  }
  const std::vector<std::int64_t> strides = sizes(scanner, "a stride");
  return checked(scanner, place, [&] { return Desc::strided(dense.type(), dense.dims(), strides); });
}

Desc placed(Scanner& scanner, const Desc& desc) {
  const std::size_t place = scanner.place();
  const int axis = scanner.integer<int>("an axis");
  return checked(scanner, place, [&] { return desc.at_axis(axis); });
}

Desc view(Scanner& scanner, const Desc& desc) {
  const std::size_t place = scanner.place();
  const std::string name = core::normalised(scanner.name());
  if (name != "slice" && name != "split") {
    scanner.fail_at(place, "expected slice(axis, start, count) or split(axis, outer)");
  }
  const auto next = [&](const std::string& expected) {
    if (!scanner.accept(",")) scanner.fail("expected ',' and " + expected);
    return size(scanner, expected);
  };
  scanner.expect("(");
  const int axis = scanner.integer<int>("an axis");
  const bool is_slice = name == "slice";
  const std::int64_t first = next(is_slice ? "a start" : "the outer extent");
  const std::int64_t count = is_slice ? next("a count") : 0;
  scanner.expect(")");
  return checked(scanner, place,
                 [&] { return is_slice ? desc.slice(axis, first, count) : desc.split(axis, first); });
}

}  // namespace

DType read_type(Scanner& scanner, std::string_view stop) {
  const std::size_t place = scanner.place();
  if (const std::optional<DType> type = core::type_named(scanner.until(stop))) return *type;
  std::string names;
  for (const core::TypeTraits& row : core::types) names.append(names.empty() ? "" : " ").append(row.name);
  scanner.fail_at(place, "expected a type (" + names + "), then '" + std::string(stop) + "'");
}

NamedTensor parse_tensor(std::string_view text) {
  Scanner scanner(text);
  const std::string name(scanner.name());
  if (name.empty() || !scanner.accept("=")) scanner.fail("expected a tensor, such as x=f32:2x24x5x5:nChw16c");
  const DType type = read_type(scanner, ":");
  scanner.expect(":");

  const std::size_t place = scanner.place();
  const std::vector<std::int64_t> extents = dims(scanner);
  Desc desc = checked(scanner, place, [&] { return Desc(type, extents); });
  if (scanner.accept(":")) desc = laid_out(scanner, desc);
  while (scanner.accept(".")) desc = view(scanner, desc);
  if (scanner.accept("@")) desc = placed(scanner, desc);
  while (scanner.accept(".")) desc = view(scanner, desc);
  if (!scanner.at_end())
    scanner.fail("expected ':' and a layout, '@' and an axis, '.' and a view, or the end");
  return {name, desc};
}

std::vector<std::int64_t> parse_extents(std::string_view text) {
  Scanner scanner(text);
  std::vector<std::int64_t> values =
      scanner.list([&] { return scanner.integer<std::int64_t>("the values of --extents, such as 8,512"); });
  if (!scanner.at_end()) scanner.fail("expected ',' or the end of --extents");
  return values;
}

}  // namespace eltjit::cli

#include "tools/cli/tensor_spec.hpp"

#include "core/names.hpp"
#include "core/slots.hpp"
#include "core/types.hpp"
#include "tools/cli/expression.hpp"

#include <algorithm>

#include <array>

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

struct View {
  std::string_view name;
  std::string_view arguments;  // After the axis.
  std::size_t least, most;
  Desc (*make)(const Desc&, int axis, const std::int64_t* numbers);
};

constexpr auto views = std::to_array<View>({
    {"slice", "start, count", 2, 2,
     [](const Desc& it, int axis, auto* n) { return it.slice(axis, n[0], n[1]); }},
    {"split", "outer", 1, 1, [](const Desc& it, int axis, auto* n) { return it.split(axis, n[0]); }},
    {"pad", "before, after", 2, 2,
     [](const Desc& it, int axis, auto* n) { return it.pad(axis, n[0], n[1]); }},
    {"window", "size, stride = 1, dilation = 1", 1, 3,
     [](const Desc& it, int axis, auto* n) { return it.window(axis, n[0], n[1], n[2]); }},
});

std::string usage_of(const View& row) {
  return std::string(row.name) + "(axis, " + std::string(row.arguments) + ")";
}

Desc view(Scanner& scanner, const Desc& desc) {
  const std::size_t place = scanner.place();
  const auto* const row = std::ranges::find(views, core::normalised(scanner.name()), &View::name);
  if (row == views.end()) {
    std::string all;
    for (const View& other : views) all.append(all.empty() ? "" : " or ") += usage_of(other);
    scanner.fail_at(place, "expected " + all);
  }
  scanner.expect("(");
  const int axis = scanner.integer<int>("an axis");
  std::array<std::int64_t, 3> numbers{1, 1, 1};
  std::size_t count = 0;
  while (count < row->most && scanner.accept(","))
    numbers[count++] = size(scanner, "a number of " + usage_of(*row));
  if (count < row->least) scanner.fail("expected ',' and the rest of " + usage_of(*row));
  scanner.expect(")");
  return checked(scanner, place, [&] { return row->make(desc, axis, numbers.data()); });
}

Value in_parentheses(Scanner& scanner) {
  scanner.expect("(");
  const Value constant = read_constant(scanner);
  scanner.expect(")");
  return constant;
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
  Value outside = 0;
  const auto read_views = [&] {
    while (scanner.accept(".")) {
      if (scanner.accept("outside")) {
        outside = in_parentheses(scanner);
      } else {
        desc = view(scanner, desc);
      }
    }
  };
  read_views();
  if (scanner.accept("@")) desc = placed(scanner, desc);
  read_views();
  if (!scanner.at_end())
    scanner.fail("expected ':' and a layout, '@' and an axis, '.' and a view, or the end");
  return {name, desc, outside};
}

std::vector<std::int64_t> parse_extents(std::string_view text) {
  Scanner scanner(text);
  std::vector<std::int64_t> values =
      scanner.list([&] { return scanner.integer<std::int64_t>("the values of --extents, such as 8,512"); });
  if (!scanner.at_end()) scanner.fail("expected ',' or the end of --extents");
  return values;
}

}  // namespace eltjit::cli

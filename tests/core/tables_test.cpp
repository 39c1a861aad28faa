// What the docs and the C header repeat of the tables of types and operators.
#include "core/names.hpp"
#include "core/operators.hpp"
#include "tests/core/helpers.hpp"

#include <fstream>
#include <sstream>

namespace eltjit::test {
namespace {

std::string text_in(const std::string& file) {
  std::ostringstream text;
  text << std::ifstream(ELTJIT_SOURCE_DIR "/" + file).rdbuf();
  return core::normalised(text.str());
}

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

TEST(Tables, FollowTheEnumerations) {
  int number = 0;
  for (const core::Operator& known : core::operators()) {
    EXPECT_EQ(static_cast<int>(known.op), number++);
    EXPECT_EQ(core::op_named(known.name), known.op);
  }
  number = 0;
  for (const core::TypeTraits& known : core::types) {
    EXPECT_EQ(static_cast<int>(known.type), number++);
    EXPECT_EQ(core::type_named(known.name), known.type);
  }
}

TEST(Tables, AreWhatTheHeadersList) {
  std::string c_operators;
  std::string operators;
  for (const core::Operator& known : core::operators()) {
    c_operators.append(c_operators.empty() ? "" : ",").append("eltjit_op_").append(known.name);
    operators.append(known.name) += ',';
  }
  std::string c_types;
  for (const core::TypeTraits& known : core::types)
    c_types.append(c_types.empty() ? "" : ",").append("eltjit_").append(known.name);
  const std::string header = text_in("include/eltjit/eltjit.h");
  EXPECT_TRUE(has(header, "off" + c_operators + "//")) << c_operators;
  EXPECT_TRUE(has(header, "off" + c_types + "//")) << c_types;
  EXPECT_TRUE(has(text_in("include/eltjit/program.hpp"), "off" + operators + "gelu_erf=")) << operators;
}

TEST(Tables, AreWhatTheDocsList) {
  const std::string docs = text_in("docs/operators.md");
  for (const core::Operator& known : core::operators()) {
    const std::string name = '`' + std::string(known.name);
    EXPECT_TRUE(has(docs, name + '`') || has(docs, name + '(')) << name;
    const std::vector<core::ErrorBound> bounds = core::bounds_of(known.op, f32, Accuracy::accurate);
    if (bounds.size() != 1) continue;
    std::ostringstream row;
    row << '|' << name << "`|all|" << bounds[0].limit << '|';
    EXPECT_TRUE(has(docs, row.str())) << row.str();
  }
  const std::string api = text_in("docs/api.md");
  for (const core::TypeTraits& known : core::types)
    EXPECT_TRUE(has(api, '`' + std::string(known.name) + '`')) << known.name;
}

}  // namespace
}  // namespace eltjit::test

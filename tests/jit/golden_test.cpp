// The plans of typical problems, against tests/jit/golden. After a change of plan that you mean, run this
// with ELTJIT_RECORD=1, and read the difference before you commit it.
#include "tests/jit/plans.hpp"
#include "tools/cli/request.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace eltjit::jit {
namespace {

// A file's first lines are the arguments of `eltjit explain`: the expression, the tensors, and any inputs to
// differentiate. The plan follows an empty line.
struct Golden {
  explicit Golden(const std::filesystem::path& path) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line) && !line.empty();) heading += line + '\n';
    std::getline(file, plan, '\0');
  }

  core::Problem problem() const {
    std::istringstream lines(heading);
    const auto words = [&] {
      std::string line;
      std::getline(lines, line);
      std::istringstream stream(line);
      return std::vector<std::string>(std::istream_iterator<std::string>(stream), {});
    };
    std::string expression;
    std::getline(lines, expression);
    const cli::Request forward = cli::parse_request(expression, words());
    const std::vector<std::string> inputs = words();
    return core::resolve(inputs.empty() ? forward.program : cli::gradient_of(forward, inputs).program, {});
  }

  std::string heading;
  std::string plan;
};

TEST(Golden, PlansAreThoseRecorded) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(GOLDEN_DIRECTORY)) {
    const Golden golden(file);
    // The size of the code, in the last line, depends on the version of Xbyak.
    std::string plan = explain(golden.problem(), tuned_for(CpuKind::intel_server, Isa::avx512));
    plan.erase(plan.rfind('\n', plan.size() - 2) + 1);
    if (std::getenv("ELTJIT_RECORD") != nullptr) {
      std::ofstream(file.path()) << golden.heading << '\n' << plan;
    } else {
      EXPECT_EQ(plan, golden.plan) << file;
    }
    ++count;
  }
  EXPECT_GE(count, 40);
}

}  // namespace
}  // namespace eltjit::jit

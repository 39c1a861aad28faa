// Any text as the eltjit command's arguments, one a line: the expression, then the tensors.
#include "core/problem.hpp"
#include "tests/fuzz/fuzzing.hpp"
#include "tools/cli/request.hpp"

#include <sstream>

void eltjit::fuzz::try_input(Source& source) {
  std::istringstream lines(source.ConsumeRemainingBytesAsString());
  std::string expression;
  std::getline(lines, expression);
  std::vector<std::string> tensors;
  for (std::string line; std::getline(lines, line);) tensors.push_back(line);
  // With these, an expression alone gets past the parser.
  if (tensors.empty()) tensors = {"x=f32:2x24x5x5:nChw16c"};

  const auto check_names = [](const cli::Request& request) {
    require(
        core::resolve(request.program, {}).tensors.size() == request.inputs.size() + request.outputs.size(),
        "every argument has a name");
  };
  const cli::Request forward = cli::parse_request(expression, tensors);
  require(accepted([&] { check_names(forward); }), "a parsed request is a valid program");
  check_names(cli::gradient_of(forward, std::vector<std::string>{"all"}));
}

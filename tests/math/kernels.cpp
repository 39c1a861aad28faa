#include "tests/math/kernels.hpp"

#include "core/names.hpp"
#include "core/operators.hpp"
#include "tests/support/backends.hpp"
#include "tools/accuracy/claims.hpp"

namespace eltjit::test {

Kernel kernel_of(const Expression& expression, DType type, std::size_t count, const Options& options) {
  const Desc desc{type, {static_cast<std::int64_t>(count)}};
  Program program;
  const Value first = program.input(desc);
  const Value second = program.input(desc);
  program.output(desc, expression(first, second));
  Kernel kernel = compile(program, options);
  EXPECT_EQ(kernel.backend(), options.backend);
  return kernel;
}

Expression applying(Op op) {
  return [op](const Value& x, const Value& y) {
    return core::operator_of(op).arity() == 1 ? call(op, {x}) : call(op, {x, y});
  };
}

std::vector<Options> generated_options() {
  std::vector<Options> all;
  for (const Backend backend : generated_backends()) {
    for (const Accuracy accuracy : {Accuracy::accurate, Accuracy::fast, Accuracy::native}) {
      all.push_back({backend, accuracy});
    }
  }
  return all;
}

std::string title(Op op, const Options& options) {
  return std::string(core::operator_of(op).name) + ", " + accuracy::name_of(options.accuracy) + ", " +
         std::string(core::name_of(*options.backend));
}

}  // namespace eltjit::test

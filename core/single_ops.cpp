#include "core/single_ops.hpp"

#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/gradient.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/types.hpp"

#include <vector>

namespace eltjit::core {
namespace {

WantedGradient gradient_of(Op op, int input, const Desc& forward, const Desc& backward) {
  const std::string_view name = input == 0 ? "x" : "y";
  if (!is_floating(value_type_of(forward.type()))) {
    reject(operator_of(op).name, " has no gradient for ", name, ", of type ", name_of(forward.type()));
  }
  if (backward.dims() != forward.dims()) {
    reject("d", name, " has dims ", text_of(backward.dims()), ", but ", name, " has ",
           text_of(forward.dims()));
  }
  return {input, detail::DescAccess::placed_like(backward, forward)};
}

}  // namespace

Program unary_program(Op op, const Desc& x, const Desc& z) {
  Program program;
  const Value operand = program.input(x);
  const std::optional<float> second = operator_of(op).default_operand;
  program.output(z, second ? call(op, {operand, *second}) : call(op, {operand}));
  return program;
}

Program binary_program(Op op, const Desc& x, const Desc& y, const Desc& z) {
  Program program;
  program.output(z, call(op, {program.input(x), program.input(y)}));
  return program;
}

Program copy_program(const Desc& x, const Desc& z) {
  Program program;
  program.output(z, program.input(x));
  return program;
}

Program fill_program(const Desc& z) { return copy_program({value_type_of(z.type()), {}}, z); }

Program unary_backward_program(Op op, const Desc& x, const Desc& dz, const Desc& dx) {
  const WantedGradient wanted = gradient_of(op, 0, x, dx);
  return backward_program(unary_program(op, x, dz), {&wanted, 1});
}

Program binary_backward_program(Op op, const Desc& x, const Desc& y, const Desc& dz,
                                const std::optional<Desc>& dx, const std::optional<Desc>& dy) {
  if (!dx && !dy) reject("binary_backward has no output: it needs dx, dy or both");
  std::vector<WantedGradient> wanted;
  if (dx) wanted.push_back(gradient_of(op, 0, x, *dx));
  if (dy) wanted.push_back(gradient_of(op, 1, y, *dy));
  return backward_program(binary_program(op, x, y, dz), wanted);
}

}  // namespace eltjit::core

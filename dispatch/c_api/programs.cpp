#include "core/errors.hpp"
#include "core/operators.hpp"
#include "dispatch/c_api/boundary.hpp"

#include <atomic>
#include <bit>
#include <utility>

using namespace eltjit;
using namespace eltjit::c_api;

namespace {

static_assert(ELTJIT_OP_SOFTPLUS == static_cast<int>(Op::softplus));

eltjit_program* new_program(Program program) {
  static std::atomic<std::uint64_t> made{0};
  return new eltjit_program{std::move(program), ++made, {}};
}

Value value_of(const eltjit_program& program, const eltjit_value& value) {
  const auto [serial, payload] = value.opaque;
  if (serial == 0) return std::bit_cast<float>(static_cast<std::uint32_t>(payload));
  if (serial != program.serial || payload >= program.values.size()) {
    core::reject("the value belongs to another program");
  }
  return program.values[payload];
}

// Room comes first, so that a failed allocation adds nothing to the program.
template <class Make>
eltjit_status make_value(eltjit_program* program, eltjit_value* result, const Make& make) {
  return produce(result, [&] {
    std::vector<Value>& values = required(program, "program").values;
    values.reserve(std::bit_ceil(values.size() + 1));
    values.push_back(make());
    return eltjit_value{{program->serial, values.size() - 1}};
  });
}

eltjit_status add_result(void (Program::*add)(const Desc&, const Value&), eltjit_program* program,
                         const eltjit_desc* desc, const eltjit_value& value) {
  return guarded([&] {
    eltjit_program& held = required(program, "program");
    (held.program.*add)(desc_of(desc, "desc"), value_of(held, value));
  });
}

}  // namespace

eltjit_status eltjit_program_create(eltjit_program** program) {
  return produce(program, [] { return new_program({}); });
}

eltjit_status eltjit_program_input(eltjit_program* program, const eltjit_desc* desc, eltjit_value* value) {
  return make_value(program, value, [&] { return program->program.input(desc_of(desc, "desc")); });
}

eltjit_value eltjit_constant(float constant) { return {{0, std::bit_cast<std::uint32_t>(constant)}}; }

eltjit_status eltjit_program_call(eltjit_program* program, eltjit_op op, size_t count,
                                  const eltjit_value* operands, eltjit_value* value) {
  return make_value(program, value, [&] {
    core::check_arity(op_of(op), count);
    std::vector<Value> values;
    for (const eltjit_value& operand : array(operands, count, "operands")) {
      values.push_back(value_of(*program, operand));
    }
    return call(op_of(op), values);
  });
}

eltjit_status eltjit_program_output(eltjit_program* program, const eltjit_desc* desc, eltjit_value value) {
  return add_result(&Program::output, program, desc, value);
}

eltjit_status eltjit_program_sum(eltjit_program* program, const eltjit_desc* desc, eltjit_value value) {
  return add_result(&Program::sum, program, desc, value);
}

eltjit_status eltjit_gradient(const eltjit_program* program, size_t count, const int* inputs,
                              eltjit_program** backward) {
  return produce(backward, [&] {
    return new_program(gradient(required(program, "program").program, array(inputs, count, "inputs")));
  });
}

void eltjit_program_destroy(eltjit_program* program) { delete program; }

#include "core/errors.hpp"
#include "core/operators.hpp"
#include "dispatch/c_api/boundary.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <utility>

using namespace eltjit;
using namespace eltjit::c_api;

namespace {

// What an eltjit_value has in place of a program's serial number.
enum ConstantKind : std::uint8_t { a_float, a_double, an_integer };

// In the order of eltjit_reduction.
constexpr std::array reductions{reduce_sum,  reduce_max, reduce_min, mean,   softmax,
                                log_softmax, logsumexp,  variance,   argmax, argmin,
                                reduce_prod, reduce_any, reduce_all, cumsum};

eltjit_program* new_program(Program program) {
  static std::atomic<std::uint64_t> made{an_integer};
  return new eltjit_program{std::move(program), ++made, {}};
}

Value value_of(const eltjit_program& program, const eltjit_value& value) {
  const auto [serial, payload] = value.opaque;
  if (serial == a_float) return std::bit_cast<float>(static_cast<std::uint32_t>(payload));
  if (serial == a_double) return std::bit_cast<double>(payload);
  if (serial == an_integer) return static_cast<std::int64_t>(payload);
  if (serial != program.serial || payload >= program.values.size()) {
    core::reject("the value belongs to another program");
  }
  return program.values[payload];
}

std::vector<Value> values_of(const eltjit_program& program, std::size_t count, const eltjit_value* given,
                             const char* name) {
  std::vector<Value> values;
  for (const eltjit_value& one : array(given, count, name)) values.push_back(value_of(program, one));
  return values;
}

eltjit_status add_scatter(decltype(&Program::scatter) add, eltjit_program* program, const eltjit_desc* desc,
                          std::size_t count, const eltjit_value* indices, const eltjit_value& value) {
  return guarded([&] {
    eltjit_program& held = required(program, "program");
    (held.program.*add)(desc_of(desc, "desc"), values_of(held, count, indices, "indices"),
                        value_of(held, value));
  });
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

eltjit_status eltjit_program_padded_input(eltjit_program* program, const eltjit_desc* desc,
                                          eltjit_value outside, eltjit_value* value) {
  return make_value(program, value, [&] {
    return program->program.input(desc_of(desc, "desc"), value_of(*program, outside));
  });
}

eltjit_status eltjit_program_table(eltjit_program* program, const eltjit_desc* desc, eltjit_table* table) {
  return produce(table, [&] {
    std::vector<Table>& tables = required(program, "program").tables;
    tables.reserve(tables.size() + 1);
    tables.push_back(program->program.table(desc_of(desc, "desc")));
    return eltjit_table{{program->serial, tables.size() - 1}};
  });
}

eltjit_status eltjit_program_at(eltjit_program* program, eltjit_table table, size_t count,
                                const eltjit_value* indices, const eltjit_value* outside,
                                eltjit_value* value) {
  return make_value(program, value, [&] {
    if (table.opaque[0] != program->serial || table.opaque[1] >= program->tables.size())
      core::reject("the table belongs to another program");
    const Table& held = program->tables[table.opaque[1]];
    const std::vector<Value> values = values_of(*program, count, indices, "indices");
    return outside == nullptr ? held.at(values) : held.at(values, value_of(*program, *outside));
  });
}

eltjit_value eltjit_constant(float constant) { return {{a_float, std::bit_cast<std::uint32_t>(constant)}}; }

eltjit_value eltjit_constant_double(double constant) {
  return {{a_double, std::bit_cast<std::uint64_t>(constant)}};
}

eltjit_value eltjit_constant_integer(int64_t constant) {
  return {{an_integer, static_cast<std::uint64_t>(constant)}};
}

eltjit_status eltjit_program_type(const eltjit_program* program, eltjit_value x, eltjit_dtype* type) {
  return produce(type,
                 [&] { return static_cast<eltjit_dtype>(value_of(required(program, "program"), x).type()); });
}

eltjit_status eltjit_program_call(eltjit_program* program, eltjit_op op, size_t count,
                                  const eltjit_value* operands, eltjit_value* value) {
  return make_value(program, value, [&] {
    core::check_arity(op_of(op), count);
    return call(op_of(op), values_of(*program, count, operands, "operands"));
  });
}

eltjit_status eltjit_program_cast(eltjit_program* program, eltjit_value x, eltjit_dtype type,
                                  eltjit_value* value) {
  return make_value(program, value, [&] { return cast(value_of(*program, x), type_of(type)); });
}

eltjit_status eltjit_program_index(eltjit_program* program, int axis, eltjit_value* value) {
  return make_value(program, value, [&] { return program->program.index(axis); });
}

eltjit_status eltjit_program_uniform(eltjit_program* program, eltjit_value seed, eltjit_value* value) {
  return make_value(program, value, [&] { return program->program.uniform(value_of(*program, seed)); });
}

eltjit_status eltjit_program_reduce(eltjit_program* program, eltjit_reduction reduction, eltjit_value x,
                                    size_t count, const int* axes, eltjit_value* value) {
  return make_value(program, value, [&] {
    const auto function = reductions[enumerator<int>(reduction, ELTJIT_CUMSUM, "reduction")];
    return function(value_of(*program, x), array(axes, count, "axes"));
  });
}

eltjit_status eltjit_program_layer_norm(eltjit_program* program, eltjit_value x, size_t count,
                                        const int* axes, eltjit_value epsilon, eltjit_value* value) {
  return make_value(program, value, [&] {
    return layer_norm(value_of(*program, x), array(axes, count, "axes"), value_of(*program, epsilon));
  });
}

eltjit_status eltjit_program_rms_norm(eltjit_program* program, eltjit_value x, size_t count, const int* axes,
                                      eltjit_value epsilon, eltjit_value* value) {
  return make_value(program, value, [&] {
    return rms_norm(value_of(*program, x), array(axes, count, "axes"), value_of(*program, epsilon));
  });
}

eltjit_status eltjit_program_output(eltjit_program* program, const eltjit_desc* desc, eltjit_value value) {
  return add_result(&Program::output, program, desc, value);
}

eltjit_status eltjit_program_sum(eltjit_program* program, const eltjit_desc* desc, eltjit_value value) {
  return add_result(&Program::sum, program, desc, value);
}

eltjit_status eltjit_program_scatter_add(eltjit_program* program, const eltjit_desc* desc, size_t count,
                                         const eltjit_value* indices, eltjit_value value) {
  return add_scatter(&Program::scatter_add, program, desc, count, indices, value);
}

eltjit_status eltjit_program_scatter(eltjit_program* program, const eltjit_desc* desc, size_t count,
                                     const eltjit_value* indices, eltjit_value value) {
  return add_scatter(&Program::scatter, program, desc, count, indices, value);
}

eltjit_status eltjit_program_require(eltjit_program* program, eltjit_value condition, const char* message) {
  return guarded([&] {
    eltjit_program& held = required(program, "program");
    held.program.require(value_of(held, condition), &required(message, "message"));
  });
}

eltjit_status eltjit_gradient(const eltjit_program* program, size_t count, const int* inputs,
                              eltjit_program** backward) {
  return produce(backward, [&] {
    return new_program(gradient(required(program, "program").program, array(inputs, count, "inputs")));
  });
}

eltjit_status eltjit_differentiate(const eltjit_program* program, size_t count, const int* inputs,
                                   eltjit_program** forward, eltjit_program** backward, size_t* saved_count,
                                   eltjit_desc** saved) {
  return produce(saved_count, [&] {
    required(forward, "forward");
    required(backward, "backward");
    required(saved, "saved");
    Derivative made = differentiate(required(program, "program").program, array(inputs, count, "inputs"));
    // Nothing is handed over until all of it exists.
    std::unique_ptr<eltjit_program> first(new_program(std::move(made.forward)));
    std::unique_ptr<eltjit_program> second(new_program(std::move(made.backward)));
    std::vector<std::unique_ptr<eltjit_desc>> descs(made.saved.size());
    std::ranges::transform(made.saved, descs.begin(),
                           [](const Desc& it) { return std::make_unique<eltjit_desc>(eltjit_desc{it}); });
    *forward = first.release();
    *backward = second.release();
    std::ranges::transform(descs, saved, [](auto& it) { return it.release(); });
    return descs.size();
  });
}

void eltjit_program_destroy(eltjit_program* program) { delete program; }

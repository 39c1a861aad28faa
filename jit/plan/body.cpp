#include "jit/plan/body.hpp"

#include "jit/lower/conversions.hpp"
#include "jit/operators/narrowing.hpp"
#include "jit/operators/operators.hpp"

#include <algorithm>
#include <cmath>

namespace eltjit::jit {
namespace {

using Kind = core::Node::Kind;

// What the reader of an accumulator spends on combining the lanes of its partial results, roughly.
constexpr int fold_cost = 16;

// The nodes that `wanted` depend on, short of those that `given` hold.
std::vector<bool> needed_nodes(const core::Problem& problem, std::span<const Binding> wanted,
                               std::span<const Binding> given) {
  std::vector<bool> needed(problem.nodes.size());
  for (const Binding& binding : wanted) needed[binding.node] = true;
  for (auto node = static_cast<std::int32_t>(needed.size()); node-- > 0;) {
    if (!needed[node]) continue;
    needed[node] = std::ranges::find(given, node, &Binding::node) == given.end();
    for (const std::int32_t operand : problem.nodes[node].operands) {
      if (operand >= 0 && needed[node]) needed[operand] = true;
    }
  }
  return needed;
}

Vec read(Body& body, const Binding& binding, const core::Node& node, Type working_type) {
  Port port = binding.port;
  if (port.is_counter && working_type == Type::s32) port.type = DType::s32;
  if (binding.chunks == 1) return body.input(port);
  std::vector<Vec> parts;
  for (int chunk = 0; chunk < binding.chunks; ++chunk, ++port.layer) parts.push_back(body.input(port));
  return Reducer{node.op, node.is_loose()}(parts);
}

void compute(Body& body, const core::Problem& problem, const std::vector<bool>& needed,
             const WorkingTypes& types, std::span<const Binding> wanted, std::span<const Binding> given) {
  std::vector<Vec> values(problem.nodes.size());
  // Inputs are loaded where they are first used, which keeps them out of registers until then.
  const auto value_of = [&](std::int32_t index) {
    if (index < 0) return Vec{};
    if (values[index]) return values[index];
    const core::Node& node = problem.nodes[index];
    const Binding binding = needed[index]
                                ? Binding{index, {node.tensor(), problem.tensors[node.tensor()].type}}
                                : *std::ranges::find(given, index, &Binding::node);
    return values[index] = hold_as(read(body, binding, node, types[index]), node, types[index]);
  };
  for (std::size_t index = 0; index < needed.size(); ++index) {
    const core::Node& node = problem.nodes[index];
    if (!needed[index] || node.kind == Kind::input) continue;
    const auto [a, b, c] = node.operands;
    values[index] = lower_node_as(body.code, node, types[index], {value_of(a), value_of(b), value_of(c)},
                                  problem.accuracy);
  }
  for (const Binding& binding : wanted) body.output(binding.port, value_of(binding.node));
  body.measure();
}

bool is_all_wide(const core::Problem& problem, const std::vector<bool>& needed, const WorkingTypes& types,
                 std::span<const Binding> wanted, std::span<const Binding> given) {
  const auto has_wide_port = [](const Binding& binding) { return core::size_of(binding.port.type) == 8; };
  if (!std::ranges::all_of(wanted, has_wide_port) || !std::ranges::all_of(given, has_wide_port)) return false;
  for (std::size_t index = 0; index < needed.size(); ++index) {
    const core::Node& node = problem.nodes[index];
    const bool takes_any_width =
        node.kind == Kind::constant || (node.kind != Kind::input && is_mask(types[index]));
    if (needed[index] && !takes_any_width && size_of(types[index]) != 8) return false;
  }
  return true;
}

}  // namespace

Vec Reducer::identity(VectorCode& code, DType type) const {
  const Vec zero = code.constant(value_type(type), 0);
  if (op == Op::add) return zero;
  if (core::is_floating(type)) return zero.constant(op == Op::max ? -HUGE_VAL : HUGE_VAL);
  const std::uint64_t lowest = only(8 * core::size_of(type) - 1);
  return zero.bits(op == Op::max ? lowest : lowest - 1);
}

Vec Reducer::operator()(Vec a, Vec b) const {
  if (op == Op::add) return a + b;
  if (op == Op::min) return minimum(a, b);
  return is_loose ? raw_max(a, b) : maximum(a, b);
}

Vec Reducer::operator()(std::span<Vec> values) const {
  for (std::size_t gap = 1; gap < values.size(); gap *= 2) {
    for (std::size_t index = 0; index + gap < values.size(); index += 2 * gap)
      values[index] = (*this)(values[index], values[index + gap]);
  }
  return values[0];
}

Vec Body::input(const Port& port) {
  inputs.push_back(port);
  const Type type = loaded_type(port.type, lane_bytes);
  const auto half = [&](int which) {
    return code.append(
        {.primitive = Primitive::input, .immediate = inputs.size() - 1, .type = type, .offset = which});
  };
  const Vec low = half(0);
  return code.is_wide(type) ? pair(low, half(1)) : low;
}

void Body::output(const Port& port, Vec value) {
  value =
      lane_bytes < 4 ? convert_value(value, loaded_type(port.type, lane_bytes)) : storable(value, port.type);
  results.push_back({port, value.id, value.type});
}

void Body::measure() {
  const auto converts = [&](const Port& port) { return core::size_of(port.type) < lane_bytes; };
  const std::vector<Instruction>& instructions = code.instructions();
  enum class Need : std::uint8_t { none, rare, usual };
  std::vector<Need> needs(instructions.size());
  int live_count = 0;
  const auto use = [&](std::int32_t value, Need need) {
    if (value < 0 || needs[value] >= need) return;
    needs[value] = need;
    if (need == Need::usual && !instructions[value].is_constant())
      pressure = std::max(pressure, ++live_count);
  };
  for (const Port& port : inputs) {
    read |= only(port.tensor);
    folded |= port.reducer ? only(port.tensor) : 0;
    counters |= port.is_counter ? only(port.tensor) : 0;
    cost += port.reducer ? fold_cost : converts(port) ? 1 : 0;
  }
  for (const Result& result : results) {
    written |= only(result.port.tensor);
    accumulated |= result.port.reducer ? only(result.port.tensor) : 0;
    cost += converts(result.port) ? 5 : ceil_div(core::size_of(result.port.type), lane_bytes);
    use(result.value, Need::usual);
  }
  needed.reserve(instructions.size());
  for (auto value = static_cast<std::int32_t>(instructions.size()); value-- > 0;) {
    const Instruction& instruction = instructions[value];
    if (needs[value] == Need::none) continue;
    needed.push_back(value);
    if (needs[value] == Need::usual && !instruction.is_constant()) {
      cost += instruction.primitive == Primitive::pair ? 0 : 1;
      --live_count;
    }
    for (int slot = 0; slot < 3; ++slot) {
      const bool is_rare = instruction.primitive == Primitive::rare_select && slot == 1;
      use(instruction.operands[slot], is_rare ? Need::rare : needs[value]);
    }
  }
  std::ranges::reverse(needed);
  // Each vector then has a tree of shuffles under way.
  if (folded != 0) pressure += 16;
}

Body make_body(const char* purpose, const core::Problem& problem, const Target& target,
               std::span<const Binding> wanted, std::span<const Binding> given) {
  const std::vector<bool> needed = needed_nodes(problem, wanted, given);
  const WorkingTypes types = working_types(problem);
  Body body(purpose, target, is_all_wide(problem, needed, types, wanted, given) ? 8 : 4);
  compute(body, problem, needed, types, wanted, given);
  return body;
}

std::optional<Body> make_narrow_body(const core::Problem& problem, const Target& target,
                                     std::span<const Binding> wanted) {
  if (wanted.empty() || core::size_of(wanted[0].port.type) >= 4) return std::nullopt;
  const std::vector<bool> needed = needed_nodes(problem, wanted, {});
  std::vector<StoredNode> stored;
  for (const Binding& binding : wanted) stored.push_back({binding.node, binding.port.type});
  const std::optional<WorkingTypes> types = stored_working_types(problem, needed, stored);
  if (!types) return std::nullopt;
  Body body("compute, unconverted", target, core::size_of(wanted[0].port.type));
  compute(body, problem, needed, *types, wanted, {});
  return body;
}

Body make_zero_body(const Port& port, const Target& target) {
  Body body("zero the padding", target, core::size_of(port.type));
  body.output(port, body.code.constant(loaded_type(port.type, body.lane_bytes), 0));
  body.measure();
  return body;
}

}  // namespace eltjit::jit

#include "jit/plan/body.hpp"

#include "jit/lower/conversions.hpp"
#include "jit/narrowing.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

using Kind = core::Node::Kind;

void compute(Body& body, const core::Problem& problem, const std::vector<bool>& needed,
             const WorkingTypes& types, std::span<const Binding> wanted, std::span<const Binding> given) {
  std::vector<Vec> values(problem.nodes.size());
  // Inputs are loaded where they are first used, which keeps them out of registers until then.
  const auto value_of = [&](std::int32_t index) {
    if (index < 0) return Vec{};
    if (values[index]) return values[index];
    const core::Node& node = problem.nodes[index];
    const Port port = needed[index] ? Port{node.tensor(), problem.tensors[node.tensor()].type}
                                    : std::ranges::find(given, index, &Binding::node)->port;
    return values[index] = hold_as(body.input(port), node, types[index]);
  };
  for (std::size_t index = 0; index < needed.size(); ++index) {
    const core::Node& node = problem.nodes[index];
    if (!needed[index] || node.kind == Kind::input) continue;
    const auto [a, b, c] = node.operands;
    values[index] = lower_node_as(body.code, node, types[index], {value_of(a), value_of(b), value_of(c)},
                                  problem.accuracy);
  }
  for (const Binding& binding : wanted)
    body.output(binding.port, value_of(binding.node), binding.accumulates);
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

void Body::output(const Port& port, Vec value, bool accumulates) {
  value =
      lane_bytes < 4 ? convert_value(value, loaded_type(port.type, lane_bytes)) : storable(value, port.type);
  results.push_back({port, value.id, value.type, accumulates});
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
    cost += converts(port) ? 1 : 0;
  }
  for (const Result& result : results) {
    written |= only(result.port.tensor);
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
  // Each vector then has a transpose of its own under way.
  if (std::any_of(inputs.begin(), inputs.end(), [](const Port& port) { return port.in_quad; }))
    pressure += 16;
}

std::vector<bool> needed_nodes(const core::Problem& problem, std::span<const Binding> wanted,
                               std::span<const Binding> given) {
  std::vector<bool> needed(problem.nodes.size());
  for (const Binding& binding : wanted) needed[binding.node] = true;
  for (auto node = static_cast<std::int32_t>(needed.size()); node-- > 0;) {
    if (std::any_of(given.begin(), given.end(), [&](const Binding& held) { return held.node == node; })) {
      needed[node] = false;
    }
    if (!needed[node]) continue;
    for (const std::int32_t operand : problem.nodes[node].operands) {
      if (operand >= 0) needed[operand] = true;
    }
  }
  return needed;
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

Body make_zero_body(const char* purpose, const Target& target, const Port& port) {
  Body body(purpose, target, core::size_of(port.type));
  body.output(port, body.code.constant(loaded_type(port.type, body.lane_bytes), 0));
  body.measure();
  return body;
}

}  // namespace eltjit::jit

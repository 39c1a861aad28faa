#include "jit/plan/body.hpp"

#include "jit/operators.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

std::optional<Primitive> on_bytes(Op op) {
  switch (op) {
    case Op::add: return Primitive::byte_add;
    case Op::sub: return Primitive::byte_sub;
    case Op::min: return Primitive::byte_min;
    case Op::max: return Primitive::byte_max;
    default: return std::nullopt;
  }
}

}  // namespace

Vec Body::input(const Port& port) {
  inputs.push_back(port);
  return code.append({Primitive::input, {-1, -1, -1}, static_cast<std::uint32_t>(inputs.size() - 1)});
}

void Body::measure() {
  const auto converts = [&](const Port& port) { return core::size_of(port.type) < lane_bytes; };
  const std::vector<Instruction>& instructions = code.instructions();
  std::vector<bool> live(instructions.size());
  int live_count = 0;
  const auto use = [&](std::int32_t value) {
    if (value < 0 || live[value] || instructions[value].is_constant()) return;
    live[value] = true;
    pressure = std::max(pressure, ++live_count);
  };
  for (const Port& port : inputs) {
    read |= only(port.tensor);
    cost += converts(port) ? 1 : 0;
  }
  for (const Result& result : results) {
    written |= only(result.port.tensor);
    cost += converts(result.port) ? 5 : 1;
    use(result.value);
  }
  for (std::size_t value = instructions.size(); value-- > 0;) {
    if (!live[value]) continue;
    ++cost;
    --live_count;
    for (const std::int32_t operand : instructions[value].operands) use(operand);
  }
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

Body make_body(const char* purpose, const core::Problem& problem, std::span<const Binding> wanted,
               std::span<const Binding> given) {
  Body body;
  body.purpose = purpose;
  std::vector<Vec> values(problem.nodes.size());
  // Inputs are loaded where they are first used, which keeps them out of registers until then.
  const auto value_of = [&](std::int32_t index) {
    if (index < 0) return Vec{};
    if (values[index].code != nullptr) return values[index];
    const core::Node& node = problem.nodes[index];
    if (node.kind == core::Node::Kind::constant) return values[index] = Vec{&body.code}.bits(node.payload);
    if (node.kind == core::Node::Kind::input) {
      return values[index] = body.input({static_cast<int>(node.payload), problem.tensors[node.payload].type});
    }
    const auto held =
        std::find_if(given.begin(), given.end(), [&](const Binding& it) { return it.node == index; });
    return values[index] = body.input(held->port);
  };
  const std::vector<bool> needed = needed_nodes(problem, wanted, given);
  for (std::size_t index = 0; index < needed.size(); ++index) {
    const core::Node& node = problem.nodes[index];
    if (!needed[index] || node.kind != core::Node::Kind::operation) continue;
    const auto [a, b, c] = node.operands;
    values[index] = lower_operator(node.op, {value_of(a), value_of(b), value_of(c)}, problem.accuracy);
  }
  for (const Binding& binding : wanted) {
    body.results.push_back({binding.port, value_of(binding.node).id, binding.accumulates});
  }
  body.measure();
  return body;
}

std::optional<Body> make_unconverted_body(const core::Problem& problem) {
  const DType type = problem.tensors.back().type;
  if (type == DType::f32) return std::nullopt;
  Body body;
  body.purpose = "compute, unconverted";
  body.lane_bytes = core::size_of(type);
  const auto is_input = [&](std::int32_t node) {
    return problem.nodes[node].kind == core::Node::Kind::input;
  };
  std::vector<Vec> values;
  for (const core::Node& node : problem.nodes) {
    if (node.kind == core::Node::Kind::input && problem.tensors[node.payload].type == type) {
      values.push_back(body.input({static_cast<int>(node.payload), type}));
      continue;
    }
    // A second operator would see the first one's result before saturation.
    const std::optional<Primitive> primitive = on_bytes(node.op);
    const auto [a, b, unused] = node.operands;
    if (node.kind != core::Node::Kind::operation || body.lane_bytes != 1 || !primitive || !is_input(a) ||
        !is_input(b)) {
      return std::nullopt;
    }
    values.push_back(emit(*primitive, values[a], values[b], {}, type == DType::s8 ? 1 : 0));
  }
  for (std::size_t index = 0; index < problem.tensors.size(); ++index) {
    const core::Tensor& tensor = problem.tensors[index];
    if (!tensor.is_written()) continue;
    if (tensor.role == core::Role::sum || tensor.type != type) return std::nullopt;
    body.results.push_back({{static_cast<int>(index), type}, values[tensor.value].id});
  }
  body.measure();
  return body;
}

Body make_zero_body(const char* purpose, const Port& port) {
  Body body;
  body.purpose = purpose;
  body.lane_bytes = core::size_of(port.type);
  body.results.push_back({port, Vec{&body.code}.bits(0).id});
  body.measure();
  return body;
}

}  // namespace eltjit::jit

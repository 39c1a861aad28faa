#include "jit/plan/body.hpp"

#include "jit/operators/conversions.hpp"
#include "jit/operators/operators.hpp"

#include <algorithm>
#include <map>

namespace eltjit::jit {
namespace {

using Kind = core::Node::Kind;

// Roughly what it takes to merge the lanes of one part of a tuple, and to scan along them.
constexpr int fold_cost = 16;
constexpr int scan_cost = 4;

const Binding* find(std::span<const Binding> bindings, std::int32_t node) {
  const auto found = std::ranges::find(bindings, node, &Binding::node);
  return found != bindings.end() ? &*found : nullptr;
}

// The nodes that `wanted` depend on, short of those that `given` hold.
std::vector<bool> computed_nodes(const Context& context, std::span<const Binding> wanted,
                                 std::span<const Binding> given) {
  std::vector<bool> needed = nodes_of(wanted, context);
  mark_operands(context.problem.nodes, needed, [&](std::int32_t node) {
    const Binding* source = find(given, node);
    return !(needed[node] = source == nullptr || source->is_scan());
  });
  return needed;
}

class Computer {
 public:
  Computer(Body& body, const Context& context, const WorkingTypes& types, std::span<const Binding> given)
      : body_(body), context_(context), types_(types), given_(given), values_(context.node_count()) {}

  void run(const std::vector<bool>& is_computed, std::span<const Binding> wanted) {
    for (std::int32_t index = 0; index < context_.node_count(); ++index) {
      const core::Node& node = context_.node(index);
      if (!is_computed[index] || node.kind == Kind::input) continue;
      const std::array operands{value_of(node.operands[0]), value_of(node.operands[1]),
                                value_of(node.operands[2])};
      if (node.kind == Kind::access) {
        values_[index] = access(index, operands[0], operands[1]);
        continue;
      }
      values_[index] =
          node.kind == Kind::scan
              ? body_.input_tuple(find(given_, index)->port, storable(operands[0], node.type))[0]
              : lower_node_as(body_.code, node, types_[index], operands, context_.problem.accuracy);
    }
    for (const Binding& binding : wanted) {
      if (binding.tuples > 0) {
        body_.output_layers(binding.port, tuple_of(*find(given_, binding.node)));
      } else {
        const Vec value = value_of(binding.node);
        body_.output(binding.port, value, value_of(binding.position));
      }
    }
    body_.measure();
  }

 private:
  // Inputs are loaded where they are first used, which keeps them out of registers until then.
  Vec value_of(std::int32_t index) {
    if (index < 0) return {};
    if (!values_[index]) values_[index] = hold_as(read(index), context_.node(index), types_[index]);
    return values_[index];
  }

  Vec access(std::int32_t index, Vec first, Vec second) {
    const core::Node& node = context_.node(index);
    const Indexed* indexed = context_.access_of(index);
    Port port{.tensor = indexed->tensor, .type = node.type, .access = indexed};
    if (port.has_memory()) port.type = context_.arguments[port.tensor].type;
    if (indexed->kind != Indexed::Kind::choice)
      return hold_as(body_.access(port, value_type(port.type), first, {}), node, types_[index]);
    const auto held = [&](Vec it) {
      return node.type == DType::boolean ? convert(it, mask_type(body_.lane_bytes))
                                         : hold_as(it, node, types_[index]);
    };
    const Vec inside = held(first);
    return body_.access(port, inside.type, inside, held(second));
  }

  Vec read(std::int32_t index) {
    const core::Node& node = context_.node(index);
    const Binding* given = find(given_, index);
    if (given == nullptr) return body_.input({node.tensor(), context_.arguments[node.tensor()].type});
    const Binding& source = *given;
    if (source.port.reducer || source.tuples > 0) return context_.reducer(index).finish(tuple_of(source));
    Port port = source.port;
    if (port.is_counter && types_[index] == Type::s32) port.type = DType::s32;
    return body_.input(port);
  }

  const Tuple& tuple_of(const Binding& source) {
    Tuple& tuple = tuples_[context_.owner(source.node)];
    if (tuple[0]) return tuple;
    if (source.port.reducer) return tuple = body_.input_tuple(source.port);
    const Reducer reducer = context_.reducer(source.node);
    std::vector<Tuple> chunks;
    for (Port port = source.port; std::ssize(chunks) < source.tuples; port.layer += source.tuple_layers)
      chunks.push_back(body_.input_layers(port, reducer.parts()));
    return tuple = reducer.merge(chunks);
  }

  Body& body_;
  const Context& context_;
  const WorkingTypes& types_;
  std::span<const Binding> given_;
  std::vector<Vec> values_;
  std::map<std::int32_t, Tuple> tuples_;
};

bool is_all_wide(const Context& context, const std::vector<bool>& is_computed,
                 std::span<const Binding> wanted, std::span<const Binding> given) {
  const auto has_wide_port = [](const Binding& binding) { return core::size_of(binding.port.type) == 8; };
  if (!std::ranges::all_of(wanted, has_wide_port) || !std::ranges::all_of(given, has_wide_port)) return false;
  for (std::int32_t index = 0; index < context.node_count(); ++index) {
    const Kind kind = context.node(index).kind;
    const Type type = context.facts.types[index];
    const Indexed* access = context.access_of(index);
    const int tensor = kind == Kind::input ? context.node(index).tensor()
                       : access != nullptr ? access->tensor
                                           : Indexed::no_tensor;
    const bool is_wide = tensor != Indexed::no_tensor
                             ? core::size_of(context.arguments[tensor].type) == 8
                             : kind == Kind::constant || is_mask(type) || size_of(type) == 8;
    if (is_computed[index] && !is_wide) return false;
  }
  return true;
}

}  // namespace

std::vector<bool> nodes_of(std::span<const Binding> bindings, const Context& context) {
  std::vector<bool> marks(context.node_count());
  for (const Binding& binding : bindings)
    marks[binding.node] = marks[binding.position < 0 ? binding.node : binding.position] = true;
  return marks;
}

// Of the last port.
Vec Body::read_part(Type type, int part, Vec first, Vec second) {
  const auto half = [&](int which) {
    return code.append({.primitive = Primitive::input,
                        .operands = {first.id, second.id, -1},
                        .immediate = inputs.size() - 1,
                        .type = type,
                        .offset = 2 * part + which});
  };
  const Vec low = half(0);
  return code.is_wide(type) ? pair(low, half(1)) : low;
}

Tuple Body::input_tuple(const Port& port, Vec scanned) {
  inputs.push_back(port);
  Tuple tuple{};
  for (int part = 0; part < (port.reducer ? port.reducer->parts() : 1); ++part)
    tuple[part] = read_part(loaded_type(port.type, lane_bytes), part, scanned, {});
  return tuple;
}

Vec Body::access(Port port, Type type, Vec first, Vec second) {
  if (port.has_memory() && first) port.offset_type = first.type;
  inputs.push_back(port);
  return read_part(type, 0, first, second);
}

Tuple Body::input_layers(Port port, int count) {
  Tuple tuple{};
  for (int part = 0; part < count; ++part, ++port.layer) tuple[part] = input(port);
  return tuple;
}

void Body::output_layers(Port port, const Tuple& tuple) {
  for (int part = 0; part < max_parts && tuple[part]; ++part, ++port.layer) output(port, tuple[part]);
}

void Body::output(const Port& port, Vec value, Vec position) {
  value =
      lane_bytes < 4 ? convert_value(value, loaded_type(port.type, lane_bytes)) : storable(value, port.type);
  if (position && port.reducer) position = convert_value(position, integer_type(size_of(value.type)));
  results.push_back({port, value.id, value.type, position.id});
  if (position && !port.reducer) results.back().port.offset_type = position.type;
}

void Body::measure_accesses() {
  const auto counters_of = [](const Port& port) {
    TensorSet set = 0;
    for (const Border& border : port.access != nullptr ? port.access->borders : std::span<const Border>())
      set |= only(border.counter);
    return set;
  };
  std::vector<TensorSet> sources;  // Of each instruction.
  for (const Instruction& instruction : code.instructions()) {
    TensorSet set = 0;
    for (const std::int32_t operand : instruction.operands) set |= operand >= 0 ? sources[operand] : 0;
    if (instruction.primitive == Primitive::input) {
      Port& port = inputs[instruction.immediate];
      port.steering = set;
      set |= only(port.tensor) | counters_of(port);
    }
    sources.push_back(set);
  }
  const auto note = [&](const Port& port) {
    if (port.access == nullptr) return;
    indexed |= port.has_memory() ? only(port.tensor) : 0;
    read |= counters_of(port);
    counters |= counters_of(port);
    cost -= port.has_memory() ? 0 : 1;
    for (const Border& border : port.access->borders) {
      if (std::ranges::count(borders, border) == 0) borders.push_back(border);
    }
  };
  for (Result& result : results) {
    if (result.port.offset_type) result.port.steering = sources[result.position];
    note(result.port);
  }
  const auto shift_of = [](const Port& it) { return it.access != nullptr ? it.access->shift.estimate() : 0; };
  for (const Port& port : inputs) {
    note(port);
    for (const Port& other : inputs) {
      const std::int64_t distance = shift_of(port) - shift_of(other);
      if (!port.has_memory() || other.tensor != port.tensor || distance <= 0) continue;
      std::int64_t& nearest = taps.try_emplace(port.tensor, distance).first->second;
      nearest = std::min(nearest, distance);
    }
  }
  cost = std::max(cost, 1);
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
    if (!port.has_memory()) continue;
    const bool is_scan = port.reducer && port.reducer->is_scan();
    scans = scans || is_scan;
    (is_scan ? accumulated : read) |= only(port.tensor);
    folded |= port.reducer && !is_scan ? only(port.tensor) : 0;
    counters |= port.is_counter ? only(port.tensor) : 0;
    cost += is_scan ? scan_cost : port.reducer ? fold_cost * port.reducer->parts() : converts(port) ? 1 : 0;
  }
  written = accumulated;
  for (const Result& result : results) {
    written |= only(result.port.tensor);
    accumulated |= result.port.reducer ? only(result.port.tensor) : 0;
    cost += converts(result.port) ? 5 : ceil_div(core::size_of(result.port.type), lane_bytes);
    if (result.port.reducer) {
      parts = std::max(parts, result.port.reducer->parts());
      cost += result.port.reducer->update_cost();
    }
    use(result.value, Need::usual);
    use(result.position, Need::usual);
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
  if (std::ranges::any_of(inputs, &Port::access) ||
      std::ranges::any_of(results, &Port::access, &Result::port))
    measure_accesses();
}

Body make_body(const char* purpose, const Context& context, std::span<const Binding> wanted,
               std::span<const Binding> given) {
  const std::vector<bool> is_computed = computed_nodes(context, wanted, given);
  Body body(purpose, context.target, is_all_wide(context, is_computed, wanted, given) ? 8 : 4);
  body.scatters = context.scatters() && wanted[0].port.access != nullptr;
  Computer(body, context, context.facts.types, given).run(is_computed, wanted);
  return body;
}

std::shared_ptr<const Body> make_narrow_body(const Context& context, std::span<const Binding> wanted) {
  if (wanted.empty() || core::size_of(wanted[0].port.type) >= 4 ||
      std::ranges::any_of(wanted, &Port::access, &Binding::port))
    return nullptr;
  const std::vector<bool> is_computed = computed_nodes(context, wanted, {});
  std::vector<StoredNode> stored;
  for (const Binding& binding : wanted) stored.push_back({binding.node, binding.port.type});
  const std::optional<WorkingTypes> types = stored_working_types(context.problem, is_computed, stored);
  if (!types) return nullptr;
  const auto body =
      std::make_shared<Body>("compute, unconverted", context.target, core::size_of(wanted[0].port.type));
  Computer(*body, context, *types, {}).run(is_computed, wanted);
  return body;
}

Body make_zero_body(const Port& port, const Target& target) {
  Body body("zero the padding", target, core::size_of(port.type));
  body.output(port, body.code.constant(loaded_type(port.type, body.lane_bytes), 0));
  body.measure();
  return body;
}

}  // namespace eltjit::jit

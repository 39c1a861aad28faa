#include "jit/emit/uses.hpp"

#include <algorithm>
#include <utility>

namespace eltjit::jit {

Uses::Uses(const VectorCode& code, std::span<const std::int32_t> order)
    : values(code.instructions().size()),
      code_(code.instructions()),
      unit_(code.unit()),
      counts_(code_.size()) {
  steps.reserve(order.size());
  bool has_rare_paths = false;
  for (const std::int32_t id : order) {
    steps.push_back({id});
    has_rare_paths |= code_[id].primitive == Primitive::rare_select;
  }
  if (has_rare_paths) gather_rare_paths();
  find_next_uses();
}

// An instruction belongs to a rare path if all its users do, and no loop begins or ends between them. A path
// within another is merely part of that.
void Uses::gather_rare_paths() {
  constexpr std::int32_t unused = -2;
  std::vector<std::int32_t> owners(code_.size(), unused);  // The position of a select, or -1.
  std::vector<std::pair<std::int32_t, Step>> placed(steps.size());
  std::int32_t run_end = never;
  for (auto position = static_cast<std::int32_t>(steps.size()); position-- > 0;) {
    const std::int32_t id = steps[position].id;
    const Instruction& instruction = code_[id];
    if (is_marker(instruction.primitive)) run_end = position;
    const bool moves = owners[id] >= 0 && owners[id] < run_end && instruction.bytes == 0;
    placed[position] = {moves ? owners[id] : position, {id, moves ? steps[owners[id]].id : -1}};
    for (int slot = 0; slot < 3; ++slot) {
      if (!is_value(instruction.operands[slot])) continue;
      const bool is_slow_side = instruction.primitive == Primitive::rare_select && slot == 1;
      const std::int32_t user = moves ? owners[id] : is_slow_side ? position : -1;
      std::int32_t& owner = owners[instruction.operands[slot]];
      owner = owner == unused || owner == user ? user : -1;
    }
  }
  std::ranges::stable_sort(placed, {}, &std::pair<std::int32_t, Step>::first);
  std::ranges::transform(placed, steps.begin(), &std::pair<std::int32_t, Step>::second);
}

bool Uses::can_wait_for(std::int32_t load, std::int32_t position) const {
  const Instruction& user = code_[steps[position].id];
  const Form form = form_of(user);
  const bool is_whole = code_[load].bytes == unit_.bytes;
  return code_[load].bytes == form.memory_bytes(unit_.bytes) &&
         (is_whole || user.operands[form.memory_operand] == load);
}

void Uses::find_next_uses() {
  std::int32_t run_end = never;
  for (auto position = static_cast<std::int32_t>(steps.size()); position-- > 0;) {
    Step& step = steps[position];
    const Instruction& instruction = code_[step.id];
    Value& value = values[step.id];
    value.defined = position;
    // A load may wait for its one user, but not past a store or into a loop.
    if (is_marker(instruction.primitive) || is_write(instruction.primitive)) run_end = position;
    const bool waits = instruction.primitive == Primitive::load && counts_[step.id] == 1 &&
                       value.next_use < run_end && !is_value(instruction.operands[2]) &&
                       can_wait_for(step.id, value.next_use);
    if (waits || instruction.is_steady) {
      value.home = {Operand::Kind::tensor, instruction.pointer, instruction.offset};
    }
    for (int slot = 0; slot < 3; ++slot) {
      if (is_value(instruction.operands[slot]))
        step.next_uses[slot] = values[instruction.operands[slot]].next_use;
    }
    for (const std::int32_t operand : instruction.operands) {
      if (!is_value(operand)) continue;
      values[operand].next_use = position;
      ++counts_[operand];
      if (code_[operand].is_constant()) values[operand].home = {Operand::Kind::constant, operand};
    }
  }
  std::ranges::fill(counts_, 0);
}

// Rare paths do not count: they may spill as they like.
Uses::Invariants Uses::invariants(std::int32_t position, bool opmasks) {
  Invariants found;
  int live = 0;
  const auto takes_register = [&](std::int32_t id) {
    return values[id].home.kind == Operand::Kind::none && code_[id].primitive != Primitive::park;
  };
  for (auto step = steps.begin() + position + 1; code_[step->id].primitive != Primitive::leave; ++step) {
    const Instruction& instruction = code_[step->id];
    const auto& operands = instruction.operands;
    for (int slot = 0; slot < 3; ++slot) {
      const std::int32_t operand = operands[slot];
      if (!is_value(operand) || is_opmask(operand) != opmasks || code_[operand].primitive == Primitive::park)
        continue;
      if (values[operand].defined > position) {
        const bool is_repeated = std::ranges::find(operands, operand) != operands.begin() + slot;
        if (takes_register(operand) && step->next_uses[slot] == never && !is_repeated) --live;
      } else if (step->rare_select < 0 && counts_[operand]++ == 0) {
        found.ids.push_back(operand);
      }
    }
    if (takes_register(step->id) && !is_write(instruction.primitive) && is_opmask(step->id) == opmasks)
      ++live;
    if (step->rare_select < 0) found.pressure = std::max(found.pressure, live);
  }
  std::ranges::sort(found.ids, std::greater{}, [&](std::int32_t id) { return std::pair(counts_[id], id); });
  for (const std::int32_t id : found.ids) counts_[id] = 0;
  return found;
}

}  // namespace eltjit::jit

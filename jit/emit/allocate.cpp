#include "jit/emit/allocate.hpp"

#include <algorithm>
#include <climits>
#include <utility>

namespace eltjit::jit {
namespace {

using Kind = Operand::Kind;
using RegisterSet = std::uint64_t;
constexpr std::int32_t never = INT32_MAX;

class Allocator {
 public:
  Allocator(const Routine& routine, std::span<const std::int32_t> order, int registers, int vector_bytes,
            Machine& machine)
      : routine_(routine),
        code_(routine.code.instructions()),
        order_(order),
        machine_(machine),
        all_(only(registers) - 1),
        free_(all_),
        values_(code_.size()),
        next_uses_(order.size()) {
    find_uses(vector_bytes);
  }

  Spills run() {
    for (at_ = 0; at_ < std::ssize(order_); ++at_) {
      const std::int32_t id = order_[at_];
      const Instruction& instruction = code_[id];
      if (instruction.primitive == Primitive::enter) {
        enter(instruction);
      } else if (instruction.primitive == Primitive::leave) {
        leave(instruction);
      } else if (values_[id].home.kind == Kind::none) {
        emit(id);
      }
    }
    return spills_;
  }

 private:
  struct Value {
    Operand home;  // Where it is in memory, if anywhere.
    std::int32_t defined = -1;
    std::int32_t next_use = never;
    std::int32_t uses = 0;
    std::int32_t reg = -1;
  };

  struct Loop {
    std::int32_t begin;
    std::vector<std::int32_t> dead_slots;  // Of values from outside it, which its next trip reads again.
  };

  bool is_value(std::int32_t id) const { return id >= 0 && !is_marker(code_[id].primitive); }

  template <class Visit>
  void for_each_operand(std::int32_t position, Visit visit) const {
    for (const std::int32_t operand : code_[order_[position]].operands) {
      if (is_value(operand)) visit(operand);
    }
  }

  void find_uses(int vector_bytes) {
    std::int32_t run_end = never;
    for (auto position = static_cast<std::int32_t>(order_.size()); position-- > 0;) {
      const std::int32_t id = order_[position];
      const Instruction& instruction = code_[id];
      Value& value = values_[id];
      value.defined = position;
      // A load may wait for its one user, but not past a store or into a loop.
      if (is_marker(instruction.primitive) || is_write(instruction.primitive)) run_end = position;
      if (instruction.primitive == Primitive::load && value.uses == 1 && value.next_use < run_end) {
        const Form form = form_of(code_[order_[value.next_use]].primitive);
        if (instruction.bytes == (form.reads_quad ? 16 : vector_bytes / form.memory_divisor) &&
            (!form.reads_quad || code_[order_[value.next_use]].operands[1] == id)) {
          value.home = {Kind::tensor, instruction.tensor, instruction.offset};
        }
      }
      for (std::size_t slot = 0; slot < 3; ++slot) {
        if (is_value(instruction.operands[slot]))
          next_uses_[position][slot] = values_[instruction.operands[slot]].next_use;
      }
      for_each_operand(position, [&](std::int32_t operand) {
        values_[operand].next_use = position;
        ++values_[operand].uses;
        if (code_[operand].is_constant()) values_[operand].home = {Kind::constant, operand};
      });
    }
  }

  void hold(std::int32_t id, int reg) {
    values_[id].reg = reg;
    holders_[reg] = id;
    free_ &= ~only(reg);
  }

  void drop(int reg) {
    values_[holders_[reg]].reg = -1;
    free_ |= only(reg);
  }

  void evict(int reg) {
    Value& value = values_[holders_[reg]];
    if (value.home.kind == Kind::none && value.next_use != never) {
      if (free_slots_.empty()) free_slots_.push_back(spills_.slots++);
      value.home = {Kind::spill_slot, free_slots_.back()};
      free_slots_.pop_back();
      ++spills_.values;
      machine_.spill(value.home, reg);
    }
    drop(reg);
  }

  int take_register(RegisterSet locked) {
    if (free_ == 0) {
      int victim = -1;
      const auto rank = [&](int reg) {
        const Value& value = values_[holders_[reg]];
        return std::pair(value.home.kind != Kind::none, value.next_use);
      };
      for_each_member(all_ & ~locked & ~pinned_, [&](int reg) {
        if (victim < 0 || rank(reg) > rank(victim)) victim = reg;
      });
      evict(victim);
    }
    return std::countr_zero(free_);
  }

  void bring(std::int32_t id, RegisterSet& locked) {
    if (values_[id].reg < 0) {
      const int reg = take_register(locked);
      machine_.copy(reg, values_[id].home);
      hold(id, reg);
    }
    locked |= only(values_[id].reg);
  }

  void release(std::int32_t id) {
    Value& value = values_[id];
    if (value.reg >= 0 && !contains(pinned_, value.reg)) drop(value.reg);
    if (value.home.kind != Kind::spill_slot) return;
    const auto outer = std::find_if(loops_.begin(), loops_.end(),
                                    [&](const Loop& loop) { return loop.begin > value.defined; });
    (outer != loops_.end() ? outer->dead_slots : free_slots_).push_back(value.home.index);
    value.home = {};
  }

  // Which operand stays in memory, if any. May swap the first two.
  int choose_memory_operand(std::array<std::int32_t, 3>& ids, const Form& form) const {
    const auto is_in_memory = [&](int slot) {
      return is_value(ids[slot]) && values_[ids[slot]].reg < 0 &&
             std::count(ids.begin(), ids.end(), ids[slot]) == 1;
    };
    if (form.is_fused) return is_in_memory(2) ? 2 : is_in_memory(1) ? 1 : is_in_memory(0) ? 0 : -1;
    if (form.commutes && !is_in_memory(1)) std::swap(ids[0], ids[1]);
    return form.memory_operand >= 0 && is_in_memory(form.memory_operand) ? form.memory_operand : -1;
  }

  // Interleaved vectors use a constant in turn. Where a register is to spare, one load serves them all.
  bool is_worth_loading(std::int32_t id) const {
    const std::array<std::int32_t, 3>& operands = code_[order_[at_]].operands;
    const std::int32_t next_use = next_uses_[at_][std::ranges::find(operands, id) - operands.begin()];
    return next_use <= at_ + 2 && (free_ & (free_ - 1)) != 0;
  }

  // A fused multiply-add needs an operand's register for its result: a dead one's, one whose value is in
  // memory too, or a copy.
  int overwritten_register(Operands& operands, RegisterSet locked) {
    if ((locked & free_) != 0) return std::countr_zero(locked & free_);
    for (const Operand& operand : operands) {
      if (operand.kind == Kind::vector_register && !contains(pinned_, operand.index) &&
          values_[holders_[operand.index]].home.kind != Kind::none) {
        drop(operand.index);
        return operand.index;
      }
    }
    Operand& copied = *std::max_element(operands.begin(), operands.end(),
                                        [](const Operand& a, const Operand& b) { return a.kind < b.kind; });
    const int reg = take_register(locked);
    machine_.copy(reg, copied);
    copied = {Kind::vector_register, reg};
    return reg;
  }

  void emit(std::int32_t id) {
    const Instruction& instruction = code_[id];
    const Form form = form_of(instruction.primitive);
    std::array<std::int32_t, 3> ids = instruction.operands;
    int in_memory = choose_memory_operand(ids, form);
    if (in_memory >= 0 && is_worth_loading(ids[in_memory])) in_memory = -1;
    RegisterSet locked = 0;
    for_each_operand(at_, [&](std::int32_t operand) {
      locked |= values_[operand].reg >= 0 ? only(values_[operand].reg) : 0;
    });
    Operands operands;
    for (int slot = 0; slot < 3; ++slot) {
      if (!is_value(ids[slot])) continue;
      if (slot != in_memory) bring(ids[slot], locked);
      operands[slot] = slot == in_memory ? values_[ids[slot]].home
                                         : Operand{Kind::vector_register, values_[ids[slot]].reg};
    }
    if (instruction.bytes != 0) operands[2] = {Kind::tensor, instruction.tensor, instruction.offset};

    for (std::size_t slot = 0; slot < 3; ++slot) {
      const std::int32_t operand = instruction.operands[slot];
      if (!is_value(operand)) continue;
      values_[operand].next_use = next_uses_[at_][slot];
      // The slot of a memory operand is not yet free: the result's eviction could overwrite it.
      if (values_[operand].next_use == never && values_[operand].reg >= 0) release(operand);
    }
    const bool has_result = !is_write(instruction.primitive);
    const int result = !has_result     ? -1
                       : form.is_fused ? overwritten_register(operands, locked)
                                       : take_register(locked);
    machine_.encode(instruction, result, operands);
    if (has_result) hold(id, result);
    if (in_memory >= 0 && values_[ids[in_memory]].next_use == never) release(ids[in_memory]);
  }

  // The invariants of the innermost loop that starts here, the most used first, as many as fit.
  std::vector<std::int32_t> choose_pinned() {
    std::vector<std::int32_t> invariants;
    int live = 0;
    int pressure = 0;
    std::int32_t end = at_ + 1;
    for (; code_[order_[end]].primitive != Primitive::leave; ++end) {
      for_each_operand(end, [&](std::int32_t operand) {
        Value& value = values_[operand];
        if (value.defined > at_) {
          live -= value.home.kind == Kind::none && --value.uses == 0 ? 1 : 0;
        } else if (value.next_use == end &&
                   std::find(invariants.rbegin(), invariants.rend(), operand) == invariants.rend()) {
          invariants.push_back(operand);
          value.uses = 1;
        } else {
          ++value.uses;
        }
      });
      live += values_[order_[end]].home.kind == Kind::none && !is_write(code_[order_[end]].primitive) ? 1 : 0;
      pressure = std::max(pressure, live);
    }
    // An instruction may need all of its operands loaded, beside its result.
    const int registers = std::popcount(all_);
    const int all_fit = pressure + static_cast<int>(invariants.size()) < registers ? 1 : 0;
    const auto room =
        static_cast<std::size_t>(std::clamp(registers - pressure - 2 + all_fit, 0, registers - 4));
    if (invariants.size() > room) {
      std::partial_sort(invariants.begin(), invariants.begin() + static_cast<std::ptrdiff_t>(room),
                        invariants.end(), [&](std::int32_t a, std::int32_t b) {
                          return std::pair(values_[a].uses, a) > std::pair(values_[b].uses, b);
                        });
      invariants.resize(room);
    }
    return invariants;
  }

  void enter(const Instruction& instruction) {
    const Scope& scope = routine_.scopes[instruction.immediate];
    const std::vector<std::int32_t> kept =
        scope.height == 0 && scope.count > 1 ? choose_pinned() : std::vector<std::int32_t>{};
    for_each_member(all_ & ~free_, [&](int reg) {
      if (std::find(kept.begin(), kept.end(), holders_[reg]) == kept.end()) evict(reg);
    });
    for (const std::int32_t id : kept) bring(id, pinned_);
    loops_.push_back({at_, {}});
    machine_.enter(scope);
  }

  void leave(const Instruction& instruction) {
    machine_.leave(routine_.scopes[instruction.immediate]);
    // A loop may have made no trip, so only what it pinned is known to be in a register.
    for_each_member(all_ & ~free_, [&](int reg) {
      if (!contains(pinned_, reg) || values_[holders_[reg]].next_use == never) drop(reg);
    });
    pinned_ = 0;
    free_slots_.insert(free_slots_.end(), loops_.back().dead_slots.begin(), loops_.back().dead_slots.end());
    loops_.pop_back();
  }

  const Routine& routine_;
  const std::vector<Instruction>& code_;
  std::span<const std::int32_t> order_;
  Machine& machine_;
  RegisterSet all_;
  RegisterSet free_;
  RegisterSet pinned_ = 0;
  std::array<std::int32_t, 32> holders_{};
  std::vector<Value> values_;
  std::vector<std::array<std::int32_t, 3>> next_uses_;  // For each position, of each operand.
  std::vector<Loop> loops_;
  std::vector<std::int32_t> free_slots_;
  std::int32_t at_ = 0;
  Spills spills_;
};

}  // namespace

Spills allocate_and_emit(const Routine& routine, std::span<const std::int32_t> order, int registers,
                         int vector_bytes, Machine& machine) {
  return Allocator(routine, order, registers, vector_bytes, machine).run();
}

}  // namespace eltjit::jit

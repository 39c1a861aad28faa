#include "jit/emit/allocate.hpp"

#include "jit/emit/uses.hpp"

#include <algorithm>
#include <utility>

namespace eltjit::jit {
namespace {

using Kind = Operand::Kind;
using RegisterSet = std::uint64_t;
constexpr std::int32_t never = Uses::never;
// Opmask 0 cannot mask.
constexpr RegisterSet all_opmasks = (only(opmask_count) - 2) << first_opmask;

// How many of `registers` a loop can give to its invariants. Unless all of them fit, an instruction may have
// to load two operands; and any instruction may need three and a result.
std::size_t room_for(const Uses::Invariants& invariants, int registers) {
  const bool all_fit = invariants.pressure + std::ssize(invariants.ids) < registers;
  const int room = std::clamp(registers - invariants.pressure - (all_fit ? 1 : 2), 0, registers - 4);
  return std::min<std::size_t>(room, invariants.ids.size());
}

class Allocator {
 public:
  Allocator(const Routine& routine, std::span<const std::int32_t> order, int registers, Machine& machine)
      : routine_(routine),
        code_(routine.code.instructions()),
        machine_(machine),
        uses_(routine.code, order),
        values_(uses_.values),
        registers_(code_.size(), -1),
        vectors_(only(registers) - 1) {}

  Spills run(int first_slot) {
    spills_.slots = first_slot;
    for (at_ = 0; at_ < std::ssize(uses_.steps); ++at_) {
      const Uses::Step& step = uses_.steps[at_];
      const Instruction& instruction = code_[step.id];
      if (step.rare_select >= 0 && skip_.select < 0) begin_skip(step.rare_select);
      if (instruction.primitive == Primitive::enter) {
        enter(routine_.scopes[instruction.immediate]);
      } else if (instruction.primitive == Primitive::leave) {
        leave(routine_.scopes[instruction.immediate]);
      } else if (step.id == skip_.select) {
        end_skip();
      } else if (instruction.primitive == Primitive::assign) {
        assign(instruction.operands[0], instruction.operands[1]);
      } else if (instruction.primitive == Primitive::variable ||
                 instruction.primitive == Primitive::current) {
        copy(step.id, instruction.operands[0]);
      } else if (instruction.primitive == Primitive::park) {
        park(step.id, instruction.operands[0]);
      } else if (!has_home(step.id)) {
        emit(step.id);
      }
    }
    return spills_;
  }

 private:
  using Holders = std::array<std::int32_t, first_opmask + opmask_count>;

  struct Loop {
    std::int32_t begin;
    std::vector<std::int32_t> dead_slots;  // Of values from outside it, which its next trip reads again.
  };

  // The registers as a jump over a rare path leaves them.
  struct Skip {
    std::int32_t select = -1;
    Holders holders{};
    RegisterSet taken = 0;
    RegisterSet unsaved = 0;  // Those whose values are nowhere in memory.
  };

  bool has_home(std::int32_t id) const { return values_[id].home.kind != Kind::none; }
  bool is_dead(std::int32_t id) const { return values_[id].next_use == never; }
  RegisterSet class_of(std::int32_t id) const { return uses_.is_opmask(id) ? all_opmasks : vectors_; }
  Operand in_register(std::int32_t id) const { return {Kind::in_register, registers_[id]}; }

  void hold(std::int32_t id, int reg) {
    registers_[id] = reg;
    holders_[reg] = id;
    taken_ |= only(reg);
  }

  void drop(int reg) {
    registers_[holders_[reg]] = -1;
    taken_ &= ~only(reg);
  }

  void spill(std::int32_t id, int reg) {
    if (free_slots_.empty()) free_slots_.push_back(spills_.slots++);
    values_[id].home = {Kind::spill_slot, free_slots_.back()};
    free_slots_.pop_back();
    machine_.spill(values_[id].home, reg);
  }

  void evict(int reg) {
    const std::int32_t id = holders_[reg];
    if (!has_home(id) && !is_dead(id)) {
      if (skip_.select < 0) ++spills_.values;
      spill(id, reg);
    }
    drop(reg);
  }

  int take_register(RegisterSet allowed, RegisterSet locked) {
    if ((allowed & ~taken_) == 0) {
      int victim = -1;
      const auto rank = [&](int reg) {
        return std::pair(has_home(holders_[reg]), values_[holders_[reg]].next_use);
      };
      for_each_member(allowed & ~locked & ~pinned_, [&](int reg) {
        if (victim < 0 || rank(reg) > rank(victim)) victim = reg;
      });
      evict(victim);
    }
    return std::countr_zero(allowed & ~taken_);
  }

  void reload(std::int32_t id, int reg) {
    machine_.copy(reg, values_[id].home);
    hold(id, reg);
  }

  void bring(std::int32_t id, RegisterSet& locked) {
    if (registers_[id] < 0) reload(id, take_register(class_of(id), locked));
    locked |= only(registers_[id]);
  }

  void free_slot(std::int32_t id, std::vector<std::int32_t>& list) {
    if (values_[id].home.kind == Kind::spill_slot) list.push_back(std::exchange(values_[id].home, {}).index);
  }

  void release(std::int32_t id) {
    if (registers_[id] >= 0 && !contains(pinned_, registers_[id])) drop(registers_[id]);
    if (values_[id].home.kind != Kind::spill_slot) return;
    const auto outer =
        std::ranges::find_if(loops_, [&](const Loop& loop) { return loop.begin > values_[id].defined; });
    free_slot(id, outer != loops_.end() ? outer->dead_slots : free_slots_);
  }

  // The slot of a memory operand is not yet free: the result's eviction could overwrite it.
  void pass_operands(std::int32_t in_memory) {
    const Uses::Step& step = uses_.steps[at_];
    for (int slot = 0; slot < 3; ++slot) {
      const std::int32_t operand = code_[step.id].operands[slot];
      if (!uses_.is_value(operand)) continue;
      values_[operand].next_use = step.next_uses[slot];
      if (is_dead(operand) && operand != in_memory) release(operand);
    }
  }

  // Which operand stays in memory, if any. May swap the first two.
  int choose_memory_operand(std::array<std::int32_t, 3>& ids, const Form& form) const {
    const auto can_stay = [&](int slot) {
      return uses_.is_value(ids[slot]) && registers_[ids[slot]] < 0 && !uses_.is_opmask(ids[slot]) &&
             std::ranges::count(ids, ids[slot]) == 1;
    };
    if (form.is_fused()) return can_stay(2) ? 2 : can_stay(1) ? 1 : can_stay(0) ? 0 : -1;
    if (form.commutes && !can_stay(1)) std::swap(ids[0], ids[1]);
    return form.memory_operand >= 0 && can_stay(form.memory_operand) ? form.memory_operand : -1;
  }

  // Interleaved vectors use a constant in turn. Where a register is to spare, one load serves them all.
  // Neighbouring windows use a load within a few rounds of that.
  bool is_worth_loading(std::int32_t id) const {
    const Uses::Step& step = uses_.steps[at_];
    const std::array<std::int32_t, 3>& operands = code_[step.id].operands;
    const std::int32_t next_use = step.next_uses[std::ranges::find(operands, id) - operands.begin()];
    const RegisterSet free = vectors_ & ~taken_;
    return next_use <= at_ + (code_[id].is_steady ? 24 : 2) && (free & (free - 1)) != 0;
  }

  // For a result that needs an operand's register: a dead one's, one whose value is in memory too, or a copy.
  int overwritten_register(std::span<Operand> candidates, RegisterSet locked) {
    for (const Operand& operand : candidates) {
      if (!operand.is_in_memory() && !contains(taken_, operand.index)) return operand.index;
    }
    for (const Operand& operand : candidates) {
      if (!operand.is_in_memory() && !contains(pinned_, operand.index) && has_home(holders_[operand.index])) {
        drop(operand.index);
        return operand.index;
      }
    }
    Operand& copied = *std::ranges::max_element(candidates, {}, &Operand::kind);
    const int reg = take_register(vectors_ & ~locked, locked);
    machine_.copy(reg, copied);
    copied = {Kind::in_register, reg};
    return reg;
  }

  void emit(std::int32_t id) {
    const Instruction& instruction = code_[id];
    const Form form = form_of(instruction);
    std::array<std::int32_t, 3> ids = instruction.operands;
    const int memory_slot = choose_memory_operand(ids, form);
    const bool is_steered = instruction.bytes != 0 && uses_.is_value(ids[2]);
    const std::int32_t in_memory = is_steered                                              ? ids[2]
                                   : memory_slot < 0 || is_worth_loading(ids[memory_slot]) ? -1
                                                                                           : ids[memory_slot];
    RegisterSet locked = 0;
    for (const std::int32_t operand : ids) {
      if (operand >= 0 && registers_[operand] >= 0) locked |= only(registers_[operand]);
    }
    Operands operands;
    for (int slot = 0; slot < 3; ++slot) {
      if (!uses_.is_value(ids[slot])) continue;
      if (ids[slot] != in_memory) bring(ids[slot], locked);
      operands[slot] = ids[slot] == in_memory ? values_[in_memory].home : in_register(ids[slot]);
    }
    if (instruction.bytes != 0)
      operands[2] = {Kind::tensor, instruction.pointer, instruction.offset,
                     is_steered ? operands[2].index : -1};

    pass_operands(in_memory);
    const bool has_result = !is_write(instruction.primitive);
    const int result = !has_result ? -1
                       : form.overwritable > 0
                           ? overwritten_register(std::span(operands).first(form.overwritable), locked)
                           : take_register(class_of(id), locked);
    machine_.encode(instruction, result, operands);
    if (has_result) hold(id, result);
    if (in_memory >= 0 && is_dead(in_memory)) release(in_memory);
  }

  void copy(std::int32_t id, std::int32_t source) {
    const bool is_in_memory = registers_[source] < 0;
    const Operand from = is_in_memory ? values_[source].home : in_register(source);
    pass_operands(is_in_memory ? source : -1);
    const bool is_free = !is_in_memory && !contains(taken_, from.index);
    const int reg = is_free ? from.index : take_register(vectors_, is_in_memory ? 0 : only(from.index));
    if (!is_free) machine_.copy(reg, from);
    hold(id, reg);
    if (is_in_memory && is_dead(source)) release(source);
  }

  void park(std::int32_t id, std::int32_t offsets) {
    RegisterSet locked = 0;
    bring(offsets, locked);
    spill(id, registers_[offsets]);
    pass_operands(-1);
  }

  // Throughout its loop, a variable is either pinned or else in its spill slot.
  void assign(std::int32_t variable, std::int32_t value) {
    RegisterSet locked = 0;
    bring(value, locked);
    if (registers_[variable] >= 0) {
      machine_.copy(registers_[variable], in_register(value));
      free_slot(variable, free_slots_);
    } else {
      machine_.spill(values_[variable].home, registers_[value]);
    }
    pass_operands(-1);
  }

  bool is_last_use(std::int32_t usual, std::int32_t select) const {
    const std::int32_t position = values_[select].defined;
    return values_[usual].next_use == position && uses_.steps[position].next_uses[2] == never;
  }

  // The select's value starts as its usual side, which is all that a jump over the path leaves.
  void begin_skip(std::int32_t select) {
    const auto [mask, slow, usual] = code_[select].operands;
    RegisterSet locked = 0;
    bring(mask, locked);
    bring(usual, locked);
    int reg = registers_[usual];
    if (is_last_use(usual, select) && !contains(pinned_, reg)) {
      drop(reg);
    } else {
      reg = take_register(vectors_, locked);
      machine_.copy(reg, in_register(usual));
    }
    hold(select, reg);
    machine_.begin_skip(registers_[mask], code_[select].source);
    skip_ = {select, holders_, taken_, 0};
    for_each_member(taken_, [&](int held) { skip_.unsaved |= has_home(holders_[held]) ? 0 : only(held); });
  }

  // The path blends its own side in, and puts back all that it has moved.
  void end_skip() {
    const std::int32_t select = skip_.select;
    const auto [mask, slow, usual] = code_[select].operands;
    RegisterSet locked = 0;
    for (const std::int32_t id : {slow, mask, select}) bring(id, locked);
    machine_.encode(code_[select], registers_[select],
                    {in_register(mask), in_register(slow), in_register(select)});
    free_slot(select, free_slots_);
    pass_operands(-1);
    for_each_member(taken_, [&](int reg) {
      if (!contains(skip_.taken, reg) || holders_[reg] != skip_.holders[reg]) evict(reg);
    });
    for_each_member(skip_.taken, [&](int reg) {
      const std::int32_t id = skip_.holders[reg];
      if (!contains(taken_, reg) && !is_dead(id)) reload(id, reg);
      if (contains(skip_.unsaved, reg)) free_slot(id, free_slots_);
    });
    machine_.end_skip();
    skip_.select = -1;
  }

  std::vector<std::int32_t> choose_pinned() {
    Uses::Invariants vectors = uses_.invariants(at_, false);
    vectors.ids.resize(room_for(vectors, std::popcount(vectors_)));
    if (!routine_.code.unit().is_avx512) return std::move(vectors.ids);
    const Uses::Invariants masks = uses_.invariants(at_, true);
    std::copy_n(masks.ids.begin(), room_for(masks, std::popcount(all_opmasks)),
                std::back_inserter(vectors.ids));
    return std::move(vectors.ids);
  }

  void enter(const Scope& scope) {
    const std::vector<std::int32_t> kept =
        scope.is_innermost_loop() ? choose_pinned() : std::vector<std::int32_t>{};
    for_each_member(taken_, [&](int reg) {
      if (std::ranges::find(kept, holders_[reg]) == kept.end()) evict(reg);
    });
    for (const std::int32_t id : kept) bring(id, pinned_);
    loops_.push_back({at_, {}});
    machine_.enter(scope);
  }

  void leave(const Scope& scope) {
    machine_.leave(scope);
    // A loop may have made no trip, so only what it pinned is known to be in a register.
    for_each_member(taken_, [&](int reg) {
      if (!contains(pinned_, reg) || is_dead(holders_[reg])) drop(reg);
    });
    pinned_ = 0;
    free_slots_.insert(free_slots_.end(), loops_.back().dead_slots.begin(), loops_.back().dead_slots.end());
    loops_.pop_back();
  }

  const Routine& routine_;
  const std::vector<Instruction>& code_;
  Machine& machine_;
  Uses uses_;
  std::vector<Uses::Value>& values_;
  std::vector<int> registers_;  // Of each value, or -1.
  Holders holders_{};
  RegisterSet vectors_;
  RegisterSet taken_ = 0;
  RegisterSet pinned_ = 0;
  std::vector<Loop> loops_;
  Skip skip_;
  std::vector<std::int32_t> free_slots_;
  std::int32_t at_ = 0;
  Spills spills_;
};

}  // namespace

Spills allocate_and_emit(const Routine& routine, std::span<const std::int32_t> order, int registers,
                         Machine& machine) {
  const Spills spills = Allocator(routine, order, registers, machine).run(machine.begin(routine.code, order));
  machine.end();
  return spills;
}

}  // namespace eltjit::jit

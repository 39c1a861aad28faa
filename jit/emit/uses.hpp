// What the register allocator knows of a routine before it starts: when each value is needed.
#pragma once

#include "jit/emit/machine.hpp"

#include <climits>
#include <span>
#include <vector>

namespace eltjit::jit {

class Uses {
 public:
  static constexpr std::int32_t never = INT32_MAX;

  // One place in the order of execution.
  struct Step {
    std::int32_t id = -1;
    std::int32_t rare_select = -1;            // If it may be skipped: the instruction at which that ends.
    std::array<std::int32_t, 3> next_uses{};  // Of each operand, after this step.
  };

  struct Value {
    Operand home;  // Where it is in memory, if anywhere: a constant, or a load that its one user does itself.
    std::int32_t defined = -1;
    std::int32_t next_use = never;
  };

  struct Invariants {
    std::vector<std::int32_t> ids;  // The most used first.
    int pressure = 0;               // The most of the loop's own values that are live at once.
  };

  // The steps are `order`, except that what only a rare path needs moves to just before its select.
  Uses(const VectorCode& code, std::span<const std::int32_t> order);

  bool is_value(std::int32_t id) const { return id >= 0 && !is_marker(code_[id].primitive); }
  bool is_opmask(std::int32_t id) const { return unit_.is_opmask(code_[id].type); }

  // The opmasks, or the vectors, that the innermost loop entered at `position` takes from outside.
  Invariants invariants(std::int32_t position, bool opmasks);

  std::vector<Step> steps;
  std::vector<Value> values;  // As they stand before the first step.

 private:
  void gather_rare_paths();
  void find_next_uses();
  bool can_wait_for(std::int32_t load, std::int32_t position) const;

  const std::vector<Instruction>& code_;
  const VectorUnit& unit_;
  std::vector<std::int32_t> counts_;  // Of each value's uses.
};

}  // namespace eltjit::jit

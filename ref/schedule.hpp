// The order in which the interpreter works through a problem, once its extents are known.
#pragma once

#include "core/problem.hpp"
#include "ref/walk.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace eltjit::ref {

// One walk over a part of the space. It finishes some reductions, or else it writes some tensors.
struct Pass {
  core::Extents dims{};
  std::vector<int> axes;   // Fastest first. Reduced ones lead, so a reduction needs a single accumulator.
  std::int64_t terms = 1;  // Of each result of a reduction.
  std::vector<int> nodes;  // To evaluate. A reduction among them is an earlier pass's, and is looked up.
  std::vector<int> reductions;  // And scans, whose tables first get their terms, and are then added up.
  std::vector<int> tensors;
  // Or else it takes one share of a scatter, or finds a last writer. Its points then go in row-major order.
  int scattered = -1;
  int scatter = -1;  // The tensor.
};

// Where the results of a reduction are kept, in row-major order.
struct Table {
  Addressing addressing;
  std::int64_t size = 0;
};

// A box of indices in a written tensor's padding.
struct Padding {
  int tensor;
  Addressing addressing;
  Walk walk;
};

struct Schedule {
  static constexpr std::int64_t longest_batch = 1024;

  // `values` are read only if the problem has run-time extents.
  Schedule(const core::Problem& given, const std::int64_t* values);

  const Table& table_of(int node) const { return tables[table_numbers[node]]; }

  core::Problem problem;
  std::int64_t batch = 1;  // The most points that are evaluated together.
  std::vector<Addressing> addressings;
  std::vector<Table> tables;
  std::vector<int> table_numbers;  // For each node.
  // No pass reads an input after another may have replaced it.
  std::vector<Pass> passes;
  std::vector<Padding> paddings;
};

// The product of the space's extents on some axes.
std::int64_t count_on(core::AxisSet axes, const core::Problem& problem);

// A table's elements, and the index of one by its row-major position.
std::int64_t elements_of(const core::Tensor& table);
core::Extents index_at(const core::Tensor& table, std::int64_t element);

// The schedule of a problem that may have run-time extents. If it has, each run makes one of its own.
class Scheduler {
 public:
  explicit Scheduler(const core::Problem& problem);

  // Calls `use` with the schedule for a run's arguments.
  template <class Use>
  void with_schedule(void* const* arguments, Use use) const {
    if (constant_) return use(*constant_);
    use(Schedule(unbound_, static_cast<const std::int64_t*>(arguments[unbound_.tensors.size()])));
  }

 private:
  std::optional<Schedule> constant_;
  core::Problem unbound_;
};

}  // namespace eltjit::ref

// Grows a graph in which nearly every value is used.
#pragma once

#include "core/problem.hpp"
#include "tools/soak/random.hpp"
#include "tools/soak/scope.hpp"

#include <eltjit/program.hpp>

#include <vector>

namespace eltjit::soak {

class RandomGraph {
 public:
  // A value that is constant along some axes.
  struct Statistic {
    Value value;
    core::AxisSet axes;
  };

  RandomGraph(Random& random, const Features& features, Program& program, int rank,
              const std::vector<Value>& inputs);

  void add_operation();
  // A reduction, or a composition such as softmax. The space must have an axis.
  void add_reduction();
  // Each member is needed again after the total of them all, so no order of evaluation frees its register.
  void add_crowd(int members);
  void add_lookup(const Table& table, std::span<const std::int64_t> extents);
  // For a tensor of these extents. They are all inside it, unless `may_stray`.
  std::vector<Value> indices(std::span<const std::int64_t> extents, bool may_stray);
  // The next reductions will mostly be over these.
  void prefer_axes(core::AxisSet axes) { last_axes_ = axes; }

  // A value for one of the `remaining` outputs. The last takes in all that is still unused.
  Value result(int remaining);
  const std::vector<Statistic>& statistics() const { return statistics_; }

 private:
  Op pick_op();
  core::AxisSet pick_axes();
  Value constant_beside(const Value& other);
  Value fitted(Op op, const Value& operand);
  Value source();
  Value take();
  void keep(const Value& value);

  Random& random_;
  Features features_;
  Program& program_;
  int rank_;
  std::vector<Value> all_;
  std::vector<Value> unused_;
  std::vector<Statistic> statistics_;
  core::AxisSet last_axes_ = 0;
};

}  // namespace eltjit::soak

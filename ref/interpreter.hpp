// Runs a problem a batch of logical indices at a time: loads to f32, has each operation calculated, stores.
// Its memory does not grow with the tensors.
#pragma once

#include "core/problem.hpp"
#include "ref/scalar_operators.hpp"
#include "ref/walk.hpp"

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace eltjit::ref {

// Does one operation on a batch, and does not throw. Every array has room for a full batch.
using Calculator = std::function<void(Op, const Operands&, std::span<float> results)>;

class Interpreter {
 public:
  Interpreter(core::Problem problem, std::int64_t longest_batch);

  // The elements in a full batch.
  std::int64_t batch() const { return batch_; }

  // Throws Error if memory runs out, before it writes anything.
  void run(void* const* arguments, const Calculator& calculator) const;

 private:
  // One walk over the space, for the written tensors that have the same dims. Summed axes go fastest, so a
  // sum needs a single accumulator.
  struct Pass {
    std::vector<int> tensors;
    std::vector<int> nodes;
    std::vector<int> axes;
    std::int64_t terms = 1;  // Of each element of a sum.
  };

  // A part of a tensor that is all zeros: padding, or an empty sum.
  struct Zeros {
    int tensor;
    Addressing addressing;
    Walk walk;
  };

  class Execution;

  void plan_pass(std::vector<int> tensors);
  void plan_zeros(int tensor, bool is_empty_space);

  core::Problem problem_;
  std::int64_t batch_ = 1;
  std::vector<Addressing> addressings_;
  std::vector<Pass> passes_;
  std::vector<Zeros> zeros_;
};

}  // namespace eltjit::ref

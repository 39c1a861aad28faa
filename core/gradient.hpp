// Reverse mode.
#pragma once

#include "core/draft.hpp"

#include <eltjit/program.hpp>

#include <map>
#include <span>
#include <vector>

namespace eltjit::core {

struct WantedGradient {
  int input;
  Desc desc;  // Where the gradient is stored.
};

// Each with its input's Desc. Throws Error for an input that can have none.
std::vector<WantedGradient> gradients_of(const Program& program, std::span<const int> inputs);

// `gradient`, with a type and a layout of its own for each result.
Program backward_program(const Program& program, std::span<const WantedGradient> wanted);

// Where a value was broadcast its gradient is a sum, which is put off for as long as that costs nothing: in a
// program without reductions, until the store.
class Backpropagation {
 public:
  // A softmax among the forward nodes that are `at_hand` passes its gradient back by its result alone.
  Backpropagation(const detail::Graph& forward, Draft& draft, std::span<const WantedGradient> wanted,
                  std::span<const std::int32_t> at_hand = {});

  bool starts_from(std::int32_t node) const { return softmaxes_.contains(node); }
  // Which nodes of the draft the gradients need, if the `given` ones are read and not computed.
  std::vector<bool> needed(std::span<const std::int32_t> given) const;
  // Its inputs are the forward inputs, then the `tensors` that hold the `given` nodes, then the outputs'
  // gradients. A node of -1 is never read.
  Program program(std::span<const std::int32_t> given = {}, std::span<const Desc> tensors = {}) const;

 private:
  // A part of a node's gradient: the sum of `value` over those axes of `domain` along which the node is
  // constant.
  struct Term {
    Value value;
    AxisSet domain;
  };

  AxisSet axes(std::int32_t id) { return draft_.axes(draft_.value(id)); }
  void find_shortcuts(std::span<const std::int32_t> at_hand);
  void add_to(std::int32_t id, const Value& share, AxisSet domain);
  Term joined(std::int32_t id, AxisSet kept);
  void pass_back(std::int32_t id);
  void pass_back_scatter(std::int32_t last_share, std::size_t tensor);
  std::int32_t gradient_of_table(int input);
  Node with_twins(std::int32_t id, const std::map<std::int32_t, std::int32_t>& twins) const;
  std::vector<bool> needed(std::span<const std::int32_t> given,
                           const std::map<std::int32_t, std::int32_t>& twins) const;
  std::map<std::int32_t, std::int32_t> useful_twins(std::span<const std::int32_t> given) const;

  const detail::Graph& forward_;
  Draft& draft_;
  AxisSet whole_space_;
  std::vector<std::vector<Term>> terms_;  // Of each forward node, with no domain twice.
  std::vector<Written> results_;
  std::map<std::int32_t, std::int32_t> softmaxes_;  // For a softmax or its logarithm: its maximum.
  // For a function: the same again, from the steps of its slope. Derivatives use that, so the work is shared.
  std::map<std::int32_t, std::int32_t> twins_;
};

}  // namespace eltjit::core

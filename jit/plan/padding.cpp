#include "jit/plan/padding.hpp"

#include "jit/plan/tiling.hpp"

namespace eltjit::jit {
namespace {

// Whether every trip finds a tile at the same place in its block, so that it knows which points end a block.
bool keeps_place_in_block(const Nest& nest, const Surroundings& around, int tensor, std::int64_t block) {
  const auto keeps = [&](const Loop& loop) {
    // What follows the steps of a run-time extent goes one index at a time.
    const std::int64_t step = loop.extent.is_constant() ? loop.step : 1;
    return loop.trips() == 1 || (loop.strides[tensor] * step).is_multiple_of(block);
  };
  return around.all_loops(keeps) && std::ranges::all_of(nest.loops, keeps);
}

// Returns the outputs for which all tiles do.
TensorSet zero_in_tiles(Pass& pass) {
  TensorSet zeroed = 0;
  TensorSet missed = 0;
  for_each_nest(pass.root, [&](Nest& nest, const Surroundings& around) {
    for_each_member(nest.body->written & nest.borders_padding, [&](int tensor) {
      const bool can = keeps_place_in_block(nest, around, tensor, pass.tensors[tensor].block.size);
      (can ? nest.zeroed : missed) |= only(tensor);
    });
    zeroed |= nest.zeroed;
  });
  return zeroed & ~missed;
}

}  // namespace

void zero_padding(Pass& pass, std::span<const int> outputs, const Context& context) {
  const TensorSet zeroed = zero_in_tiles(pass);
  for (const int tensor : outputs) {
    if (contains(zeroed, tensor)) continue;
    std::shared_ptr<const Body> body;
    for (Box& box : cover_padding(context.space, pass.tensors, tensor, context.problem.tensors[tensor])) {
      if (!body)
        body = std::make_shared<Body>(make_zero_body({tensor, pass.tensors[tensor].type}, context.target));
      context.budget.spend(Budget::nest);
      pass.root.steps.emplace_back(make_nest(std::move(box), body, tensor, context.target))
          .nest()
          ->zeroes_padding = true;
    }
  }
}

}  // namespace eltjit::jit

#include "jit/plan/summation.hpp"

namespace eltjit::jit {
namespace {

struct ExactSum {
  Vec rounded;
  Vec error;
};

// Knuth's two-sum. An infinite or NaN sum has no error, so that it stays what it is.
ExactSum add_exactly(Vec a, Vec b) {
  const Vec sum = a + b;
  const Vec b_part = sum - a;
  const Vec error = (a - (sum - b_part)) + (b - b_part);
  return {sum, error & compare(error, Compare::eq, error)};
}

}  // namespace

Body make_flush_body(const SumLayout& layout) {
  Body body;
  body.purpose = "flush the partial sums";
  const Port partial{all_sums_tensor};
  const Port total{all_sums_tensor, DType::f32, layout.sums * layout.length};
  const Vec before = body.input(total);
  const ExactSum after = add_exactly(before, body.input(partial));
  body.results = {{total, after.rounded.id}, {partial, after.error.id}};
  body.measure();
  return body;
}

Body make_finish_body(const SumLayout& layout, std::span<const Binding> sums) {
  Body body;
  body.purpose = "finish the sums";
  const bool in_quads = layout.spacing == 1 && layout.spread % 4 == 0;
  for (std::int64_t sum = 0; sum < layout.sums; ++sum) {
    const auto part = [&](std::int64_t array, std::int64_t index) {
      return body.input(
          {partial_sums_tensor, DType::f32, array * layout.length + index * layout.spacing, in_quads});
    };
    Vec value = part(sum, 0);
    for (std::int64_t index = 1; index < layout.spread; ++index) value = value + part(sum, index);
    if (layout.has_totals) {
      Vec total = part(layout.sums + sum, 0);
      for (std::int64_t index = 1; index < layout.spread; ++index) {
        const ExactSum next = add_exactly(total, part(layout.sums + sum, index));
        total = next.rounded;
        value = value + next.error;
      }
      value = total + value;
    }
    body.results.push_back({sums[sum].port, value.id});
  }
  body.measure();
  return body;
}

}  // namespace eltjit::jit

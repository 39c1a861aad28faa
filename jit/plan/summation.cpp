#include "jit/plan/summation.hpp"

namespace eltjit::jit {
namespace {

struct ExactSum {
  Vec rounded;
  Vec error;
};

// Knuth's two-sum.
ExactSum add_exactly(Vec a, Vec b) {
  const Vec sum = a + b;
  const Vec b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

// The error of an infinite or NaN sum is NaN. Without it, the sum stays what it is.
Vec unless_nan(Vec error) { return error & compare(error, Compare::eq, error); }

// The sum of part(0) to part(count - 1), and nearly all that its roundings lost.
template <class Part>
ExactSum add_in_turn(std::int64_t count, Part part) {
  Vec total = part(0);
  Vec lost = total.constant(0);
  for (std::int64_t index = 1; index < count; ++index) {
    const ExactSum next = add_exactly(total, part(index));
    total = next.rounded;
    lost = index == 1 ? next.error : lost + next.error;
  }
  return {total, count == 1 ? lost : unless_nan(lost)};
}

}  // namespace

Body make_flush_body(const Target& target, const SumLayout& layout) {
  Body body("flush the partial sums", target);
  const Port partial{all_sums_tensor};
  const Port total{all_sums_tensor, DType::f32, layout.sums * layout.length};
  const Vec before = body.input(total);
  const ExactSum after = add_exactly(before, body.input(partial));
  body.output(total, after.rounded);
  body.output(partial, unless_nan(after.error));
  body.measure();
  return body;
}

Body make_finish_body(const Target& target, const SumLayout& layout, std::span<const Binding> sums) {
  Body body("finish the sums", target);
  const bool in_quads = layout.spacing == 1 && layout.spread % 4 == 0;
  for (std::int64_t sum = 0; sum < layout.sums; ++sum) {
    const auto part = [&](std::int64_t array, std::int64_t index) {
      return body.input(
          {partial_sums_tensor, DType::f32, array * layout.length + index * layout.spacing, in_quads});
    };
    Vec value = part(sum, 0);
    for (std::int64_t index = 1; index < layout.spread; ++index) value = value + part(sum, index);
    if (layout.has_totals) {
      const ExactSum total =
          add_in_turn(layout.spread, [&](std::int64_t index) { return part(layout.sums + sum, index); });
      value = total.rounded + (value + total.error);
    }
    body.output(sums[sum].port, value);
  }
  body.measure();
  return body;
}

Body make_combining_body(const Target& target, const Chunks& chunks, std::span<const Binding> sums) {
  Body body("add up the chunks", target);
  for (std::int64_t sum = 0; sum < chunks.sums; ++sum) {
    const ExactSum total =
        add_in_turn(chunks.count, [&](std::int64_t chunk) { return body.input(chunks.port(chunk, sum)); });
    body.output(sums[sum].port, total.rounded + total.error);
  }
  body.measure();
  return body;
}

}  // namespace eltjit::jit

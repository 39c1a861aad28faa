// Reductions, and the functions that are composed of them. A kernel sweeps a row once for each level of
// nested reductions, so each formula is as shallow as it can be, and so is its gradient.
#include "core/reductions.hpp"

#include "core/axes.hpp"
#include "core/builder.hpp"
#include "core/out_of_memory.hpp"

#include <limits>

namespace eltjit {

Value core::reduce(Op op, const Value& x, std::uint64_t payload) {
  return reporting_bad_alloc([&] {
    Builder builder({&x, 1});
    return builder.value({.kind = Node::Kind::reduction,
                          .op = op,
                          .type = x.type(),
                          .operands = {builder.node(x), -1, -1},
                          .payload = payload});
  });
}

namespace {

using core::Node;
using detail::AxisList;

Value as_float(const Value& x) { return cast(x, core::promoted(x.type(), DType::f32)); }
Value as_number(const Value& x) { return x.type() == DType::boolean ? as_float(x) : x; }

// Squares that overflowed give NaN. The 0 that rsqrt gives for them would pass for a result.
Value inverse_deviation(const Value& mean_square, const Value& epsilon) {
  using Limits = std::numeric_limits<float>;
  return select(mean_square < Limits::infinity(), rsqrt(mean_square + epsilon), Limits::quiet_NaN());
}

// The reductions over one list of axes.
class Over {
 public:
  Over(const AxisList& list, std::string_view user) : axes_(core::payload_of(list.axes(), user)) {}

  Value extreme(Op op, const Value& x) const {
    const Value found = core::reduce(op, as_number(x), axes_);
    // The extreme of nothing is an infinity, which as a boolean would always be true.
    return x.type() == DType::boolean ? clamp(found, 0, 1) : found;
  }
  Value sum(const Value& x) const {
    return core::reduce(Op::add, x.type() == DType::s32 ? cast(x, DType::s64) : as_number(x), axes_);
  }
  Value mean(const Value& x) const { return sum(x) / count(x); }

  // The logarithm of the sum of exp(x), where the largest x is 0. A 1 is taken out of each term near 1 and
  // counted apart, or a small rest would round away beside it.
  Value log_of_sum(const Value& shifted) const {
    const Value ones = cast(shifted > -0.125F, shifted.type());
    return log1p(sum(exp(shifted) - ones) + (sum(ones) - 1));
  }
  // Shifts, which change only the rounding of what is made from them, and so take no gradient.
  Value loose_max(const Value& x) const {
    return core::reduce(Op::max, as_float(x), axes_ | Node::loose_bit);
  }
  Value loose_mean(const Value& x) const {
    return core::reduce(Op::add, as_float(x), axes_ | Node::loose_bit) / count(x);
  }

 private:
  Value count(const Value& beside) const {
    return core::reporting_bad_alloc([&] {
      return core::Builder({&beside, 1})
          .value({.kind = Node::Kind::extent, .type = DType::s64, .payload = axes_});
    });
  }

  std::uint64_t axes_;
};

}  // namespace

Value reduce_sum(const Value& x, const AxisList& axes) { return Over(axes, "reduce_sum").sum(x); }

Value reduce_max(const Value& x, const AxisList& axes) {
  return Over(axes, "reduce_max").extreme(Op::max, x);
}

Value reduce_min(const Value& x, const AxisList& axes) {
  return Over(axes, "reduce_min").extreme(Op::min, x);
}

Value mean(const Value& x, const AxisList& axes) { return Over(axes, "mean").mean(x); }

Value softmax(const Value& x, const AxisList& axes) {
  const Over row(axes, "softmax");
  const Value power = exp(x - row.loose_max(x));
  return power * (1.0F / row.sum(power));
}

Value log_softmax(const Value& x, const AxisList& axes) {
  const Over row(axes, "log_softmax");
  const Value shifted = x - row.loose_max(x);
  return shifted - row.log_of_sum(shifted);
}

Value logsumexp(const Value& x, const AxisList& axes) {
  const Over row(axes, "logsumexp");
  const Value largest = row.loose_max(x);
  const Value shift = select(abs(largest) < std::numeric_limits<float>::infinity(), largest, 0.0F);
  return row.log_of_sum(x - shift) + shift;
}

// The sweep that finds the variance also finds what rounding took from the mean. So a large mean costs no
// accuracy, and a constant row gives zeros.
Value layer_norm(const Value& x, const AxisList& axes, const Value& epsilon) {
  const Over row(axes, "layer_norm");
  const Value deviation = x - row.loose_mean(x);
  const Value drift = row.mean(deviation);
  const Value scale = inverse_deviation(abs(row.mean(deviation * deviation) - drift * drift), epsilon);
  return deviation * scale - drift * scale;
}

Value rms_norm(const Value& x, const AxisList& axes, const Value& epsilon) {
  const Over row(axes, "rms_norm");
  const Value real = as_float(x);
  return real * inverse_deviation(row.mean(real * real), epsilon);
}

}  // namespace eltjit

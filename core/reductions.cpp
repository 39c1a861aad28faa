// Reductions, and the functions that are composed of them. A kernel sweeps a row once for each level of
// nested reductions, so each formula is as shallow as it can be, and so is its gradient.
#include "core/reductions.hpp"

#include "core/axes.hpp"
#include "core/builder.hpp"
#include "core/errors.hpp"
#include "core/out_of_memory.hpp"

#include <limits>

namespace eltjit {

Value core::position_over(std::uint64_t payload, const Value& beside) {
  return Builder({&beside, 1}).value({.kind = Node::Kind::index, .type = DType::s64, .payload = payload});
}

Value core::reduce(Reduction how, const Value& x, std::uint64_t payload) {
  return reporting_bad_alloc([&] {
    Builder builder({&x, 1});
    Node node{.kind = how >= Reduction::sum_up_to ? Node::Kind::scan : Node::Kind::reduction,
              .type = x.type(),
              .operands = {builder.node(x), -1, -1},
              .payload = payload | Node::payload_of(how)};
    if (how == Reduction::argmax || how == Reduction::argmin) {
      node.type = DType::s64;
      node.operands[1] = builder.node(position_over(payload, x));
    }
    return builder.value(node);
  });
}

namespace {

using core::Node;
using core::Reduction;
using detail::AxisList;

Value as_float(const Value& x) { return cast(x, core::promoted(x.type(), DType::f32)); }
Value as_number(const Value& x) { return x.type() == DType::boolean ? as_float(x) : x; }
Value as_term(const Value& x) { return x.type() == DType::s32 ? cast(x, DType::s64) : as_number(x); }

// Compilers evaluate arguments in different orders, and plans follow the order of nodes. So where that order
// would show, the formulas below make one step a statement.

// Squares that overflowed give NaN. The 0 that rsqrt gives for them would pass for a result.
Value inverse_deviation(const Value& mean_square, const Value& epsilon) {
  using Limits = std::numeric_limits<float>;
  const Value is_finite = mean_square < Limits::infinity();
  return select(is_finite, rsqrt(mean_square + epsilon), Limits::quiet_NaN());
}

struct Moments {
  Value deviation;  // From the centre,
  Value drift;      // which is so far below the mean.
  Value variance;
};

// The reductions over one list of axes.
class Over {
 public:
  Over(const AxisList& list, std::string_view user) : axes_(core::payload_of(list.axes(), user)) {}

  explicit Over(std::uint64_t payload) : axes_(payload) {}

  Value extreme(Reduction how, const Value& x) const {
    const Value found = core::reduce(how, as_number(x), axes_);
    // The extreme of nothing is an infinity, which as a boolean would always be true.
    return x.type() == DType::boolean ? clamp(found, 0, 1) : found;
  }
  Value place_of_extreme(Reduction how, const Value& x) const {
    return min(core::reduce(how, as_number(x), axes_), count(x) - 1);
  }
  // Integers have the quicker extremes.
  Value truth(Reduction how, const Value& x) const {
    return core::reduce(how, cast(cast(x, DType::boolean), DType::s32), axes_) > 0;
  }
  Value sum(const Value& x) const { return core::reduce(Reduction::sum, as_term(x), axes_); }
  Value running_sum(const Value& x) const { return core::reduce(Reduction::sum_up_to, as_term(x), axes_); }
  Value product(const Value& x) const { return core::reduce(Reduction::product, as_term(x), axes_); }
  Value mean(const Value& x) const { return sum(x) / count(x); }

  // The logarithm of the sum of exp(x), where the largest x is 0. A small rest would round away beside that
  // 1, so it is also added up alone. The gradient goes through the plain sum, which costs less.
  Value log_of_sum(const Value& shifted) const {
    const Value power = exp(shifted);
    const Value total = sum(power);
    const Value zero = total - loose_sum(power);
    const Value rest = loose_sum(select(shifted < 0, power, 0)) + zero;
    const Value excess = total - 1;
    return log1p(select(abs(excess) < 0.5F, rest, excess));
  }
  // A shift, which changes only the rounding of what is made from it, and so takes no gradient.
  Value loose_max(const Value& x) const {
    return core::reduce(Reduction::max, as_float(x), axes_ | Node::loose_bit);
  }

  Value softmax(const Value& x) const {
    const Value power = exp(x - loose_max(x));
    return power * (1.0F / sum(power));
  }
  Value log_softmax(const Value& x) const {
    const Value shifted = x - loose_max(x);
    return shifted - log_of_sum(shifted);
  }

  // Deviations are taken from a centre, so a large mean costs no accuracy. The planner knows this formula,
  // and takes all three of its reductions in one sweep.
  Moments moments(const Value& x, bool is_loose) const {
    const Value real = as_float(x);
    const Value deviation =
        real - core::reduce(Reduction::centre, real, axes_ | (is_loose ? Node::loose_bit : 0));
    const Value drift = mean(deviation);
    const Value mean_square = mean(deviation * deviation);
    return {deviation, drift, abs(mean_square - drift * drift)};
  }

 private:
  Value loose_sum(const Value& x) const { return core::reduce(Reduction::sum, x, axes_ | Node::loose_bit); }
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
  return Over(axes, "reduce_max").extreme(Reduction::max, x);
}

Value reduce_min(const Value& x, const AxisList& axes) {
  return Over(axes, "reduce_min").extreme(Reduction::min, x);
}

Value mean(const Value& x, const AxisList& axes) { return Over(axes, "mean").mean(x); }

Value variance(const Value& x, const AxisList& axes) {
  return Over(axes, "variance").moments(x, false).variance;
}

Value reduce_prod(const Value& x, const AxisList& axes) { return Over(axes, "reduce_prod").product(x); }

Value reduce_any(const Value& x, const AxisList& axes) {
  return Over(axes, "reduce_any").truth(Reduction::max, x);
}

Value reduce_all(const Value& x, const AxisList& axes) {
  return Over(axes, "reduce_all").truth(Reduction::min, x);
}

Value argmax(const Value& x, const AxisList& axes) {
  return Over(axes, "argmax").place_of_extreme(Reduction::argmax, x);
}

Value argmin(const Value& x, const AxisList& axes) {
  return Over(axes, "argmin").place_of_extreme(Reduction::argmin, x);
}

Value cumsum(const Value& x, const AxisList& axis) {
  if (axis.axes().size() != 1) core::reject("cumsum takes one axis, not ", axis.axes().size());
  return Over(axis, "cumsum").running_sum(x);
}

Value softmax(const Value& x, const AxisList& axes) { return Over(axes, "softmax").softmax(x); }

Value log_softmax(const Value& x, const AxisList& axes) { return Over(axes, "log_softmax").log_softmax(x); }

std::array<Value, 2> core::softmaxes_over(const Value& x, std::uint64_t payload) {
  return {Over(payload).softmax(x), Over(payload).log_softmax(x)};
}

Value logsumexp(const Value& x, const AxisList& axes) {
  const Over row(axes, "logsumexp");
  const Value largest = row.loose_max(x);
  const Value shift = select(abs(largest) < std::numeric_limits<float>::infinity(), largest, 0.0F);
  return row.log_of_sum(x - shift) + shift;
}

Value layer_norm(const Value& x, const AxisList& axes, const Value& epsilon) {
  const auto [deviation, drift, variance] = Over(axes, "layer_norm").moments(x, true);
  const Value scale = inverse_deviation(variance, epsilon);
  const Value scaled = deviation * scale;
  return scaled - drift * scale;
}

Value rms_norm(const Value& x, const AxisList& axes, const Value& epsilon) {
  const Over row(axes, "rms_norm");
  const Value real = as_float(x);
  return real * inverse_deviation(row.mean(real * real), epsilon);
}

}  // namespace eltjit

#include "core/ties.hpp"

#include "core/builder.hpp"
#include "core/reductions.hpp"

#include <array>
#include <limits>

namespace eltjit::core {
namespace {

Value is_nan(const Value& x) { return call(Op::ne, {x, x}); }

Value settle_pair(const Node& share, const Value& x, const Value& y, const Value& gradient, Ties ties) {
  const bool is_first = share.payload == share_of_x;
  const Value if_x_wins = is_first ? gradient : 0.0F;
  const Value if_y_wins = is_first ? 0.0F : gradient;

  const Value& low = share.op == Op::min ? x : y;
  const Value& high = share.op == Op::min ? y : x;
  Value part = select(ties == Ties::first ? low <= high : low < high, if_x_wins, if_y_wins);
  if (ties == Ties::split) {
    // Half of a subnormal may be rounded, so y takes the rest; but an infinity has no rest.
    const Value half = gradient * 0.5F;
    part = select(x == y, is_first ? half : select(half == gradient, half, gradient - half), part);
  }
  return select(is_nan(x), if_x_wins, part);
}

Value settle_reduced(AxisSet axes, const Value& x, const Value& extreme, const Value& gradient, Ties ties) {
  if (axes == 0) return gradient;
  const Value is_extreme = (x == extreme) | is_nan(x);
  if (ties == Ties::split)
    return select(is_extreme, gradient / reduce(Reduction::sum, cast(is_extreme, x.type()), axes), 0.0F);
  const Value position = position_over(axes, x);
  const Value winner =
      ties == Ties::first
          ? reduce(Reduction::min, select(is_extreme, position, std::numeric_limits<std::int64_t>::max()),
                   axes)
          : reduce(Reduction::max, select(is_extreme, position, -1), axes);
  return select(position == winner, gradient, 0.0F);
}

}  // namespace

Value tie_share(Op op, std::uint64_t whose, const Value& x, const Value& y, const Value& gradient) {
  Builder builder({&x, 1});
  return builder.value({.kind = Node::Kind::operation,
                        .op = op,
                        .type = x.type(),
                        .operands = {builder.node(x), builder.node(y), builder.node(gradient)},
                        .payload = whose});
}

Value settle(const Node& share, std::span<const Value, 3> operands, Ties ties) {
  return is_reduction_share(share)
             ? settle_reduced(share.axis_set(), operands[0], operands[1], operands[2], ties)
             : settle_pair(share, operands[0], operands[1], operands[2], ties);
}

}  // namespace eltjit::core

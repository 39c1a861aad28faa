#include "core/ties.hpp"

#include "core/axes.hpp"
#include "core/builder.hpp"
#include "core/reductions.hpp"

#include <array>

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

// The same as `holds`, but false where x is an input's padding, which must not take a real element's
// gradient.
Value where_real(const Value& holds, const Value& x) {
  Builder nodes({&x, 1});
  const Node choice = nodes[nodes.node(x)];
  if (choice.kind != Node::Kind::operation || choice.op != Op::select) return holds;
  const auto is_lookup = [&](std::int32_t id) { return nodes[id].kind == Node::Kind::lookup; };
  const Node chosen = nodes[choice.operands[1]];
  const bool is_padded =
      is_lookup(choice.operands[1]) ||
      (chosen.kind == Node::Kind::operation && chosen.op == Op::select && is_lookup(chosen.operands[1]));
  if (!is_padded || nodes[choice.operands[2]].kind != Node::Kind::constant) return holds;
  return select(nodes.value(choice.operands[0]), holds, cast(0, DType::boolean));
}

Value settle_reduced(AxisSet axes, const Value& x, const Value& extreme, const Value& gradient, Ties ties,
                     const Problem& space) {
  if (axes == 0) return gradient;
  const Value is_extreme = where_real((x == extreme) | is_nan(x), x);
  if (ties == Ties::split)
    return select(is_extreme, gradient / reduce(Reduction::sum, cast(is_extreme, x.type()), axes), 0.0F);
  const Value position = position_over(axes, x);
  const Value past_the_end = Builder({&x, 1}).value(extent_of(axes, space));
  const Value winner = ties == Ties::first
                           ? reduce(Reduction::min, select(is_extreme, position, past_the_end), axes)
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

Value settle(const Node& share, std::span<const Value, 3> operands, Ties ties, const Problem& space) {
  return is_reduction_share(share)
             ? settle_reduced(share.axis_set(), operands[0], operands[1], operands[2], ties, space)
             : settle_pair(share, operands[0], operands[1], operands[2], ties);
}

}  // namespace eltjit::core

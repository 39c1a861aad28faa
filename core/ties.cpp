#include "core/ties.hpp"

#include "core/graph.hpp"

#include <array>

namespace eltjit::core {

Value tie_share(Op op, int side, const Value& x, const Value& y, const Value& gradient) {
  return detail::ProgramAccess::operation(op, std::array{x, y, gradient}, side + 1);
}

Value settle(const Node& share, std::span<const Value, 3> operands, Ties ties) {
  const Value& x = operands[0];
  const Value& y = operands[1];
  const Value& gradient = operands[2];
  const bool is_first = share.payload == 1;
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
  const Value x_is_nan = call(Op::ne, {x, x});
  return select(x_is_nan, if_x_wins, part);
}

}  // namespace eltjit::core

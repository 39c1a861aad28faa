#include "tools/soak/random_graph.hpp"

#include "core/operators.hpp"

#include <limits>

namespace eltjit::soak {
namespace {

bool takes_only_integers(Op op) {
  const core::Typing typing = core::operator_of(op).typing;
  return typing == core::Typing::logical || typing == core::Typing::shift;
}

}  // namespace

RandomGraph::RandomGraph(Random& random, const Features& features, Program& program, int rank,
                         const std::vector<Value>& inputs)
    : random_(random), features_(features), program_(program), rank_(rank), all_(inputs), unused_(inputs) {}

Op RandomGraph::pick_op() {
  if (random_.chance(45))
    return random_.one_of({Op::add, Op::add, Op::sub, Op::mul, Op::mul, Op::min, Op::max});
  for (;;) {
    const core::Operator known = random_.pick(core::operators());
    if (known.op <= Op::softplus || (known.is_exact() ? features_.types : features_.functions))
      return known.op;
  }
}

Value RandomGraph::constant_beside(const Value& other) {
  using Limits = std::numeric_limits<float>;
  if (features_.types && core::is_integer(other.type()) && random_.chance(90)) {
    if (other.type() == DType::s64 && random_.chance(15)) return static_cast<std::int64_t>(random_.bits());
    if (random_.chance(15)) return static_cast<std::int32_t>(random_.bits());
    return random_.chance(50) ? random_.between(-70, 70)
                              : random_.one_of({0, 1, -1, 2, 8, 31, 32, 63, 64, 255});
  }
  if (random_.chance(5))
    return random_.one_of({Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), 1e-40F});
  if (random_.chance(40)) return random_.between(-300, 300) / 100.0;
  return random_.one_of({0.0F, -0.0F, 1.0F, -1.0F, 0.5F, 2.0F, 3.0F, 6.0F, 0.125F, 127.0F});
}

// The operand, in a type that the operator takes.
Value RandomGraph::fitted(Op op, const Value& operand) {
  if (takes_only_integers(op)) {
    const bool may_be_boolean = core::operator_of(op).typing == core::Typing::logical;
    if (core::is_integer(operand.type()) || (may_be_boolean && operand.type() == DType::boolean))
      return operand;
    return may_be_boolean && random_.chance(40) ? operand > 0.0F
                                                : cast(operand, random_.one_of({DType::s32, DType::s64}));
  }
  const bool is_too_wide = features_.types && !features_.functions && operand.type() == DType::f64 &&
                           !core::operator_of(op).is_exact();
  return is_too_wide ? cast(operand, DType::f32) : operand;
}

// A value that no tensor holds.
Value RandomGraph::source() {
  if (rank_ > 0 && random_.chance(60)) return program_.index(random_.between(-rank_, rank_ - 1));
  return program_.uniform(random_.chance(50) ? Value(static_cast<std::int64_t>(random_.bits()))
                                             : fitted(Op::shift_left, take()));
}

void RandomGraph::add_operation() {
  if (features_.types && random_.chance(10)) keep(source());
  if (features_.types && random_.chance(15)) {
    const DType type = random_.pick(core::types).type;
    return keep(cast(take(), type));
  }
  const Op op = pick_op();
  std::vector<Value> operands{fitted(op, take())};
  while (std::ssize(operands) < core::operator_of(op).arity()) {
    if (!unused_.empty() || random_.chance(65)) {
      operands.push_back(fitted(op, take()));
      continue;
    }
    const Value constant = constant_beside(operands[0]);
    const bool fits = !takes_only_integers(op) || core::is_integer(constant.type());
    operands.push_back(fits ? constant : fitted(op, take()));
  }
  random_.shuffle(operands);
  // A graph that is NaN everywhere would show nothing.
  if (op == Op::asin || op == Op::acos || op == Op::atanh) operands[0] = clamp(operands[0] * 0.25F, -1, 1);
  // The sign of a NaN is not promised.
  if (op == Op::copysign) operands[1] = select(call(Op::ne, {operands[1], operands[1]}), 1, operands[1]);
  const bool wants_positive = op == Op::sqrt || op == Op::rsqrt || op == Op::log || op == Op::log2 ||
                              op == Op::log10 || op == Op::log1p || op == Op::pow;
  if (wants_positive && random_.chance(85)) operands[0] = abs(operands[0]);
  keep(call(op, operands));
}

// Real programs reduce over the same axes again and again, and mostly over the last.
core::AxisSet RandomGraph::pick_axes() {
  if (last_axes_ != 0 && random_.chance(65)) return last_axes_;
  if (random_.chance(50)) return last_axes_ = 1U << (random_.chance(50) ? rank_ - 1 : random_.below(rank_));
  return last_axes_ = 1 + random_.below((1 << rank_) - 1);
}

void RandomGraph::add_reduction() {
  const core::AxisSet set = pick_axes();
  std::vector<int> axes;
  for (int axis = 0; axis < rank_; ++axis) {
    if ((set >> axis & 1U) != 0) axes.push_back(random_.chance(50) ? axis : axis - rank_);
  }
  random_.shuffle(axes);
  const Value x = take();
  if (random_.chance(35)) {
    const Value real = fitted(Op::exp, x);
    switch (random_.below(4)) {
      case 0: return keep(softmax(real, axes));
      case 1: return keep(log_softmax(real, axes));
      case 2: return keep(layer_norm(real, axes, 1e-3));
      default: return keep(rms_norm(real, axes, 1e-3));
    }
  }
  if (random_.chance(12)) return keep(cumsum(x, axes[0]));
  const auto reduce =
      random_.chance(65)
          ? random_.one_of({reduce_sum, reduce_sum, reduce_max, reduce_max, reduce_min, mean, logsumexp})
          : random_.one_of({variance, variance, argmax, argmin, reduce_prod, reduce_any, reduce_all});
  Value statistic = reduce(reduce == logsumexp ? fitted(Op::exp, x) : x, axes);
  if (random_.chance(25)) statistic = statistic * statistic + 1;
  statistics_.push_back({statistic, set});
  keep(random_.chance(60) ? call(random_.one_of({Op::sub, Op::mul, Op::min}), {x, statistic}) : statistic);
}

void RandomGraph::add_crowd(int members) {
  std::vector<Value> crowd;
  Value total = take();
  const bool is_whole = features_.types && random_.chance(50);
  for (int i = 0; i < members; ++i) {
    crowd.push_back(take() * (is_whole ? Value(i - 5) : Value(0.37 * i - 5)));
    total = random_.chance(80) ? total + crowd.back() : max(total, crowd.back());
    if (features_.types && random_.chance(30)) crowd.back() = crowd.back() < total;
  }
  random_.shuffle(crowd);
  for (const Value& member : crowd) total = total * (is_whole ? Value(-1) : Value(0.75)) - member;
  keep(total);
}

std::vector<Value> RandomGraph::indices(std::span<const std::int64_t> extents, bool may_stray) {
  std::vector<Value> indices;
  for (const std::int64_t extent : extents) {
    const bool is_last = indices.size() + 1 == extents.size();
    Value index = cast(random_.below(extent), DType::s32);
    if (rank_ > 0 && random_.chance(is_last ? 60 : 25)) {
      index = program_.index(is_last && random_.chance(80) ? rank_ - 1 : random_.below(rank_));
      if (random_.chance(30)) index = index * random_.one_of({1, 1, -1, 2}) + random_.between(-3, 3);
    } else if (random_.chance(90)) {
      index = fitted(Op::shift_left, take());
    }
    if (!may_stray) index = random_.chance(50) ? mod(index, extent) : clamp(index, 0, extent - 1);
    if (!may_stray && random_.chance(10)) program_.require(index >= 0, "an index is negative");
    indices.push_back(index);
  }
  return indices;
}

void RandomGraph::add_lookup(const Table& table, std::span<const std::int64_t> extents) {
  const bool may_stray = random_.chance(50);
  const std::vector<Value> at = indices(extents, may_stray);
  keep(may_stray ? table.at(at, random_.between(-2, 2)) : table.at(at));
}

Value RandomGraph::result(int remaining) {
  if (random_.chance(1)) return constant_beside(all_.front());
  Value value = take();
  while (remaining == 1 && !unused_.empty() && random_.chance(97)) value += take();
  return value;
}

Value RandomGraph::take() {
  if (unused_.empty() || random_.chance(10)) return random_.pick(all_);
  std::swap(unused_[random_.below(std::ssize(unused_))], unused_.back());
  Value value = unused_.back();
  unused_.pop_back();
  return value;
}

void RandomGraph::keep(const Value& value) {
  all_.push_back(value);
  unused_.push_back(value);
}

}  // namespace eltjit::soak

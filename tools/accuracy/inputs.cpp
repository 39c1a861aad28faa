#include "tools/accuracy/inputs.hpp"

#include <limits>
#include <random>
#include <span>

namespace eltjit::accuracy {
namespace {

constexpr std::size_t run_size = 128;

// A rank numbers the bit patterns in rising order, from the negative NaNs to the positive ones.
std::int64_t rank_of(float x) {
  return std::signbit(x) ? ~std::bit_cast<std::uint32_t>(x) : std::bit_cast<std::uint32_t>(-x);
}
float at_rank(std::uint32_t rank) {
  return std::bit_cast<float>(rank >> 31U != 0 ? rank & 0x7FFFFFFFU : ~rank);
}

// Over a run of neighbouring floats a smooth function is mostly a straight line, to within 1e-4 ULP.
// Three calls of libm then do for the whole run. Returns false, with nothing written, where they do not.
bool interpolate(const Claim& claim, std::span<const float> x, std::span<double> truths) {
  const auto truth = [&](double at) { return ref::true_value(claim.op, at); };
  const double first = truth(x.front());
  const double last = truth(x.back());
  if ((std::isinf(first) && first == last) || (std::isnan(first) && std::isnan(last))) {
    std::fill(truths.begin(), truths.end(), first);
    return true;
  }
  if (claim.bound.limit == 0 || std::signbit(first) != std::signbit(last)) return false;

  const double slope = (last - first) / (double{x.back()} - x.front());
  const auto line = [&](double at) { return std::copysign(first + slope * (at - x.front()), first); };
  const float middle = x[x.size() / 2];
  const bool straight = std::abs(line(middle) - truth(middle)) <= 1e-4 * ulp_at<float>(first);
  if (straight) std::transform(x.begin(), x.end(), truths.begin(), line);
  return straight;
}

template <class Real>
class Draw {
 public:
  explicit Draw(std::uint64_t seed) : random_(seed) {}

  Real operand() {
    using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
    switch (random_() % 5) {
      case 0: return std::bit_cast<Real>(static_cast<Bits>(random_()));
      case 1: return either_sign(std::exp2(between(-60, 60)));
      case 2: return either_sign(std::exp2(between(-6, 10)));
      case 3: return either_sign(1 + either_sign(std::exp2(between(-30, 0))));
      default: return between(-2, 2);
    }
  }

  // Mostly such that x^y is finite and not 0, and whole for a negative x.
  Real exponent_for(Real x) {
    using Limits = std::numeric_limits<Real>;
    const Real binade = between(Limits::min_exponent - Limits::digits - 2, Limits::max_exponent + 1);
    const Real y = random_() % 4 == 0 ? operand() : binade / std::log2(std::abs(x));
    return x < 0 ? std::rint(y) : y;
  }

  // Half of them are of a like size, where both operands matter.
  Real beside(Real x) { return random_() % 2 == 0 ? operand() : x * either_sign(std::exp2(between(-4, 4))); }

  Real between(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }

 private:
  Real either_sign(Real size) { return random_() % 2 == 0 ? size : -size; }

  std::mt19937_64 random_;
};

}  // namespace

Sweep::Sweep(const Claim& claim, std::uint32_t stride)
    : claim_(claim),
      stride_(stride),
      first_(std::isinf(claim.bound.low) ? 0 : rank_of(static_cast<float>(claim.bound.low))),
      last_(std::isinf(claim.bound.high) ? 0xFFFFFFFF : rank_of(static_cast<float>(claim.bound.high))) {
  if (claim.is_odd() || claim.is_even()) first_ = std::max(first_, rank_of(0));
}

void Sweep::fill(std::int64_t start, Batch<float>& batch) const {
  const auto origin = static_cast<std::uint32_t>(first_ + start * stride_);
  const auto count = static_cast<std::uint32_t>(std::min<std::int64_t>(size() - start, batch_size));
  for (std::uint32_t i = 0; i < count; ++i) batch.x[i] = at_rank(origin + i * stride_);
  std::fill(batch.x.begin() + count, batch.x.end(), batch.x[count - 1]);
  batch.y.fill(0);

  for (std::size_t run = 0; run < batch_size; run += run_size) {
    const auto x = std::span(batch.x).subspan(run, run_size);
    const auto truths = std::span(batch.truths).subspan(run, run_size);
    if (stride_ == 1 && count == batch_size && interpolate(claim_, x, truths)) continue;
    std::transform(x.begin(), x.end(), truths.begin(),
                   [&](double at) { return ref::true_value(claim_.op, at); });
  }
}

template <class Type>
void Samples<Type>::fill(std::int64_t start, Batch<Real>& batch) const {
  Draw<Real> draw(start);
  for (std::size_t i = 0; i < batch_size; ++i) {
    Real x = draw.operand();
    while (x < claim_.bound.low || x > claim_.bound.high) x = draw.operand();
    batch.x[i] = x;
    batch.y[i] = claim_.op == Op::pow   ? draw.exponent_for(x)
                 : claim_.op == Op::elu ? draw.between(0.1, 2)
                                        : draw.beside(x);
    batch.truths[i] = truth_of(claim_, x, batch.y[i]);
  }
}

template class Samples<float>;
template class Samples<double>;

}  // namespace eltjit::accuracy

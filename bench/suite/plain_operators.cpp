#include "bench/suite/plain_elements.hpp"
#include "bench/suite/plain_loops.hpp"

namespace eltjit::bench::plain {
namespace {

template <Op Operator>
float apply(float x, float y) {
  if (Operator == Op::add) return x + y;
  if (Operator == Op::mul) return x * y;
  // The two orders differ only at a NaN and at zeros of both signs, and there their union is right.
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(x < y ? x : y) |
                              std::bit_cast<std::uint32_t>(y < x ? y : x));
}

template <Op Operator>
void per_channel_loop(const core::Problem& problem, void* const* arguments) {
  each_place(problem.tensors[0], static_cast<float*>(arguments[2]),
             [p = typed<float, 3>(arguments)](Place at) {
               p[2][at.element] = apply<Operator>(p[0][at.element], p[1][at.channel]);
             });
}

template <Op Operator, class T>
void flat_loop(const core::Problem& problem, void* const* arguments) {
  each(length_of<T>(problem), [p = typed<T, 3>(arguments)](Index i) {
    if constexpr (std::integral<T> && Operator == Op::add) {
      p[2][i] =
          std::clamp<int>(p[0][i] + p[1][i], std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    } else if constexpr (std::integral<T> && Operator == Op::min) {
      p[2][i] = std::min(p[0][i], p[1][i]);
    } else {
      put(p[2][i], apply<Operator>(get(p[0][i]), get(p[1][i])));
    }
  });
}

template <Op Operator>
Loop flat_of(DType type) {
  // In the order of DType.
  constexpr std::array loops{flat_loop<Operator, float>, flat_loop<Operator, Bf16>, flat_loop<Operator, F16>,
                             flat_loop<Operator, std::int8_t>, flat_loop<Operator, std::uint8_t>};
  return loops.at(static_cast<std::size_t>(type));
}

template <float (*Function)(float)>
void function_loop(const core::Problem& problem, void* const* arguments) {
  each(length_of<float>(problem), [p = typed<float, 2>(arguments)](Index i) { p[1][i] = Function(p[0][i]); });
}

Index pixels_of(const core::Problem& problem) { return problem.dims[2] * problem.dims[3]; }

}  // namespace

Loop per_channel(Op op) {
  if (op == Op::add) return per_channel_loop<Op::add>;
  return op == Op::mul ? per_channel_loop<Op::mul> : per_channel_loop<Op::min>;
}

Loop flat(Op op, DType type) {
  if (op == Op::min) return flat_loop<Op::min, std::uint8_t>;
  return op == Op::add ? flat_of<Op::add>(type) : flat_of<Op::mul>(type);
}

Loop function(Op op) {
  if (op == Op::tanh) return function_loop<tanhf>;
  if (op == Op::exp) return function_loop<expf>;
  return op == Op::log ? function_loop<logf> : function_loop<erff>;
}

void copy(const core::Problem& problem, void* const* arguments) {
  each(length_of<float>(problem), [p = typed<float, 2>(arguments)](Index i) { p[1][i] = p[0][i]; });
}

void fill(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 2>(arguments);
  std::fill_n(p[1], length_of<float>(problem), float{*p[0]});
}

void scaled_s8_add(const core::Problem& problem, void* const* arguments) {
  const auto scales = typed<float, 2>(arguments + 2);
  each(length_of<std::int8_t>(problem),
       [p = typed<std::int8_t, 5>(arguments), first = *scales[0], second = *scales[1]](Index i) {
         put(p[4][i], get(p[0][i]) * first + get(p[1][i]) * second);
       });
}

void add_nchw(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 3>(arguments);
  each_place(problem.tensors[2], p[2], [p, pixels = pixels_of(problem)](Place at) {
    p[2][at.element] = p[0][at.element] + p[1][at.channel * pixels + at.pixel];
  });
}

void copy_from_nchw(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 2>(arguments);
  each_place(problem.tensors[1], p[1], [p, pixels = pixels_of(problem)](Place at) {
    p[1][at.element] = p[0][at.channel * pixels + at.pixel];
  });
}

void copy_to_nchw(const core::Problem& problem, void* const* arguments) {
  each_place(problem.tensors[0], nullptr,
             [p = typed<float, 2>(arguments), pixels = pixels_of(problem)](Place at) {
               p[1][at.channel * pixels + at.pixel] = p[0][at.element];
             });
}

void sum(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 2>(arguments);
  std::vector<double> sums = channel_sums(problem.tensors[0], [p](Place at) { return p[0][at.element]; });
  const Index kept = length_of<float>(problem);
  for (Index first = kept; first < std::ssize(sums); first += kept) {
    each(kept, [&](Index c) { sums[c] += sums[first + c]; });
  }
  std::copy_n(sums.begin(), kept, p[1]);
}

void per_channel_mul_backward(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 5>(arguments);
  std::ranges::copy(channel_sums(problem.tensors[0],
                                 [x = p[0], y = p[1], dz = p[2], dx = p[3]](Place at) {
                                   dx[at.element] = dz[at.element] * y[at.channel];
                                   return dz[at.element] * x[at.element];
                                 }),
                    p[4]);
}

void gather(const core::Problem& problem, void* const* arguments) {
  const auto* places = static_cast<const std::int32_t*>(arguments[0]);
  const auto* table = static_cast<const float*>(arguments[1]);
  auto* __restrict z = static_cast<float*>(arguments[2]);
  for (std::int64_t i = 0; i < problem.dims[0]; ++i) z[i] = table[places[i]];
}

void embedding_backward(const core::Problem& problem, void* const* arguments) {
  const auto* ids = static_cast<const std::int32_t*>(arguments[0]);
  const auto* dz = static_cast<const float*>(arguments[2]);
  auto* __restrict table = static_cast<float*>(arguments[3]);
  const std::int64_t width = problem.dims[1];
  std::fill_n(table, problem.tensors[3].dims[0] * width, 0.0F);
  for (std::int64_t token = 0; token < problem.dims[0]; ++token) {
    for (std::int64_t i = 0; i < width; ++i) table[ids[token] * width + i] += dz[token * width + i];
  }
}

}  // namespace eltjit::bench::plain

// The element types and the walks that the plain loops share.
#pragma once

#include "core/problem.hpp"

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <vector>

namespace eltjit::bench::plain {

using Index = std::int64_t;

struct Bf16 {
  std::uint16_t bits;
};
struct F16 {
  std::uint16_t bits;
};

inline float get(float x) { return x; }
inline float get(Bf16 x) { return std::bit_cast<float>(std::uint32_t{x.bits} << 16U); }
inline float get(F16 x) { return _cvtsh_ss(x.bits); }
inline float get(std::int8_t x) { return x; }
inline float get(std::uint8_t x) { return x; }

inline void put(float& z, float x) { z = x; }
inline void put(Bf16& z, float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  z.bits = (std::isnan(x) ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16U & 1U)) >> 16U;
}
inline void put(F16& z, float x) { z.bits = _cvtss_sh(x, _MM_FROUND_TO_NEAREST_INT); }
template <std::integral Byte>
void put(Byte& z, float x) {
  constexpr float lowest = std::is_signed_v<Byte> ? -128 : 0;
  const float number = std::isnan(x) ? 0 : x;
  z = static_cast<Byte>(static_cast<int>(std::rint(std::min(std::max(number, lowest), lowest + 255))));
}

// The first `Count` arguments, typed.
template <class T, std::size_t Count>
std::array<T*, Count> typed(void* const* arguments) {
  std::array<T*, Count> pointers{};
  for (std::size_t i = 0; i < Count; ++i) pointers[i] = static_cast<T*>(arguments[i]);
  return pointers;
}

// Calls `body(i)` for i below `count`, which the compiler may take to be independent.
template <class Body>
void each(Index count, Body body) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) body(i);
}

template <class T>
Index length_of(const core::Problem& problem) {
  return problem.tensors.back().bytes / static_cast<Index>(sizeof(T));
}

// A place in a 4-D tensor.
struct Place {
  Index element;
  Index channel;  // n * C + c.
  Index pixel;    // h * W + w.
};

template <Index Lanes, class Body>
void each_in_blocks(Index images, Index channels, Index pixels, float* padded, Body body) {
  Index element = 0;
  for (Index n = 0; n < images; ++n) {
    for (Index c = 0; c < channels; c += Lanes) {
      const auto block = [=](Index lanes) {
        for (Index pixel = 0; pixel < pixels; ++pixel) {
          const Index first = element + pixel * Lanes;
          each(lanes, [=](Index lane) { body(Place{first + lane, n * channels + c + lane, pixel}); });
          if (padded != nullptr) std::fill(padded + first + lanes, padded + first + Lanes, 0.0F);
        }
      };
      c + Lanes <= channels ? block(Lanes) : block(channels - c);
      element += pixels * Lanes;
    }
  }
}

// Visits a tensor in the order of its memory, and zeroes the padding of `padded`, if that is not null.
template <class Body>
[[gnu::flatten]] void each_place(const core::Tensor& tensor, float* padded, Body body) {
  const Index images = tensor.dims[0];
  const Index channels = tensor.dims[1];
  const Index pixels = tensor.dims[2] * tensor.dims[3];
  if (tensor.block_on(1) == 16) return each_in_blocks<16>(images, channels, pixels, padded, body);
  if (tensor.block_on(1) == 8) return each_in_blocks<8>(images, channels, pixels, padded, body);
  if (tensor.strides[1] != 1) {
    for (Index channel = 0; channel < images * channels; ++channel) {
      each(pixels, [=](Index pixel) { body(Place{channel * pixels + pixel, channel, pixel}); });
    }
    return;
  }
  for (Index n = 0; n < images; ++n) {
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      each(channels, [=](Index c) {
        body(Place{(n * pixels + pixel) * channels + c, n * channels + c, pixel});
      });
    }
  }
}

// For each image and channel, the sum in double of `term(place)`.
template <class Term>
std::vector<double> channel_sums(const core::Tensor& tensor, Term term) {
  std::vector<double> sums(tensor.dims[0] * tensor.dims[1]);
  if (tensor.blocks.empty() && tensor.strides[1] != 1) {
    const Index pixels = tensor.dims[2] * tensor.dims[3];
    for (Index channel = 0; channel < std::ssize(sums); ++channel) {
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (Index pixel = 0; pixel < pixels; ++pixel)
        sum += term(Place{channel * pixels + pixel, channel, pixel});
      sums[channel] = sum;
    }
  } else {
    each_place(tensor, nullptr, [=, sum = sums.data()](Place at) { sum[at.channel] += term(at); });
  }
  return sums;
}

}  // namespace eltjit::bench::plain

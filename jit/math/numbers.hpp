// What differs between f32 and f64, so that one formula can serve both.
#pragma once

#include "jit/vector/operations.hpp"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace eltjit::jit::math {

inline bool is_f32(Vec x) { return x.type == Type::f32; }

template <class T>
T by_type(Vec x, T f32, T f64) {
  return is_f32(x) ? f32 : f64;
}

inline int mantissa_bits(Vec x) { return by_type(x, 23, 52); }
inline int exponent_bias(Vec x) { return by_type(x, 127, 1023); }
inline double two_to(int exponent) { return std::ldexp(1.0, exponent); }

// A list of constants for each type. Each call takes those of x's type.
struct Numbers {
  std::initializer_list<float> f32 = {};
  std::initializer_list<double> f64 = {};

  std::size_t size(Vec x) const { return by_type(x, f32.size(), f64.size()); }
  double value(Vec x, std::size_t i) const { return is_f32(x) ? f32.begin()[i] : f64.begin()[i]; }
  Vec at(Vec x, std::size_t i) const { return x.constant(value(x, i)); }

  // From one of the tables of `entries` numbers that the list holds in turn, by the low bits of x.
  Vec look_up(Vec x, std::size_t entries, std::size_t table = 0) const {
    return is_f32(x) ? lookup(std::span(f32).subspan(table * entries, entries), x)
                     : lookup(std::span(f64).subspan(table * entries, entries), x);
  }
};

}  // namespace eltjit::jit::math

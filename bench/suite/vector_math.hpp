// glibc's libmvec and SLEEF as rivals for the functions, if the build found them.
#pragma once

#include "bench/harness/comparison.hpp"

namespace eltjit::bench {

inline constexpr const char* libmvec_name = "libmvec";

// For tanh, exp, log or erf of a dense f32 tensor whose length is a multiple of 16.
void add_vector_math(Comparison& comparison, Op op);

// Gives each contender its worst error, over every 257th float of a magnitude in [2^-15, 11).
void measure_errors(Comparison& comparison, Op op);

}  // namespace eltjit::bench

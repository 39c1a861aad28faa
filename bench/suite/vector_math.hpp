// glibc's libmvec and SLEEF as rivals for the functions, if the build found them.
#pragma once

#include "bench/harness/comparison.hpp"

namespace eltjit::bench {

// For a function of dense f32 or f64 tensors whose length is a multiple of 16. gelu, sigmoid and silu are
// composed of erf and exp.
void add_vector_math(Comparison& comparison, Op op);

// Gives each contender its worst error in f32, over every 257th float of a magnitude in [2^-15, 11).
void measure_errors(Comparison& comparison, Op op);

}  // namespace eltjit::bench

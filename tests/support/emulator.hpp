// The faults of the AVX-512 emulator that generated code cannot avoid. Each is found by trying its one
// instruction, so on a real CPU the tests leave nothing out.
#pragma once

#include <eltjit/kernel.hpp>

namespace eltjit::test {

// Whether this CPU is Bochs, where times mean nothing.
bool is_emulated();

// Bochs 2.7's vcvtps2ph rounds ties away from zero.
bool rounds_f16_ties_away(Backend backend);

// What a store and a load make of `value`: the contract's rounding, but for that fault.
float stored_by(Backend backend, DType type, float value);

// Its vgetmantpd doubles the mantissa of a subnormal, and its vrsqrt14ps is wrong for odd powers of two.
// `x` is the first operand.
bool is_misemulated(Op op, DType type, const Options& options, double x);

// Its vpsravq takes a count of 64 for 0.
bool ignores_a_shift_by_64(Backend backend);

// Its x87 logarithm and arctangent have 50 bits or fewer, too few for long double to judge an f64 function
// that needs one.
bool has_coarse_truth(Op op, DType type);

}  // namespace eltjit::test

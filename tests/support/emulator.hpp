// The fault of the AVX-512 emulator that generated code cannot avoid.
#pragma once

#include <eltjit/kernel.hpp>

namespace eltjit::test {

// Bochs 2.7's vcvtps2ph rounds ties away from zero. This tries that one instruction; on a real CPU it is
// false.
bool rounds_f16_ties_away(Backend backend);

// What a store and a load make of `value`: the contract's rounding, but for that fault.
float stored_by(Backend backend, DType type, float value);

}  // namespace eltjit::test

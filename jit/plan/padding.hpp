// The padding of a blocked output is written as zeros.
#pragma once

#include "jit/plan/context.hpp"
#include "jit/plan/plan.hpp"

#include <span>

namespace eltjit::jit {

// Tiles zero the padding that they border on, while its lines are at hand. Where some cannot, further nests
// do.
void zero_padding(Pass& pass, std::span<const int> outputs, const Context& context);

}  // namespace eltjit::jit

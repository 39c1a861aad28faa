#pragma once

#include "core/problem.hpp"

#include <eltjit/program.hpp>

#include <cstdint>

namespace eltjit::core {

// A reduction or a scan of `x`, in its own type, over the axes that `payload` names.
Value reduce(Reduction how, const Value& x, std::uint64_t payload);

// The softmax and its logarithm.
std::array<Value, 2> softmaxes_over(const Value& x, std::uint64_t payload);

// Each point's row-major position over those axes, in the program of `beside`.
Value position_over(std::uint64_t payload, const Value& beside);

}  // namespace eltjit::core

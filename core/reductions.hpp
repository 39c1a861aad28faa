#pragma once

#include <eltjit/program.hpp>

#include <cstdint>

namespace eltjit::core {

// add, max or min of `x`, in its own type, over the axes that `payload` names.
Value reduce(Op op, const Value& x, std::uint64_t payload);

}  // namespace eltjit::core

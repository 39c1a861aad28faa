#pragma once

#include <eltjit/program.hpp>

#include <span>

namespace eltjit::core {

struct WantedGradient {
  int input;
  Desc desc;  // Where the gradient is stored.
};

// `gradient`, with a type and a layout of its own for each result.
Program differentiate(const Program& program, std::span<const WantedGradient> wanted);

}  // namespace eltjit::core

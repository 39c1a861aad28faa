// Staging: values that depend only on broadcast inputs are computed once, onto the stack. Hoisting alone
// cannot do that where they vary along the innermost loop, as a channel's scale does in nhwc.
#pragma once

#include "jit/plan/body.hpp"

#include <optional>
#include <span>

namespace eltjit::jit {

struct Staging {
  AxisSet axes = 0;             // The values vary along no others.
  std::vector<Binding> values;  // Empty where staging would not pay.
};

// The axes along which a tensor is not broadcast or summed.
AxisSet varying_axes(const core::Problem& problem, const core::Extents& dims);

// What to stage for `wanted`: along `axes`, or else along those that spare the most operations.
Staging choose_staging(const core::Problem& problem, std::span<const Binding> wanted,
                       std::optional<AxisSet> axes);

}  // namespace eltjit::jit

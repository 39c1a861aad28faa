// From a pass of the plan to a routine.
#pragma once

#include "jit/lower/routine.hpp"
#include "jit/plan/plan.hpp"

namespace eltjit::jit {

struct Variant {
  bool threaded = false;  // The routine does only the steps that it is given.
  bool hoists = true;
};

Routine lower(const Pass& pass, const core::Problem& problem, Isa isa, const Variant& variant);

}  // namespace eltjit::jit

// From a stage to its loops: chunks, blocks inside those, and the nests of each phase inside those.
#pragma once

#include "jit/plan/plan.hpp"
#include "jit/plan/stages.hpp"
#include "jit/plan/workspace.hpp"

namespace eltjit::jit {

Pass make_pass(Context& context, const Stage& stage, Workspace& workspace);

}  // namespace eltjit::jit

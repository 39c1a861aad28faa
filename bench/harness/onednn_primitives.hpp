// A tape as oneDNN primitives, called directly: eltjit's own fallback plays no part.
#pragma once

#include "bench/harness/tape.hpp"
#include "bench/harness/timer.hpp"

namespace eltjit::bench {

struct Primitives {
  Job prepare;  // Makes the primitives and their memory, and runs the saved steps.
  Job run;
  std::string implementations;  // Their names, each once.
  int count = 0;
  int without_jit = 0;
};

// With `post_ops`, operators that follow a binary one become part of it. Empty if oneDNN refuses a step.
std::optional<Primitives> make_primitives(const Tape& tape, const Arguments& arguments, bool post_ops);

}  // namespace eltjit::bench

// Lets an ISA with opmasks apply a comparison's result without first making a vector of it.
#pragma once

#include "jit/vector_code.hpp"

namespace eltjit::jit {

// Turns bitwise operations on a comparison into `keep_where` and `set_where`. A comparison that has no other
// use is then dead.
void fuse_comparisons(VectorCode& code);

}  // namespace eltjit::jit

// Making an operation legal, which `emit` does for each as it is appended. First the target expands what it
// lacks into other operations. Then what is left is split, if it is wide, into one for each half.
#pragma once

#include "jit/vector/operations.hpp"

namespace eltjit::jit {

struct Operation {
  Primitive primitive;
  Type type;
  Vec a, b, c;
  std::uint64_t immediate;
};

// Each gives nothing for an operation that is one of its instructions.
Vec expand_for_avx2(const Operation& operation);
Vec expand_for_avx512(const Operation& operation);

}  // namespace eltjit::jit

// The memory through which a pass hands values on to later ones.
#pragma once

#include "jit/plan/stages.hpp"

#include <map>
#include <vector>

namespace eltjit::jit {

// Values of one type and one set of axes share a buffer, and take turns at its layers. So a pass needs few
// tensors, however many values it reads.
struct Workspace {
  struct Entry {
    std::size_t buffer = 0;
    int layer = 0;
  };

  std::vector<Tensor> buffers;
  std::map<std::int32_t, Entry> saved;
  // The first chunk's tuple of each carried reduction. Each further chunk has the buffer's layers again.
  std::map<std::int32_t, Entry> chunks;
  Size bytes = 0;
};

Workspace lay_out_workspace(const Context& context, std::span<const Stage> stages);

}  // namespace eltjit::jit

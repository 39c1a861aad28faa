#include "jit/plan/workspace.hpp"

#include <algorithm>

namespace eltjit::jit {

// Until `finish`, places count from where the lasting buffers begin, and chunks lie below that.
std::size_t Workspace::add(Tensor& tensor, bool holds_chunks) {
  const Size bytes = round_up(tensor.buffer_bytes(), 8);
  if (holds_chunks) {
    chunks_end_ += bytes.constant();
    chunks_bytes_ = std::max(chunks_bytes_, chunks_end_);
    tensor.place = -chunks_end_;
  } else {
    tensor.place = lasting_bytes_;
    lasting_bytes_ += bytes;
  }
  buffers_.push_back(tensor);
  return buffers_.size() - 1;
}

Size Workspace::finish(std::vector<Pass>& passes) const {
  for (Pass& pass : passes) {
    for (Tensor& tensor : pass.tensors) {
      if (tensor.kind == Tensor::Kind::workspace) tensor.place += chunks_bytes_;
    }
  }
  return lasting_bytes_ + chunks_bytes_;
}

}  // namespace eltjit::jit

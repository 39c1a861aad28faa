// Where a descriptor's elements lie, by brute force.
#pragma once

#include "core/problem.hpp"

#include <algorithm>
#include <vector>

namespace eltjit::fuzz {

// Sorted, in elements. Empty for a tensor too large to walk.
inline std::vector<std::int64_t> offsets_of(const Desc& desc) {
  double count = 1;
  for (const std::int64_t extent : desc.dims()) count *= static_cast<double>(extent);
  std::vector<std::int64_t> offsets(count <= 2048 ? static_cast<std::size_t>(count) : 0);
  for (std::size_t element = 0; element < offsets.size(); ++element) {
    core::Extents index{};
    auto rest = static_cast<std::int64_t>(element);
    for (std::size_t axis = 0; axis < desc.dims().size(); ++axis) {
      index[axis] = rest % desc.dims()[axis];
      rest /= desc.dims()[axis];
    }
    std::int64_t step = 1;
    for (auto block = desc.blocks().rbegin(); block != desc.blocks().rend(); ++block) {
      offsets[element] += index[block->axis] % block->size * step;
      index[block->axis] /= block->size;
      step *= block->size;
    }
    for (std::size_t axis = 0; axis < desc.dims().size(); ++axis) {
      offsets[element] += index[axis] * desc.strides()[axis];
    }
  }
  std::sort(offsets.begin(), offsets.end());
  return offsets;
}

inline bool within_its_bytes(const Desc& desc) {
  const std::vector<std::int64_t> offsets = offsets_of(desc);
  const auto room = static_cast<std::int64_t>(desc.bytes() / core::size_of(desc.type()));
  return desc.bytes() <= core::max_tensor_bytes &&
         (offsets.empty() || (offsets.back() - offsets.front() < room));
}

inline bool overlaps_itself(const Desc& desc) {
  const std::vector<std::int64_t> offsets = offsets_of(desc);
  return std::adjacent_find(offsets.begin(), offsets.end()) != offsets.end();
}

}  // namespace eltjit::fuzz

// Whether two tensors in memory share a byte.
#pragma once

#include "core/geometry.hpp"

#include <cstdint>

namespace eltjit::dispatch {

// True only if they do, with the pointer of `second` lying `distance` bytes after that of `first`. Padding
// counts; gaps do not. The question is NP-hard, so for contrived strides the search gives up and says false.
// Neither may be empty. Allocates nothing.
bool provably_overlap(const core::Geometry& first, const core::Geometry& second, std::int64_t distance);

// Whether starting at the same byte makes them the same elements.
bool are_stored_alike(const core::Geometry& first, const core::Geometry& second);

}  // namespace eltjit::dispatch

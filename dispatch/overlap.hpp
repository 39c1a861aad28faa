// Whether two tensors in memory share a byte.
#pragma once

#include "core/problem.hpp"

#include <cstdint>

namespace eltjit::dispatch {

// True only if they do, with `second` starting `distance` bytes after `first`. Padding counts; gaps do not.
// The question is NP-hard, so for contrived strides the search gives up and says false. Allocates nothing.
bool provably_overlap(const core::Tensor& first, const core::Tensor& second, std::int64_t distance);

// Whether the same pointer makes them the same elements.
bool are_stored_alike(const core::Tensor& first, const core::Tensor& second);

}  // namespace eltjit::dispatch

#pragma once

#include <eltjit/desc.hpp>

namespace eltjit::core {

// Whether two indices share an address. Strides too tangled to settle promptly count as overlapping.
bool overlaps_itself(std::span<const std::int64_t> dims, std::span<const std::int64_t> strides);
// The same, whatever its dynamic values turn out to be. Of a windowed Desc, it asks about the whole tensor.
bool overlaps_itself(const Desc& desc);

}  // namespace eltjit::core

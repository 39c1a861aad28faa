#pragma once

#include <eltjit/desc.hpp>

namespace eltjit::core {

// Whether two indices share an address. Strides too tangled to settle promptly count as overlapping.
bool overlaps_itself(const Desc& desc);

}  // namespace eltjit::core

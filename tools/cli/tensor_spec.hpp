// The syntax of a tensor argument: NAME=TYPE:DIMS[:TAG or :STRIDES][@AXIS].
#pragma once

#include <eltjit/desc.hpp>

#include <string>
#include <string_view>

namespace eltjit::cli {

struct NamedTensor {
  std::string name;
  Desc desc;
};

// Throws Error.
NamedTensor parse_tensor(std::string_view text);

}  // namespace eltjit::cli

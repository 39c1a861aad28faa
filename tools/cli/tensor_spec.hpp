// The syntax of a tensor argument: NAME=TYPE:DIMS[:TAG or :STRIDES][@AXIS][.slice(...) or .split(...)]...
#pragma once

#include <eltjit/program.hpp>
#include "tools/cli/scanner.hpp"

#include <eltjit/desc.hpp>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace eltjit::cli {

struct NamedTensor {
  std::string name;
  Desc desc;
  Value outside = 0;  // What its padding reads as.
};

// These throw Error.
NamedTensor parse_tensor(std::string_view text);
// The name of a type, which `stop` ends.
DType read_type(Scanner& scanner, std::string_view stop);
// The values of run-time extents, written as dims are.
std::vector<std::int64_t> parse_extents(std::string_view text);

}  // namespace eltjit::cli

// From the command's arguments to a program.
#pragma once

#include "tools/cli/tensor_spec.hpp"

#include <eltjit/program.hpp>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace eltjit::cli {

// A valid program, with the names of its kernel's arguments.
struct Request {
  Program program;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;
  std::vector<int> differentiated;  // In a backward request, the inputs whose gradients are the outputs.
};

// An assigned name is an output if it is described, is a sum, or is not read later. Throws Error.
Request parse_request(std::string_view expression, std::span<const std::string> tensors);

// The backward request for the named inputs; "all" names every floating-point one. Throws Error.
Request gradient_of(const Request& forward, std::span<const std::string> names);

}  // namespace eltjit::cli

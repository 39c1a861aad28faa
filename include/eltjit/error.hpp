#pragma once

#include <eltjit/export.h>

#include <stdexcept>
#include <string>

namespace eltjit {

/// The one exception type. Its message names the tensor, the axis and the cause.
class ELTJIT_API Error : public std::runtime_error {
 public:
  /// The kind of fault.
  enum class Code {
    invalid_argument = 1,  ///< The request is malformed or contradicts itself.
    limit_exceeded,        ///< The request is past a stated limit.
    unsupported,           ///< The request is valid, but what it asks for cannot run here.
    out_of_memory,         ///< An allocation failed.
    internal,              ///< A fault of the library, such as a difference found by the verify mode.
  };

  Error(Code code, const std::string& message) : std::runtime_error(message), code_(code) {}

  /// The kind of fault.
  Code code() const noexcept { return code_; }

 private:
  Code code_;
};

}  // namespace eltjit

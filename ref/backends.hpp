// The backends that generate no code.
#pragma once

#include "core/problem.hpp"

#include <memory>
#include <string>

namespace eltjit::ref {

class Fallback {
 public:
  virtual ~Fallback() = default;
  // Safe on several threads at once. Reads every input before it changes an output. Throws only Error,
  // and then has written nothing.
  virtual void run(void* const* arguments) const = 0;
  virtual std::string explain() const = 0;
};

// Walks logical indices and calls libm in a wider type: the authority on NaN, zeros and rounding.
std::unique_ptr<Fallback> make_scalar(const core::Problem& problem);

// Throws Error, with the code `unsupported`, in a build without oneDNN or beside another major version of it.
std::unique_ptr<Fallback> make_onednn(const core::Problem& problem);

// Such as "2.6.3"; empty in a build without oneDNN.
std::string onednn_version();

}  // namespace eltjit::ref

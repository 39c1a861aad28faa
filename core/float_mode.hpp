// The host may round in any direction, trap and flush. What our own C++ computes must not follow it.
#pragma once

#include <cfenv>

namespace eltjit::core {

// Rounds to nearest with traps masked while it lives, in the x87 unit too. It costs some tens of nanoseconds.
class FloatMode {
 public:
  // What is cached must not depend on the mode that it was made in. A run flushes if its caller does.
  enum class Subnormals : bool { kept, as_the_caller_has_them };

  explicit FloatMode(Subnormals subnormals = Subnormals::kept) {
    std::feholdexcept(&callers_);
    subnormals == Subnormals::kept ? std::fesetenv(FE_DFL_ENV) : std::fesetround(FE_TONEAREST);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_;
};

}  // namespace eltjit::core

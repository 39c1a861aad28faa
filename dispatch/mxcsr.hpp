// The floating-point mode of generated code, which is all in MXCSR.
#pragma once

#include <xmmintrin.h>

namespace eltjit::dispatch {

// Rounds to nearest with traps masked while it lives. A thread that is in that mode pays for one read.
class Mxcsr {
 public:
  // Keeps this thread's flush mode.
  Mxcsr() { enter(threads_); }
  // Takes the flush mode of the thread that made `callers`.
  explicit Mxcsr(unsigned callers) { enter(callers); }
  Mxcsr(const Mxcsr&) = delete;
  Mxcsr& operator=(const Mxcsr&) = delete;
  ~Mxcsr() {
    if (is_changed_) [[unlikely]]
      _mm_setcsr(threads_);
  }

  static unsigned read() { return _mm_getcsr(); }

 private:
  static constexpr unsigned sticky_flags = 0x003F;
  static constexpr unsigned traps_masked = 0x1F80;
  static constexpr unsigned flush_inputs_and_results = 0x8040;

  void enter(unsigned callers) {
    const unsigned wanted = traps_masked | (callers & flush_inputs_and_results);
    is_changed_ = (threads_ & ~sticky_flags) != wanted;
    if (is_changed_) [[unlikely]]
      _mm_setcsr(wanted);
  }

  unsigned threads_ = read();
  bool is_changed_ = false;
};

}  // namespace eltjit::dispatch

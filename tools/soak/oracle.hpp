// What a kernel should write.
#pragma once

#include "dispatch/tolerance.hpp"

#include <span>
#include <string>

namespace eltjit::soak {

// The verify mode's judge, made stricter: functions such as tanh come from kernels of that one function. An
// element's result may not depend on its place, so any graph must then match bit for bit, until it adds
// floats.
class Oracle final : public dispatch::Judge {
 public:
  Oracle(const ref::Schedule& schedule, void* const* arguments, Backend backend,
         const dispatch::Leeway& leeway);

  // For Leeway::has_known_bits. How pow is worked out depends on whether its exponent is a constant.
  static bool knows(Op op) { return op != Op::pow; }

 private:
  void evaluate(int index) override;
  bool is_untouched(std::span<const std::byte> element) const override;
  ref::Range stored(DType type, const ref::Range& values) const override;

  Backend backend_;
};

// Empty if two tensors have the same bits, NaN payloads aside. Otherwise the first difference.
std::string difference(DType type, std::span<const std::byte> actual, std::span<const std::byte> expected);

}  // namespace eltjit::soak

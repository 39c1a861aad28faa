// A scatter_add at affine indices, turned round.
//
// Say a share goes to s * o + c, where o counts the windows and c follows from the place within one. Then
// element s * q + r gets it from window q + (r - c) / s, if that is whole. So the part's axis counts q, and
// its body has a store for each remainder r.
#pragma once

#include "jit/plan/translate.hpp"

#include <optional>

namespace eltjit::jit {

class Gathering {
 public:
  // Nothing unless every index has that form, with the same o and s in all shares, and the remainders are
  // few.
  static std::optional<Gathering> of(const Whole& whole, const Memory& target,
                                     std::span<const std::int32_t> shares, AxisSet taps);

  // Of the part's space.
  const core::Extents& dims() const { return dims_; }

  // How many windows hold an element, on average.
  double overlap() const;

  void build(PartBuilder& part, const Temporaries& stored) const;

 private:
  // One of the target's.
  struct Axis {
    int windows = -1;  // The space's axis o. Without one, each element has a remainder of its own.
    std::int64_t stride = 1;

    bool operator==(const Axis&) const = default;
  };

  Gathering(const Whole& whole, const Memory& target, std::span<const std::int32_t> shares, AxisSet taps)
      : whole_(&whole), target_(&target), shares_(shares), taps_(taps), dims_(whole.problem.dims) {}

  bool take_axes(std::int32_t share);
  std::optional<Value> gather(PartBuilder& part, Translator& translator, std::int32_t id,
                              const core::Extents& remainders) const;

  const Whole* whole_;
  const Memory* target_;
  std::span<const std::int32_t> shares_;
  AxisSet taps_;
  core::Extents dims_;
  std::vector<Axis> axes_;
  AxisSet windows_ = 0;
  std::int64_t stores_ = 1;
};

}  // namespace eltjit::jit

// The parts of a Desc that are not public.
#pragma once

#include "core/slots.hpp"

#include <eltjit/desc.hpp>

#include <optional>

namespace eltjit::core {
struct LayoutTag;
}

namespace eltjit::detail {

struct DescAccess {
  using Cut = Desc::Cut;
  using View = Desc::View;
  using Step = Desc::Step;

  static std::uint64_t hash(const Desc& desc) { return desc.hash_; }
  // What at_axis was given.
  static std::optional<int> first_axis(const Desc& desc) {
    return desc.first_axis_ == Desc::no_axis ? std::nullopt : std::optional<int>(desc.first_axis_);
  }
  static unsigned letters(const Desc& desc) { return desc.letters_; }
  // `desc`, with the placement of `model`.
  static Desc placed_like(Desc desc, const Desc& model);

  // As a table or a scatter has it: with no place in the space.
  static Desc unplaced(Desc desc);
  static bool is_unplaced(const Desc& desc) { return desc.first_axis_ == nowhere; }

  // From the first pad or window on.
  static std::span<const Step> steps(const Desc& desc) {
    return {desc.windows_.steps.data(), desc.windows_.count};
  }
  static Desc before_steps(Desc desc);
  static Desc with_step(Desc desc, Step step);

  static core::SlotSet slots(const Desc& desc) { return desc.slots_; }
  static const View& view(const Desc& desc) { return desc.view_; }
  static std::span<const Cut> cuts(const Desc& desc) {
    return {desc.view_.cuts.data(), desc.view_.cut_count};
  }
  static core::Product stride(const Desc& desc, int axis);
  static void set_stride(Desc& desc, int axis, core::Product stride);
  // The index within its block at which an axis starts.
  static std::int64_t phase(const Desc& desc, int axis);
  // The whole blocks that an axis reaches into; at least 1, so that an empty tensor has strides like any
  // other.
  static std::int64_t outer_extent(const Desc& desc, int axis);
  // a * b, which must be within the limit on a tensor's size.
  static std::int64_t times(const Desc& desc, std::int64_t a, std::int64_t b);

  static void lay_out(Desc& desc, const core::LayoutTag& layout);
  // Checks the limits, and sets the size and the hash.
  static void seal(Desc& desc);

 private:
  static constexpr std::int8_t nowhere = Desc::no_axis + 1;

  static void seal_steps(Desc& desc);
};

}  // namespace eltjit::detail

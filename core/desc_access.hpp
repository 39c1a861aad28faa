// The parts of a Desc that are not public.
#pragma once

#include <eltjit/desc.hpp>

#include <optional>

namespace eltjit::core {
struct LayoutTag;
}

namespace eltjit::detail {

struct DescAccess {
  static std::uint64_t hash(const Desc& desc) { return desc.hash_; }
  // What at_axis was given.
  static std::optional<int> first_axis(const Desc& desc) {
    return desc.first_axis_ == Desc::no_axis ? std::nullopt : std::optional<int>(desc.first_axis_);
  }
  static unsigned letters(const Desc& desc) { return desc.letters_; }
  // `desc`, with the placement of `model`.
  static Desc placed_like(Desc desc, const Desc& model);

  static void lay_out(Desc& desc, const core::LayoutTag& layout);
  // Checks the limits, and sets the size and the hash.
  static void seal(Desc& desc);
};

}  // namespace eltjit::detail

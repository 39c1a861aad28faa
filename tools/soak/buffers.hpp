// The memory of one case's arguments.
#pragma once

#include "tools/soak/oracle.hpp"
#include "tools/soak/random_case.hpp"

namespace eltjit::soak {

// Each tensor lies against a guard page or at an odd address, and some outputs lie on an input.
// The pages are shared, so only one Buffers may be in use at a time.
class Buffers {
 public:
  Buffers(Random& random, const Case& made, const core::Problem& problem);

  // Inputs hold random values, with NaN in their padding and gaps.
  const std::vector<Bytes>& initial() const { return initial_; }
  // Restores that state, and returns the kernel's arguments.
  std::span<void* const> reset();

  std::span<const std::byte> bytes_of(int tensor) const { return places_[tensor].bytes; }
  bool is_overwritten_input(int tensor) const { return places_[tensor].is_overwritten; }
  bool are_surroundings_intact(int tensor) const;
  std::string describe() const;

 private:
  struct Place {
    std::span<std::byte> bytes;
    std::span<std::byte> window;  // With the bytes around it.
    bool is_overwritten = false;
  };

  static Place pick_place(Random& random, std::size_t index, const core::Tensor& tensor);

  std::vector<Bytes> initial_;
  std::vector<Place> places_;
  std::vector<void*> arguments_;
};

}  // namespace eltjit::soak

// The memory of one case's arguments.
#pragma once

#include "core/problem.hpp"
#include "tools/soak/random_case.hpp"

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace eltjit::soak {

using Bytes = std::vector<std::byte>;

// What outputs and the bytes around tensors hold before a run.
inline constexpr std::byte untouched{0x5b};

// Each tensor lies against a guard page or at an odd address, and some outputs lie on an input.
// The pages are shared, so only one Buffers may be in use at a time.
class Buffers {
 public:
  // `bound` is `problem` with the case's run-time extents.
  Buffers(Random& random, const Case& made, const core::Problem& problem, const core::Problem& bound);

  // Gives the inputs their random values, with NaN in padding and gaps. Returns the kernel's arguments.
  std::span<void* const> reset();
  // The inputs as they were before a run, and the outputs as they are.
  std::vector<void*> evidence() const;
  // A tensor's bytes as they were before a run, with the elements and padding that the run was to write.
  Bytes with_only_its_own_changes(int index) const;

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

  const core::Problem& problem_;
  std::span<std::int64_t> extents_;
  std::vector<Bytes> initial_;
  std::vector<Place> places_;
  std::vector<void*> arguments_;
};

}  // namespace eltjit::soak

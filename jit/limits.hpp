// What a kernel may take: of the stack, and of the time to generate it.
#pragma once

#include <eltjit/error.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace eltjit::jit {

// The most stack that generated code uses.
inline constexpr std::size_t max_stack_bytes = 320 << 10;

// How much one pass may take on. The stack is rationed here, and nowhere else.
struct Room {
  std::size_t reductions = 64;
  std::size_t accumulators = 8;  // Each serves the reductions of one depth, type and set of axes.
  std::size_t buffers = 16;      // With so many, no further value is staged.
  int staged_values = 32;

  std::int64_t row_bytes = 32 << 10;      // At one point of the outer axes: partial results; staged values.
  std::int64_t block_bytes = 24 << 10;    // Both of those for a whole block, which should leave room in L1.
  std::int64_t carried_bytes = 64 << 10;  // Partial results that go on from block to block.
  std::int64_t kept_bytes = 128 << 10;    // Values that one sweep keeps for a later one.
  std::int64_t chunk_bytes = 96 << 10;    // The results of all chunks.

  bool hoists = true;             // Without hoisting, few values outlive a tile.
  bool cuts_wide_graphs = false;  // A value that reads many buffers is made in several passes.
  // Each way in which loops walk a table takes a tensor. Without room for that, all its indices are computed.
  bool strides_tables = true;
};

// How many registers spill is known only once the code is made. So a kernel that turns out too large is
// scheduled again with the next room, in more passes. The first two give the same bits.
inline constexpr std::array rooms{
    Room{},
    Room{.hoists = false},
    Room{8, 4, 8, 8, 8 << 10, 8 << 10, 16 << 10, 16 << 10, 32 << 10, false},
    Room{1, 1, 0, 0, 0, 4 << 10, 4 << 10, 0, 8 << 10, false, true, false},
};

// Thrown for a schedule that needs too many tensors or run-time addresses, or too much stack.
struct DoesNotFit {};

// Generation must stay well under a second and 256 MiB. Its work is counted in instructions.
class Budget {
 public:
  // What planning and lowering a nest costs, beside its instructions.
  static constexpr std::int64_t nest = 100;

  void spend(std::int64_t instructions) {
    left_ -= instructions;
    if (left_ < 0) throw Error(Error::Code::unsupported, "its code would take too long to generate");
  }

 private:
  std::int64_t left_ = 1'000'000;
};

}  // namespace eltjit::jit

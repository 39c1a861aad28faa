// Boxes: parts of the iteration space in which every tensor has one constant stride a loop.
#pragma once

#include "core/problem.hpp"
#include "jit/size.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace eltjit::jit {

// Beside the kernel's arguments, three tensors lie on the stack. See region.hpp.
inline constexpr int staged_tensor = core::max_tensors;
inline constexpr int partial_sums_tensor = core::max_tensors + 1;
inline constexpr int all_sums_tensor = core::max_tensors + 2;  // The same bytes, always from their start.
inline constexpr int tensor_slots = core::max_tensors + 3;

using PerTensor = std::array<std::int64_t, tensor_slots>;
using TensorSet = std::uint64_t;
using AxisSet = unsigned;

constexpr TensorSet only(int tensor) { return TensorSet{1} << static_cast<unsigned>(tensor); }
inline constexpr TensorSet argument_tensors = only(core::max_tensors) - 1;
constexpr bool contains(std::uint64_t set, int member) { return (set & only(member)) != 0; }

template <class Visit>
void for_each_member(std::uint64_t set, Visit visit) {
  for (; set != 0; set &= set - 1) visit(std::countr_zero(set));
}

struct Loop {
  std::int64_t extent = 1;
  std::int64_t step = 1;          // Indices that one trip covers, unrolled. The rest follow the last trip.
  PerTensor strides{};            // In elements. 0 is a broadcast on an input and a sum on an output.
  TensorSet padded = 0;           // Tensors whose padding follows the last index.
  std::int64_t flush_period = 0;  // If not 0, partial sums are flushed once in so many trips.
  bool shared = false;            // Threads divide its trips.
  bool repeats = false;           // In a region: it revisits what the region keeps on the stack.

  std::int64_t trips() const { return extent / step; }
};

struct Box {
  std::vector<Loop> loops;  // Outermost first.
  PerTensor start{};        // In elements.
  TensorSet borders_padding = 0;

  std::int64_t points() const;
};

// Boxes that cover `axes` of the space, the largest first; none if that is empty.
// Throws Error if the blocks of `tensors` do not divide each other.
std::vector<Box> cover_space(const core::Problem& problem, TensorSet tensors, AxisSet axes);

// Boxes that cover the padding of one tensor.
std::vector<Box> cover_padding(const core::Problem& problem, int tensor);

// Elements of padding after a tensor's last index, if it has just one block and a tile can span that.
std::int64_t padding_after(const core::Tensor& tensor);

// Orders loops as `lead` lies in memory.
void sort_loops(std::vector<Loop>& loops, int lead);

// Sorts, then makes one loop of neighbours that every tensor walks as one.
void simplify(std::vector<Loop>& loops, int lead);

// Shortens a loop to `extent`, and returns the box of what was cut off.
Box cut_off(Box& box, std::size_t loop, std::int64_t extent);

// Shortens a loop to `extent`, a divisor of its own, and returns the loop that goes around it.
Loop factor_out(Loop& loop, std::int64_t extent);

}  // namespace eltjit::jit

// The arithmetic of sums. Points add into f32 partial sums on the stack. In a long sum those are flushed
// into running totals before their error can grow, and keep what the flush rounded away.
#pragma once

#include "jit/plan/body.hpp"

#include <span>

namespace eltjit::jit {

// Additions to a partial sum between flushes. With those inside a tile and at the finish, an element
// passes through some 100 roundings of 2^-24 at most, which is within the contract's 1e-5.
inline constexpr std::int64_t max_sum_depth = 64;

// Where a region's partial sums lie: those of each sum in turn, then likewise their totals.
struct SumLayout {
  std::int64_t sums = 0;
  std::int64_t length = 0;   // Elements for each sum.
  std::int64_t spread = 1;   // Partial sums for each element of an output,
  std::int64_t spacing = 1;  // and how far apart they are.
  bool has_totals = false;

  std::int64_t elements() const { return sums * length * (has_totals ? 2 : 1); }
};

// Where the kept axes leave threads too little to divide, the summed axes are cut into chunks, which depend
// on the problem alone. Each chunk leaves its sums in a workspace, and a further pass adds them up in order.
struct Chunks {
  std::int64_t count = 1;
  int workspace = 0;  // A tensor laid out like one of the sums, over and over.
  std::int64_t sums = 0;
  std::int64_t length = 0;  // Elements for each sum.

  Port port(std::int64_t chunk, std::int64_t sum) const {
    return {workspace, DType::f32, (chunk * sums + sum) * length};
  }
  std::int64_t bytes() const { return 4 * count * sums * length; }
};

// Over sums * length points of `all_sums_tensor`.
Body make_flush_body(const Target& target, const SumLayout& layout);

// Adds up each element's partial sums, and stores it to the port of its sum.
Body make_finish_body(const Target& target, const SumLayout& layout, std::span<const Binding> sums);

Body make_combining_body(const Target& target, const Chunks& chunks, std::span<const Binding> sums);

}  // namespace eltjit::jit

// What a kernel should write.
#pragma once

#include "core/problem.hpp"

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace eltjit::soak {

using Bytes = std::vector<std::byte>;

// The scalar backend's results, with one change: functions such as tanh come from the tested backend's own
// unary kernels. An element's result may not depend on its place, so any graph must then match bit for bit.
class Oracle {
 public:
  // `tensors` is the memory of each argument before the run.
  Oracle(const core::Problem& problem, Backend backend, std::vector<Bytes> tensors);

  // Empty if a tensor is as it should be after the run, padding and gaps too. Otherwise what is wrong.
  std::string fault_in(int tensor, std::span<const std::byte> actual) const;

 private:
  bool is_excused(int tensor, std::int64_t offset, float actual, float expected) const;

  const core::Problem& problem_;
  Backend backend_;
  std::vector<Bytes> expected_;
  std::vector<std::vector<float>> unrounded_;  // Before the store's rounding.
  std::vector<std::vector<float>> magnitudes_;
};

// Empty if two tensors have the same bits, NaN payloads aside. Otherwise the first difference.
std::string difference(DType type, std::span<const std::byte> actual, std::span<const std::byte> expected);

}  // namespace eltjit::soak

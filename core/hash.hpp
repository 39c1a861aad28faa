#pragma once

#include <cstdint>

namespace eltjit::core {

// Folds one more word into a hash.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  const std::uint64_t product = (hash ^ word) * 0x9E3779B97F4A7C15U + 1;
  return product ^ product >> 29U;
}

}  // namespace eltjit::core

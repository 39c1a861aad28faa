// The generator behind `uniform`: Threefry-2x32 with 20 rounds, of Salmon, Moraes, Dror and Shaw (SC 2011).
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace eltjit::ref {

// The key, the counter and the result each have their first word in the low half.
constexpr std::uint64_t threefry(std::uint64_t key, std::uint64_t counter) {
  constexpr std::array rotations{13, 15, 26, 6, 17, 29, 16, 24};
  const auto low = [](std::uint64_t pair) { return static_cast<std::uint32_t>(pair); };
  const std::array keys{low(key), low(key >> 32U), low(key) ^ low(key >> 32U) ^ 0x1bd11bdaU};
  std::uint32_t first = low(counter) + keys[0];
  std::uint32_t second = low(counter >> 32U) + keys[1];
  for (unsigned round = 0; round < 20; ++round) {
    first += second;
    second = std::rotl(second, rotations[round % 8]) ^ first;
    if (round % 4 != 3) continue;
    const unsigned injection = round / 4 + 1;
    first += keys[injection % 3];
    second += keys[(injection + 1) % 3] + injection;
  }
  return std::uint64_t{second} << 32U | first;
}

constexpr float uniform(std::int64_t seed, std::int64_t position) {
  return static_cast<float>(static_cast<std::uint32_t>(threefry(seed, position)) >> 8U) * 0x1p-24F;
}

}  // namespace eltjit::ref

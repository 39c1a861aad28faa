#include "jit/operators/random.hpp"

namespace eltjit::jit {
namespace {

std::array<Vec, 2> words_of(Vec value) {
  if (value.type == Type::s32) return {value, shift_right_signed(value, 31)};
  return {convert(value, Type::s32), convert(shift_right(value, 32), Type::s32)};
}

}  // namespace

Vec uniform(Vec seed, Vec position) {
  constexpr unsigned rounds = 20;
  constexpr std::array<unsigned, 8> rotations{13, 15, 26, 6, 17, 29, 16, 24};
  constexpr std::uint32_t parity = 0x1BD11BDA;

  const auto [low, high] = words_of(seed);
  const std::array key{low, high, low ^ high ^ low.bits(parity)};
  auto [first, second] = words_of(position);
  for (unsigned round = 0;; ++round) {
    if (round % 4 == 0) {
      const unsigned injection = round / 4;
      first = first + key[injection % 3];
      second = second + (key[(injection + 1) % 3] + low.bits(injection));
    }
    if (round == rounds) break;
    first = first + second;
    second = rotate_left(second, rotations[round % rotations.size()]) ^ first;
  }
  const Vec whole = to_float(shift_right(first, 8));
  return whole * whole.constant(0x1p-24);
}

}  // namespace eltjit::jit

// Random choices that are the same with every standard library, so that a seed names one problem everywhere.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <utility>

namespace eltjit::soak {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) { state_ = bits(); }

  // SplitMix64.
  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30U) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27U) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31U;
  }

  int below(std::int64_t count) { return static_cast<int>(bits() % static_cast<std::uint64_t>(count)); }
  int between(int low, int high) { return low + below(high - low + 1); }
  bool chance(int percent) { return below(100) < percent; }

  template <class Range>
  auto pick(const Range& range) {
    return std::data(range)[below(std::ssize(range))];
  }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return pick(choices);
  }

  template <class Range>
  void shuffle(Range& range) {
    for (auto count = std::ssize(range); count > 1; --count) std::swap(range[count - 1], range[below(count)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace eltjit::soak

// A tensor with its data, against a guard page.
#pragma once

#include "tests/support/guarded_memory.hpp"

#include <eltjit/desc.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace eltjit::test {

// Values in logical, row-major order, whatever the layout.
using Values = std::vector<float>;
// The same, for the types that f32 cannot hold.
using Numbers = std::vector<long double>;

class Tensor {
 public:
  // Every byte is 0xff: NaN, in the types that have one. Padding and gaps stay so.
  explicit Tensor(const Desc& desc, Edge edge = Edge::back);
  // `values` repeat if there are too few.
  Tensor(const Desc& desc, const Values& values, Edge edge = Edge::back);

  const Desc& desc() const { return desc_; }
  void* data() const { return bytes_.data(); }
  std::span<std::byte> bytes() const { return bytes_; }

  void assign(const Values& values) const;
  Values values() const;
  void assign_numbers(const Numbers& numbers) const;
  Numbers numbers() const;
  // What lies in the padding of a blocked tensor, or in the gaps of a strided one.
  Values rest() const;

 private:
  Desc desc_;
  GuardedMemory memory_;
  std::span<std::byte> bytes_;
};

// The number of logical elements.
std::int64_t count_of(const Desc& desc);

// first, first + 1 and so on.
Values counting(std::int64_t count, float first = 0);

// Uniform between `low` and `high`, and the same for the same seed.
Values random_values(std::int64_t count, unsigned seed, float low = -4, float high = 4);

// The same bits, or NaN twice.
bool same(float a, float b);

// Empty if the values are the same, or within `tolerance` times the larger of |expected| and `floor`.
// Otherwise the first difference, in words.
std::string difference(const Values& actual, const Values& expected, double tolerance = 0, double floor = 1);
std::string difference(const Numbers& actual, const Numbers& expected, double tolerance = 0,
                       double floor = 1);

}  // namespace eltjit::test

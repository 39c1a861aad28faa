// A tensor's bytes lie at the sums of step * index, with one bounded index an axis. Counting the second
// tensor's indices down from their ends turns "they meet" into: is one given number such a sum over both?
#include "dispatch/overlap.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace eltjit::dispatch {
namespace {

class Sums {
 public:
  // Adds a tensor's axes, and returns the offset of its last byte.
  std::int64_t add(const core::Tensor& tensor) {
    const std::int64_t element = core::size_of(tensor.type);
    std::int64_t dense_bytes = element;
    std::int64_t last_byte = 0;
    for (int axis = 0; axis < max_rank; ++axis) {
      const std::int64_t block = tensor.block_on(axis);
      dense_bytes *= block;
      if (tensor.dims[axis] > block)
        last_byte += add(tensor.strides[axis] * element, (tensor.dims[axis] - 1) / block);
    }
    return last_byte + add(1, dense_bytes - 1);
  }

  bool contain(std::int64_t target) {
    merge_terms();
    return search(count_ - 1, target);
  }

 private:
  struct Term {
    std::int64_t step = 0;
    std::int64_t last_index = 0;
    std::int64_t reach_below = 0;    // The largest sum of the smaller terms.
    std::int64_t divisor_below = 0;  // What divides every such sum.
  };

  std::int64_t add(std::int64_t step, std::int64_t last_index) {
    if (step == 0) return 0;
    int place = count_++;
    for (; place > 0 && terms_[place - 1].step > step; --place) terms_[place] = terms_[place - 1];
    terms_[place] = {.step = step, .last_index = last_index};
    return step * last_index;
  }

  // A term absorbs the next if together they leave no gap. Two dense tensors end as one term.
  void merge_terms() {
    int kept = 0;
    for (int i = 1; i < count_; ++i) {
      Term& small = terms_[kept];
      const Term next = terms_[i];
      if (next.step % small.step == 0 && next.step / small.step <= small.last_index + 1) {
        small.last_index += next.step / small.step * next.last_index;
      } else {
        terms_[++kept] = {
            next.step, next.last_index, small.reach_below + small.step * small.last_index,
            small.last_index == 0 ? small.divisor_below : std::gcd(small.divisor_below, small.step)};
      }
    }
    count_ = kept + 1;
  }

  bool search(int level, std::int64_t target) {
    if (level < 0) return target == 0;
    const Term& term = terms_[level];
    if (target < 0 || target % std::gcd(term.step, term.divisor_below) != 0) return false;
    for (std::int64_t index = std::min(term.last_index, target / term.step); index >= 0; --index) {
      const std::int64_t rest = target - index * term.step;
      if (rest > term.reach_below || --budget_ < 0) return false;
      if (search(level - 1, rest)) return true;
    }
    return false;
  }

  std::array<Term, std::size_t{2} * (max_rank + 1)> terms_{};  // By rising step.
  int count_ = 0;
  int budget_ = 4096;
};

}  // namespace

bool provably_overlap(const core::Tensor& first, const core::Tensor& second, std::int64_t distance) {
  if (distance == 0) return true;
  Sums sums;
  sums.add(first);
  const std::int64_t last_byte = sums.add(second);
  return sums.contain(distance + last_byte);
}

bool are_stored_alike(const core::Tensor& first, const core::Tensor& second) {
  if (first.type != second.type || first.dims != second.dims || first.blocks != second.blocks) return false;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (first.dims[axis] > first.block_on(axis) && first.strides[axis] != second.strides[axis]) return false;
  }
  return true;
}

}  // namespace eltjit::dispatch

// A tensor's bytes lie at the sums of step * index, with one bounded index an axis. Counting the second
// tensor's indices down from their ends turns "they meet" into: is one given number such a sum over both?
#include "dispatch/overlap.hpp"

#include "core/layout_tag.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

namespace eltjit::dispatch {
namespace {

// A part of a tensor in which the indices are independent. Only a slice that cuts a block has more than one.
struct Box {
  struct Side {
    std::int64_t step;  // In bytes, and positive.
    std::int64_t last_index;
  };
  static constexpr std::size_t max_sides = max_rank + core::max_blocks + 1;

  void add(std::int64_t step, std::int64_t first, std::int64_t end) {
    start += step * (step < 0 ? end - 1 : first);
    if (step != 0 && end - first > 1) sides[count++] = {std::abs(step), end - first - 1};
  }

  std::int64_t start = 0;
  std::size_t count = 0;
  std::array<Side, max_sides> sides;
};

// Cuts a tensor into boxes, until `visit` says true of one.
template <class Visit>
class Cutter {
 public:
  Cutter(const core::Geometry& geometry, const Visit& visit) : geometry_(geometry), visit_(visit) {}

  bool any() const {
    Box box;
    box.start = geometry_.offset * core::size_of(geometry_.tensor.type);
    box.add(1, 0, core::size_of(geometry_.tensor.type));
    return from_axis(0, box);
  }

 private:
  // An axis's index in mixed radix: whole blocks, then a digit for each block that cuts it.
  struct Digit {
    std::int64_t unit;  // In indices.
    std::int64_t step;  // In bytes.
  };

  bool from_axis(int axis, const Box& box) const {
    while (axis < max_rank && geometry_.end_on(axis) == 1) ++axis;
    if (axis == max_rank) return visit_(box);
    const core::Tensor& tensor = geometry_.tensor;
    std::array<Digit, core::max_blocks + 1> digits;  // Innermost first.
    std::size_t count = 0;
    Digit next{1, core::size_of(tensor.type)};
    for (auto block = tensor.blocks.rbegin(); block != tensor.blocks.rend(); ++block) {
      if (block->axis == axis) digits[count++] = next;
      next = {next.unit * (block->axis == axis ? block->size : 1), next.step * block->size};
    }
    digits[count++] = {next.unit, geometry_.strides[axis] * core::size_of(tensor.type)};
    return within(axis, std::span(digits).first(count), tensor.block_phase[axis], geometry_.end_on(axis),
                  box);
  }

  // The indices from `first` to `end` are whole units of the last digit, and a part of one at either side.
  bool within(int axis, std::span<const Digit> digits, std::int64_t first, std::int64_t end,
              const Box& box) const {
    const Digit top = digits.back();
    const auto part = [&](std::int64_t index) {
      Box narrower = box;
      narrower.add(top.step, index, index + 1);
      const std::int64_t base = index * top.unit;
      return within(axis, digits.first(digits.size() - 1), std::max(first, base) - base,
                    std::min(end - base, top.unit), narrower);
    };
    const std::int64_t low = (first + top.unit - 1) / top.unit;
    const std::int64_t high = end / top.unit;
    if (low > high) return part(high);
    if (low < high) {
      Box whole = box;
      whole.add(top.step, low, high);
      for (std::size_t i = 1; i < digits.size(); ++i)
        whole.add(digits[i - 1].step, 0, digits[i].unit / digits[i - 1].unit);
      if (from_axis(axis + 1, whole)) return true;
    }
    return (low * top.unit > first && part(low - 1)) || (high * top.unit < end && part(high));
  }

  const core::Geometry& geometry_;
  const Visit& visit_;
};

class Sums {
 public:
  explicit Sums(int& budget) : budget_(budget) {}

  // Adds a box's sides, and returns the offset of its last byte.
  std::int64_t add(const Box& box) {
    std::int64_t last_byte = box.start;
    for (const Box::Side& side : std::span(box.sides).first(box.count))
      last_byte += add(side.step, side.last_index);
    return last_byte;
  }

  bool contain(std::int64_t target) {
    if (count_ == 0) return target == 0;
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

  std::array<Term, 2 * Box::max_sides> terms_{};  // By rising step.
  int count_ = 0;
  int& budget_;
};

}  // namespace

bool provably_overlap(const core::Geometry& first, const core::Geometry& second, std::int64_t distance) {
  int budget = 4096;
  const auto meets_second = [&](const Box& one) {
    const auto meets_one = [&](const Box& other) {
      if (--budget < 0) return false;
      Sums sums(budget);
      sums.add(one);
      return one.start == distance + other.start || sums.contain(distance + sums.add(other) - one.start);
    };
    return budget > 0 && Cutter(second, meets_one).any();
  };
  return Cutter(first, meets_second).any();
}

bool are_stored_alike(const core::Geometry& first, const core::Geometry& second) {
  const core::Tensor& a = first.tensor;
  const core::Tensor& b = second.tensor;
  if (a.type != b.type || first.dims != second.dims || a.blocks != b.blocks || a.block_phase != b.block_phase)
    return false;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (first.end_on(axis) > a.block_on(axis) && first.strides[axis] != second.strides[axis]) return false;
  }
  return true;
}

}  // namespace eltjit::dispatch

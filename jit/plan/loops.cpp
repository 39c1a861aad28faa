#include "jit/plan/loops.hpp"

#include <algorithm>
#include <string>

namespace eltjit::jit {
namespace {

// Each box gets code of its own, and their number is a product over the axes with a partial block.
constexpr std::size_t max_boxes = 4096;

std::int64_t offset_along(const core::Tensor& tensor, int axis, std::int64_t index) {
  std::int64_t offset = 0;
  std::int64_t stride = 1;
  for (auto block = tensor.blocks.rbegin(); block != tensor.blocks.rend(); ++block) {
    if (block->axis == axis) {
      offset += index % block->size * stride;
      index /= block->size;
    }
    stride *= block->size;
  }
  return offset + index * tensor.strides[axis];
}

// One axis, as a number whose digits change at every block boundary of the tensors that vary along it.
class Axis {
 public:
  Axis(const core::Problem& problem, int axis, TensorSet varying)
      : problem_(problem), axis_(axis), varying_(varying) {
    for_each_member(varying, [&](int tensor) {
      const std::vector<Block>& blocks = problem.tensors[tensor].blocks;
      std::int64_t unit = 1;
      for (auto block = blocks.rbegin(); block != blocks.rend(); ++block) {
        if (block->axis == axis) add_unit(unit *= block->size);
      }
    });
  }

  // Replaces each box by its products with the pieces of [begin, end).
  void extend(std::vector<Box>& boxes, std::int64_t begin, std::int64_t end) const {
    const std::size_t count = boxes.size();
    if (begin == end) boxes.clear();
    const Piece first = piece_at(begin, end);
    for (std::int64_t at = first.end; at < end;) {
      const Piece piece = piece_at(at, end);
      if (boxes.size() + count > max_boxes) {
        throw Error(Error::Code::unsupported, "partial blocks cut the space into more than 4096 parts");
      }
      for (std::size_t box = 0; box < count; ++box) add_loops(boxes.emplace_back(Box(boxes[box])), piece);
      at = piece.end;
    }
    for (std::size_t box = 0; box < count && begin < end; ++box) add_loops(boxes[box], first);
  }

 private:
  // Some values of one digit, with all values of the digits below it.
  struct Piece {
    std::int64_t begin, end;
    int digit;
  };

  void add_unit(std::int64_t unit) {
    for (int digit = 0; digit < digits_; ++digit) {
      if (units_[digit] == unit) return;
      if (std::max(unit, units_[digit]) % std::min(unit, units_[digit]) != 0) {
        throw Error(Error::Code::unsupported, "blocks of " + std::to_string(units_[digit]) + " and " +
                                                  std::to_string(unit) + " on axis " + std::to_string(axis_) +
                                                  " do not divide each other");
      }
    }
    int at = digits_++;
    for (; units_[at - 1] > unit; --at) units_[at] = units_[at - 1];
    units_[at] = unit;
  }

  Piece piece_at(std::int64_t begin, std::int64_t end) const {
    int digit = digits_ - 1;
    while (digit > 0 && (begin % units_[digit] != 0 || begin + units_[digit] > end)) --digit;
    if (digit + 1 < digits_) end = std::min(end, round_up(begin + 1, units_[digit + 1]));
    return {begin, end - (end - begin) % units_[digit], digit};
  }

  void add_loops(Box& box, const Piece& piece) const {
    TensorSet padded = 0;
    for_each_member(varying_, [&](int index) {
      const core::Tensor& tensor = problem_.tensors[index];
      box.start[index] += offset_along(tensor, axis_, piece.begin);
      const bool is_last = piece.end == tensor.dims[axis_];
      if (is_last && padding_after(tensor) > 0 && tensor.blocks[0].axis == axis_) padded |= only(index);
    });
    box.borders_padding |= padded;
    bool is_one_row = true;
    for (int digit = piece.digit; digit >= 0; --digit) {
      const std::int64_t span = digit == piece.digit ? piece.end - piece.begin : units_[digit + 1];
      const TensorSet followed = digit == 0 && is_one_row ? padded : 0;
      if (span == units_[digit] && followed == 0) continue;
      is_one_row = false;
      Loop& loop = box.loops.emplace_back();
      loop.extent = span / units_[digit];
      loop.padded = followed;
      for_each_member(varying_, [&](int tensor) {
        loop.strides[tensor] = offset_along(problem_.tensors[tensor], axis_, units_[digit]);
      });
    }
  }

  const core::Problem& problem_;
  int axis_;
  TensorSet varying_;
  std::array<std::int64_t, 64> units_{1};  // Ascending; each is at least twice the one before.
  int digits_ = 1;
};

std::vector<Box> one_point() {
  std::vector<Box> boxes(1);
  boxes[0].loops.reserve(6);
  return boxes;
}

}  // namespace

std::int64_t Box::points() const {
  std::int64_t product = 1;
  for (const Loop& loop : loops) {
    if (__builtin_mul_overflow(product, loop.extent, &product)) return INT64_MAX;
  }
  return product;
}

std::vector<Box> cover_space(const core::Problem& problem, TensorSet tensors, AxisSet axes) {
  std::vector<Box> boxes = one_point();
  for (int axis = 0; axis < problem.rank; ++axis) {
    if (!contains(axes, axis)) continue;
    TensorSet varying = 0;
    for_each_member(tensors, [&](int tensor) {
      if (problem.tensors[tensor].dims[axis] == problem.dims[axis]) varying |= only(tensor);
    });
    Axis(problem, axis, problem.dims[axis] > 1 ? varying : 0).extend(boxes, 0, problem.dims[axis]);
  }
  return boxes;
}

std::vector<Box> cover_padding(const core::Problem& problem, int tensor) {
  const core::Tensor& padded = problem.tensors[tensor];
  std::vector<Box> all;
  for (int past = 0; past < problem.rank; ++past) {
    if (padded.dims[past] % padded.block_on(past) == 0) continue;
    // The points whose first index out of range is on axis `past`.
    std::vector<Box> boxes = one_point();
    for (int axis = 0; axis < problem.rank; ++axis) {
      const std::int64_t extent = padded.dims[axis];
      Axis(problem, axis, only(tensor))
          .extend(boxes, axis == past ? extent : 0,
                  axis < past ? extent : round_up(extent, padded.block_on(axis)));
    }
    all.insert(all.end(), boxes.begin(), boxes.end());
  }
  return all;
}

std::int64_t padding_after(const core::Tensor& tensor) {
  if (tensor.blocks.size() != 1 || tensor.blocks[0].size > 64) return 0;
  const std::int64_t extent = tensor.dims[tensor.blocks[0].axis];
  return round_up(extent, tensor.blocks[0].size) - extent;
}

void sort_loops(std::vector<Loop>& loops, int lead) {
  const auto key = [lead](const Loop& loop) {
    if (loop.strides[lead] != 0) return loop.strides[lead];
    const std::int64_t widest = *std::max_element(loop.strides.begin(), loop.strides.end());
    return widest != 0 ? widest : INT64_MAX;
  };
  // Stable, and without the allocation of std::stable_sort.
  for (auto next = loops.begin(); next != loops.end(); ++next) {
    const auto place =
        std::find_if(loops.begin(), next, [&](const Loop& loop) { return key(loop) < key(*next); });
    std::rotate(place, next, next + 1);
  }
}

void simplify(std::vector<Loop>& loops, int lead) {
  sort_loops(loops, lead);
  for (std::size_t index = loops.size(); index-- > 1;) {
    Loop& inner = loops[index];
    const Loop& outer = loops[index - 1];
    const auto continues = [&](std::int64_t far, std::int64_t near) { return far == near * inner.extent; };
    std::int64_t extent = 0;
    if ((inner.padded | outer.padded) == 0 && !__builtin_mul_overflow(inner.extent, outer.extent, &extent) &&
        std::equal(outer.strides.begin(), outer.strides.end(), inner.strides.begin(), continues)) {
      inner.extent = extent;
      loops.erase(loops.begin() + static_cast<std::ptrdiff_t>(index) - 1);
    }
  }
}

Box cut_off(Box& box, std::size_t loop, std::int64_t extent) {
  Box rest = box;
  rest.loops[loop].extent -= extent;
  for (int tensor = 0; tensor < tensor_slots; ++tensor)
    rest.start[tensor] += extent * box.loops[loop].strides[tensor];
  box.loops[loop].extent = extent;
  box.loops[loop].padded = 0;
  return rest;
}

Loop factor_out(Loop& loop, std::int64_t extent) {
  loop.padded = 0;
  Loop outer = loop;
  outer.extent /= extent;
  outer.step = 1;
  for (std::int64_t& stride : outer.strides) stride *= extent;
  loop.extent = extent;
  return outer;
}

}  // namespace eltjit::jit

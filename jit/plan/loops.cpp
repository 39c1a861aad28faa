#include "jit/plan/loops.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

namespace eltjit::jit {
namespace {

// Each box gets code of its own, and their number is a product over the axes with a partial block.
constexpr std::size_t max_boxes = 4096;

// One axis, as a number whose digits change at every block boundary of the tensors that vary along it.
class Axis {
 public:
  Axis(std::span<const Tensor> tensors, int axis, TensorSet varying)
      : tensors_(tensors), axis_(axis), varying_(varying) {
    for_each_member(varying, [&](int tensor) {
      for (const Digit& digit : tensors[tensor].digits) {
        if (digit.axis == axis && digit.size != 0) add_unit(digit.unit * digit.size);
      }
    });
  }

  // Replaces each box by its products with the pieces of [begin, end). With `is_last`, padding follows.
  void extend(std::vector<Box>& boxes, std::int64_t begin, std::int64_t end, bool is_last) const {
    const std::size_t count = boxes.size();
    if (begin == end) return boxes.clear();
    const Piece first = piece_at(begin, end);
    for (std::int64_t at = first.end; at < end;) {
      const Piece piece = piece_at(at, end);
      if (boxes.size() + count > max_boxes) {
        throw Error(Error::Code::unsupported, "partial blocks cut the space into more than 4096 parts");
      }
      for (std::size_t box = 0; box < count; ++box)
        add_loops(boxes.emplace_back(Box(boxes[box])), piece, is_last && piece.end == end);
      at = piece.end;
    }
    for (std::size_t box = 0; box < count; ++box) add_loops(boxes[box], first, is_last && first.end == end);
  }

  // No block cuts an axis whose extent comes at run time.
  void extend(std::vector<Box>& boxes, Size extent) const {
    if (extent.is_constant()) return extend(boxes, 0, extent.constant(), true);
    for (Box& box : boxes) add_loop(box, extent, 1);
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

  Loop& add_loop(Box& box, Size extent, std::int64_t unit) const {
    Loop& loop = box.loops.emplace_back();
    loop.extent = extent;
    for_each_member(
        varying_, [&](int tensor) { loop.strides.set(tensor, tensors_[tensor].offset_along(axis_, unit)); });
    return loop;
  }

  void add_loops(Box& box, const Piece& piece, bool is_last) const {
    TensorSet padded = 0;
    for_each_member(varying_, [&](int index) {
      const Tensor& tensor = tensors_[index];
      box.start.set(index, box.start[index] + tensor.offset_along(axis_, piece.begin));
      if (is_last && tensor.padding > 0 && tensor.block.axis == axis_) padded |= only(index);
    });
    box.borders_padding |= padded;
    bool is_one_row = true;
    for (int digit = piece.digit; digit >= 0; --digit) {
      const std::int64_t span = digit == piece.digit ? piece.end - piece.begin : units_[digit + 1];
      const TensorSet followed = digit == 0 && is_one_row ? padded : 0;
      if (span == units_[digit] && followed == 0) continue;
      is_one_row = false;
      add_loop(box, span / units_[digit], units_[digit]).padded = followed;
    }
  }

  std::span<const Tensor> tensors_;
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

bool walks_on(const Loop& outer, const Loop& inner) {
  std::int64_t extent = 0;
  if ((inner.padded | outer.padded) != 0 ||
      __builtin_mul_overflow(inner.extent.constant_part(), outer.extent.constant_part(), &extent)) {
    return false;
  }
  for (int tensor = 0; tensor < std::max(outer.strides.count(), inner.strides.count()); ++tensor) {
    if (outer.strides[tensor] != inner.strides[tensor] * inner.extent) return false;
  }
  return true;
}

}  // namespace

std::int64_t points_in(std::span<const Loop> loops) {
  std::int64_t product = 1;
  for (const Loop& loop : loops) product = capped_product(product, loop.length());
  return product;
}

std::vector<Box> cover_space(const Space& space, std::span<const Tensor> tensors, TensorSet among,
                             AxisSet axes) {
  std::vector<Box> boxes = one_point();
  for_each_member(axes & space.axes, [&](int axis) {
    TensorSet varying = 0;
    for_each_member(among,
                    [&](int tensor) { varying |= contains(tensors[tensor].axes, axis) ? only(tensor) : 0; });
    Axis(tensors, axis, varying).extend(boxes, space.dims[axis]);
  });
  return boxes;
}

std::vector<Box> cover_padding(const Space& space, std::span<const Tensor> tensors, int tensor,
                               const core::Tensor& given) {
  std::vector<Box> all;
  for_each_member(given.padded_axes, [&](int past) {
    if (given.dims[past] % given.block_on(past) == 0) return;
    // The points whose first index out of range is on axis `past`.
    std::vector<Box> boxes = one_point();
    for (int axis = 0; axis < space.rank; ++axis) {
      const Axis along(tensors, axis, only(tensor));
      const std::int64_t extent = given.dims[axis];
      if (core::is_dynamic(extent)) {
        along.extend(boxes, space.dims[axis]);
      } else {
        const bool takes_padding = axis >= past && contains(given.padded_axes, axis);
        along.extend(boxes, axis == past ? extent : 0,
                     takes_padding ? round_up(extent, given.block_on(axis)) : extent, false);
      }
    }
    all.insert(all.end(), boxes.begin(), boxes.end());
  });
  return all;
}

Box product_of(const Box& outer, const Box& inner) {
  Box box{{}, outer.start, outer.borders_padding | inner.borders_padding};
  box.loops.reserve(outer.loops.size() + inner.loops.size() + 1);
  box.loops = outer.loops;
  box.loops.insert(box.loops.end(), inner.loops.begin(), inner.loops.end());
  box.start.add(inner.start);
  return box;
}

std::int64_t reach_of(const Loop& loop, int lead) {
  if (loop.strides[lead] != 0) return std::abs(loop.strides[lead].estimate());
  std::int64_t widest = 0;
  for (int tensor = 0; tensor < loop.strides.count(); ++tensor)
    widest = std::max(widest, std::abs(loop.strides[tensor].estimate()));
  return widest != 0 ? widest : INT64_MAX;
}

void simplify(std::vector<Loop>& loops, int lead) {
  // Stable, and without the allocation of std::stable_sort.
  for (auto next = loops.begin(); next != loops.end(); ++next) {
    const std::int64_t reach = reach_of(*next, lead);
    auto place =
        std::find_if(loops.begin(), next, [&](const Loop& it) { return reach_of(it, lead) < reach; });
    for (auto it = place; it != next && next->scan_rank > 0; ++it) place = it->scan_rank > 0 ? it + 1 : place;
    std::rotate(place, next, next + 1);
  }
  for (std::size_t index = loops.size(); index-- > 1;) {
    Loop& inner = loops[index];
    const Loop& outer = loops[index - 1];
    if (!walks_on(outer, inner)) continue;
    const auto most = [](const Loop& it) { return it.extent.is_constant() ? it.length() : it.limit; };
    inner.limit = capped_product(most(inner), most(outer));
    inner.extent *= outer.extent;
    if (inner.scan_rank == 0) inner.scan_rank = outer.scan_rank;
    loops.erase(loops.begin() + static_cast<std::ptrdiff_t>(index) - 1);
  }
}

Box cut_to_multiple(Box& box, std::size_t loop, std::int64_t unit) {
  Loop& whole = box.loops[loop];
  Box rest = box;
  rest.loops[loop].extent = whole.extent % unit;
  rest.loops[loop].limit = unit - 1;
  whole.extent = whole.extent / unit * unit;
  whole.padded = 0;
  rest.start.add(whole.strides, whole.extent);
  return rest;
}

Loop factor_out(Loop& loop, Size trips, Size extent) {
  loop.extent = extent;
  loop.padded = 0;
  return {.extent = trips, .strides = loop.strides * extent};
}

}  // namespace eltjit::jit

#include "tools/soak/random_tensors.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace eltjit::soak {
namespace {

constexpr std::array types{DType::f32, DType::bf16, DType::f16, DType::s8, DType::u8};

std::int64_t product(const std::vector<std::int64_t>& extents) {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies());
}

std::string tag_of(const std::vector<int>& order, const std::vector<Block>& blocks) {
  std::string tag;
  for (const int axis : order) tag += static_cast<char>('a' + axis);
  for (const Block& block : blocks) tag += std::to_string(block.size) + static_cast<char>('a' + block.axis);
  return tag;
}

}  // namespace

RandomTensors::RandomTensors(Random& random, std::int64_t most_elements)
    : random_(random),
      space_(pick_space(most_elements)),
      block_sizes_(random.chance(45)   ? BlockSizes::none
                   : random.chance(90) ? BlockSizes::powers_of_two
                                       : random.one_of({BlockSizes::multiples_of_three, BlockSizes::any})),
      own_layout_percent_(random.one_of({0, 0, 30, 100})),
      own_type_percent_(random.one_of({0, 0, 30, 100})),
      gaps_percent_(random.one_of({0, 0, 0, 20, 70})) {
  if (random.chance(35)) common_type_ = random.pick(types);
  common_layout_ = pick_layout();
}

RandomTensors::Shape RandomTensors::pick_space(std::int64_t most_elements) {
  Shape space(random_.chance(85) ? random_.one_of({1, 2, 2, 3, 3, 4, 4, 4, 5})
                                 : random_.between(0, max_rank));
  for (std::int64_t& extent : space) {
    switch (random_.below(5)) {
      case 0: extent = random_.between(1, 4); break;
      case 1: extent = random_.between(1, 20); break;
      case 2: extent = random_.between(1, 100); break;
      case 3:
        extent = 4 << random_.below(6);
        extent += random_.one_of({-1, 0, 0, 0, 1});
        break;
      default: extent = random_.below(most_elements) + 1; break;
    }
    extent = std::min(extent, most_elements);
    // Eight large extents would overflow their product.
    if (space.size() > 3) extent = std::min<std::int64_t>(extent, 130);
  }
  while (product(space) > most_elements) {
    std::int64_t& extent = space[random_.below(std::ssize(space))];
    if (extent > 3 || random_.chance(10)) extent = (extent + 1) / 2;
  }
  if (!space.empty() && random_.chance(1)) space[random_.below(std::ssize(space))] = 0;
  return space;
}

int RandomTensors::pick_block_size() {
  if (block_sizes_ == BlockSizes::multiples_of_three) return 3 << random_.below(4);
  if (block_sizes_ == BlockSizes::any) return random_.between(2, 20);
  return random_.one_of({2, 4, 4, 8, 8, 8, 16, 16, 16, 16, 32, 32, 64});
}

RandomTensors::Layout RandomTensors::pick_layout() {
  Layout layout{std::vector<int>(space_.size()), {}};
  std::vector<int>& order = layout.order;
  std::iota(order.begin(), order.end(), 0);
  if (order.size() > 2 && random_.chance(20)) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  if (random_.chance(30)) random_.shuffle(order);
  if (order.empty() || block_sizes_ == BlockSizes::none) return layout;

  // Padding stays in proportion to the tensor.
  std::int64_t room = 4 + 4096 / std::max<std::int64_t>(product(space_), 1);
  std::vector<std::int64_t> blocked(space_.size(), 1);
  for (int count = random_.one_of({0, 0, 1, 1, 1, 1, 1, 2, 2, 3}); count > 0; --count) {
    const int axis = order.size() > 1 && random_.chance(35) ? 1 : random_.pick(order);
    if (blocked[axis] > 1 && block_sizes_ == BlockSizes::multiples_of_three) continue;
    const int size = pick_block_size();
    const std::int64_t growth =
        std::max<std::int64_t>(blocked[axis] * size / std::max(blocked[axis], space_[axis]), 1);
    if (growth > room) continue;
    room /= growth;
    blocked[axis] *= size;
    layout.blocks.push_back({axis, size});
  }
  return layout;
}

DType RandomTensors::pick_type() {
  return random_.chance(own_type_percent_) ? random_.pick(types) : common_type_;
}

Desc RandomTensors::with_gaps(DType type, const Shape& dims, const std::vector<int>& order) {
  Shape strides(dims.size());
  std::int64_t stride = random_.one_of({1, 1, 1, 2, 3});
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= std::max<std::int64_t>(dims[*axis], 1);
    if (random_.chance(40)) stride += random_.between(1, 9);
  }
  return Desc::strided(type, dims, strides);
}

// The tensor of axes [first, end) of `shape`.
Desc RandomTensors::describe(const Shape& shape, int first, int end) {
  const DType type = pick_type();
  const Shape dims(shape.begin() + first, shape.begin() + end);
  if (dims.empty()) return {type, dims};

  Layout layout = random_.chance(own_layout_percent_) ? pick_layout() : common_layout_;
  const bool keeps_unit_blocks = random_.chance(30);
  std::erase_if(layout.order, [&](int axis) { return axis < first || axis >= end; });
  std::erase_if(layout.blocks, [&](const Block& block) {
    return block.axis < first || block.axis >= end || (shape[block.axis] == 1 && !keeps_unit_blocks);
  });
  for (int& axis : layout.order) axis -= first;
  for (Block& block : layout.blocks) block.axis -= first;
  if (layout.blocks.empty() && random_.chance(gaps_percent_)) return with_gaps(type, dims, layout.order);
  return {type, dims, tag_of(layout.order, layout.blocks)};
}

Desc RandomTensors::whole() { return describe(space_, 0, static_cast<int>(space_.size())); }

Desc RandomTensors::partial() {
  const auto rank = static_cast<int>(space_.size());
  const int dropped_percent = random_.one_of({30, 50, 50, 70, 100});
  Shape shape = space_;
  for (std::int64_t& extent : shape) extent = random_.chance(dropped_percent) ? 1 : extent;

  // Each of the three rules of placement.
  if (rank >= 3 && rank <= 5 && random_.chance(20)) {
    return random_.chance(50) ? Desc(pick_type(), {shape[0], space_[1]}, "nc")
                              : Desc(pick_type(), {space_[1]}, "c");
  }
  int first = 0;
  int end = rank;
  while (first < end && shape[first] == 1 && random_.chance(50)) ++first;
  if (block_sizes_ == BlockSizes::none && random_.chance(50)) return describe(shape, first, end);
  while (first < end && shape[end - 1] == 1 && random_.chance(50)) --end;
  const Desc desc = describe(shape, first, end);
  return first == end ? desc : desc.at_axis(first);
}

Desc RandomTensors::overlapping() {
  Shape strides(space_.size());
  for (std::int64_t& stride : strides) stride = random_.one_of({0, 1, 1, 2, 5});
  return Desc::strided(pick_type(), space_, strides);
}

}  // namespace eltjit::soak

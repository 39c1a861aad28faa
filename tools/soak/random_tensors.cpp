#include "tools/soak/random_tensors.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace eltjit::soak {
namespace {

std::int64_t product(const std::vector<std::int64_t>& extents) {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies());
}

std::string tag_of(const std::vector<int>& order, const std::vector<Block>& blocks) {
  std::string tag;
  for (const int axis : order) tag += static_cast<char>('a' + axis);
  for (const Block& block : blocks) tag += std::to_string(block.size) + static_cast<char>('a' + block.axis);
  return tag;
}

std::int64_t block_on(int axis, const std::vector<Block>& blocks) {
  std::int64_t size = 1;
  for (const Block& block : blocks) size *= block.axis == axis ? block.size : 1;
  return size;
}

}  // namespace

RandomTensors::RandomTensors(Random& random, const Features& features, std::int64_t most_elements)
    : random_(random),
      features_(features),
      space_(pick_space(most_elements)),
      points_(product(space_)),
      slot_values_(core::max_slots, -1),
      block_sizes_(random.chance(features.reductions ? 30 : 45) ? BlockSizes::none
                   : random.chance(90)                          ? BlockSizes::powers_of_two
                                       : random.one_of({BlockSizes::multiples_of_three, BlockSizes::any})),
      own_layout_percent_(random.one_of({0, features.reductions ? 100 : 0, 30, 100})),
      own_type_percent_(random.one_of({0, 0, 30, 100})),
      gaps_percent_(random.one_of({0, 0, 0, 20, 70})) {
  if (random.chance(features.types ? 70 : 35)) common_type_ = any_type();
  if (features.extents) pick_dynamic_axes();
  common_layout_ = pick_layout();
}

void RandomTensors::pick_dynamic_axes() {
  free_slots_.resize(core::max_slots);
  std::iota(free_slots_.begin(), free_slots_.end(), 0);
  random_.shuffle(free_slots_);
  const int percent = random_.one_of({30, 60, 100});
  for (auto extent = space_.begin(); extent != space_.end() - taps_; ++extent) {
    const auto equal =
        std::find_if(space_.begin(), extent, [&](std::int64_t other) { return size_of(other) == *extent; });
    const bool shares_a_slot = equal != extent && random_.chance(70);
    *extent = shares_a_slot ? *equal : perhaps_dynamic(*extent, percent);
    if (core::is_dynamic(*extent) && random_.chance(6)) {
      std::int64_t& value = slot_values_[core::slot_of(*extent)];
      value = std::min<std::int64_t>(value, random_.below(2));
    }
  }
}

std::int64_t RandomTensors::perhaps_dynamic(std::int64_t value, int percent) {
  if (free_slots_.empty() || !random_.chance(percent)) return value;
  const int slot = free_slots_.back();
  free_slots_.pop_back();
  slot_values_[slot] = value;
  return dynamic(slot);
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
  if (features_.windows && !space.empty() && space.size() < max_rank - 1)
    taps_ = random_.one_of({0, 1, 1, 2, 2});
  for (int i = 0; i < taps_; ++i)
    space.push_back(random_.chance(97) ? random_.one_of({1, 2, 2, 3, 3, 3, 5}) : 70);
  while (product(space) > most_elements) {
    std::int64_t& extent = space[random_.below(std::ssize(space))];
    if (extent > 3 || random_.chance(10)) extent = (extent + 1) / 2;
  }
  if (!space.empty() && most_elements > 2048) {
    space[random_.below(std::ssize(space) - taps_)] *= most_elements / product(space);
  }
  if (!space.empty() && random_.chance(1)) space[random_.below(std::ssize(space) - taps_)] = 0;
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
  std::int64_t room = 4 + 4096 / std::max<std::int64_t>(points_, 1);
  std::vector<std::int64_t> blocked(space_.size(), 1);
  for (int count = random_.one_of({0, 0, 1, 1, 1, 1, 1, 2, 2, 3}); count > 0; --count) {
    const int axis = order.size() > 1 && random_.chance(35) ? 1 : random_.pick(order);
    if (blocked[axis] > 1 && block_sizes_ == BlockSizes::multiples_of_three) continue;
    if (core::is_dynamic(space_[axis])) continue;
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

DType RandomTensors::any_type() {
  if (!features_.types) return random_.one_of({DType::f32, DType::bf16, DType::f16, DType::s8, DType::u8});
  return random_.chance(40) ? random_.pick(core::value_types) : random_.pick(core::types).type;
}

DType RandomTensors::pick_type() { return random_.chance(own_type_percent_) ? any_type() : common_type_; }

// A constant stride has to suit the run-time extents of this one case only.
Desc RandomTensors::with_gaps(DType type, const Shape& dims, const std::vector<int>& order) {
  Shape strides(dims.size());
  std::int64_t stride = random_.one_of({1, 1, 1, 2, 3});
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] =
        perhaps_dynamic(features_.views && random_.chance(35) ? -stride : stride, stride == 1 ? 15 : 50);
    stride *= std::max<std::int64_t>(size_of(dims[*axis]), 1);
    if (random_.chance(40)) stride += random_.between(1, 9);
  }
  return Desc::strided(type, dims, strides);
}

Desc RandomTensors::laid_out(DType type, const Shape& dims, const Layout& layout) {
  const int percent = gaps_percent_ + (features_.views || features_.extents ? 15 : 0);
  if (layout.blocks.empty() && random_.chance(percent)) return with_gaps(type, dims, layout.order);
  return {type, dims, tag_of(layout.order, layout.blocks)};
}

Desc RandomTensors::sliced(DType type, Shape dims, const Layout& layout, int cuts) {
  if (cuts == 0) return laid_out(type, dims, layout);
  const int axis = !layout.blocks.empty() && random_.chance(50) ? random_.pick(layout.blocks).axis
                                                                : random_.pick(layout.order);
  const std::int64_t block = block_on(axis, layout.blocks);
  const std::int64_t count = dims[axis];
  const std::int64_t start = random_.chance(85) ? random_.below(3) * block : random_.below(20);
  has_cut_block_ = has_cut_block_ || start % block != 0;
  const int percent = block == 1 ? 30 : 0;
  dims[axis] = perhaps_dynamic(start + size_of(count) + random_.one_of({0, 0, 1, 3, 16}), percent);
  const Desc larger = sliced(type, dims, layout, cuts - 1);
  return larger.slice(axis, perhaps_dynamic(start, percent), count);
}

// Two neighbouring axes are made as one.
Desc RandomTensors::split(DType type, Shape dims, Layout layout) {
  const int axis = random_.below(std::ssize(dims) - 1);
  const std::int64_t outer = dims[axis];
  const std::int64_t rest = dims[axis + 1];
  if (outer < 1 || rest < 1) return laid_out(type, dims, layout);
  dims[axis] *= rest;
  dims.erase(dims.begin() + axis + 1);
  std::erase(layout.order, axis + 1);
  for (int& other : layout.order) other -= other > axis ? 1 : 0;
  std::erase_if(layout.blocks,
                [&](const Block& block) { return block.axis == axis || block.axis == axis + 1; });
  for (Block& block : layout.blocks) block.axis -= block.axis > axis ? 1 : 0;
  const int size = pick_block_size();
  if (block_sizes_ == BlockSizes::powers_of_two && layout.blocks.size() < 3 &&
      (size % rest == 0 || rest % size == 0)) {
    layout.blocks.push_back({axis, size});
  }
  return laid_out(type, dims, layout).split(axis, outer);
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
  if (features_.views && random_.chance(35)) return sliced(type, dims, layout, random_.one_of({1, 1, 1, 2}));
  if (features_.views && dims.size() > 1 && random_.chance(25)) return split(type, dims, layout);
  return laid_out(type, dims, layout);
}

Desc RandomTensors::whole() { return describe(space_, 0, rank()); }

Desc RandomTensors::partial() {
  const int dropped_percent = random_.one_of({30, 50, 50, 70, 100});
  Shape shape = space_;
  for (std::int64_t& extent : shape) extent = random_.chance(dropped_percent) ? 1 : extent;
  if (rank() < 3 || rank() > 5 || random_.chance(80)) return placed(shape);
  return random_.chance(50) ? Desc(pick_type(), {shape[0], space_[1]}, "nc")
                            : Desc(pick_type(), {space_[1]}, "c");
}

Desc RandomTensors::constant_along(core::AxisSet axes) {
  Shape shape = space_;
  for (int axis = 0; axis < rank(); ++axis) shape[axis] = (axes >> axis & 1U) != 0 ? 1 : shape[axis];
  return placed(shape);
}

// Leaves out some extents of 1, and is placed by at_axis or by NumPy's rule.
Desc RandomTensors::placed(const Shape& shape) {
  int first = 0;
  int end = rank();
  while (first < end && shape[first] == 1 && random_.chance(50)) ++first;
  if (block_sizes_ == BlockSizes::none && random_.chance(50)) return describe(shape, first, end);
  while (first < end && shape[end - 1] == 1 && random_.chance(50)) --end;
  const Desc desc = describe(shape, first, end);
  return first == end ? desc : desc.at_axis(first);
}

Desc RandomTensors::overlapping() {
  Shape strides(space_.size());
  for (std::int64_t& stride : strides) {
    stride = random_.one_of({0, 1, 1, 2, 5});
    stride = perhaps_dynamic(features_.views && random_.chance(30) ? -stride : stride, 50);
  }
  return Desc::strided(pick_type(), space_, strides);
}

std::pair<Desc, Desc> RandomTensors::windowed() {
  struct Step {
    int axis;
    std::int64_t before, after, size, stride, dilation;
  };
  // From the last step back, each says how long its axis was before it.
  const int own_rank = rank() - taps_;
  Shape extents(own_rank);
  std::transform(space_.begin(), space_.end() - taps_, extents.begin(), [&](auto it) { return size_of(it); });
  std::vector<Step> steps;
  core::AxisSet changed = 0;
  for (int i = random_.one_of({0, 0, 0, 1}) + std::max(taps_, 1); i-- > 0;) {
    const bool is_window = i < taps_;
    Step step{
        random_.chance(70) ? std::max(own_rank - std::max(taps_, 1) + i % 2, 0) : random_.below(own_rank),
        random_.one_of({0, 0, 1, 1, 2, 3, 20}),
        random_.one_of({0, 0, 1, 1, 2, 3}),
        is_window ? space_[own_rank + i] : 0,
        is_window ? random_.one_of({1, 1, 1, 2, 2, 3}) : 1,
        random_.one_of({1, 1, 1, 2})};
    step.axis = std::min(step.axis, own_rank - 1);
    std::int64_t& extent = extents[step.axis];
    if (is_window) {
      extent = std::max<std::int64_t>(extent - 1, 0) * step.stride + (step.size - 1) * step.dilation + 1 +
               random_.below(step.stride);
    }
    const std::int64_t room = std::max<std::int64_t>(extent - (i > 0 ? 1 : 0), 0);
    step.before = std::min(step.before, room);
    step.after = std::min(step.after, room - step.before);
    extent -= step.before + step.after;
    changed |= 1U << step.axis;
    steps.insert(steps.begin(), step);
  }
  Shape shape = space_;
  for (int axis = 0; axis < own_rank; ++axis) {
    if ((changed >> axis & 1U) == 0 || (extents[axis] == size_of(space_[axis]) && extents[axis] > 0))
      continue;
    const bool is_dynamic = core::is_dynamic(space_[axis]);
    // No window fits an empty axis.
    if (size_of(space_[axis]) == 0 || (is_dynamic && free_slots_.empty())) return {whole(), whole()};
    shape[axis] = perhaps_dynamic(extents[axis], is_dynamic ? 100 : 0);
  }
  const Desc source = describe(shape, 0, own_rank);
  Desc view = source;
  for (const Step& step : steps) {
    if (step.before + step.after > 0 || step.size == 0) view = view.pad(step.axis, step.before, step.after);
    if (step.size > 0) view = view.window(step.axis, step.size, step.stride, step.dilation);
  }
  for (const Block& block : source.blocks())
    has_cut_block_ = has_cut_block_ || (changed >> block.axis & 1U) != 0;
  return {view, source};
}

RandomTensors::Table RandomTensors::table() {
  Features features = features_;
  features.extents = features.windows = false;
  RandomTensors other(random_, features, random_.one_of({4, 30, 300, 2000}));
  Shape extents = other.space_;
  if (other.points_ == 0 || other.rank() == 0) return table();
  if (features_.extents && random_.chance(40)) {
    Shape dims = extents;
    for (std::int64_t& extent : dims) extent = perhaps_dynamic(extent, 60);
    return {{pick_type(), dims}, extents};
  }
  // Rows as long as the space's.
  if (rank() > 0 && size_of(space_.back()) > 0 && random_.chance(40)) {
    extents = {random_.between(1, 9), size_of(space_.back())};
    return {{pick_type(), {extents[0], space_.back()}}, extents};
  }
  const Desc desc = other.whole();
  has_cut_block_ = has_cut_block_ || !desc.blocks().empty();
  return {desc, extents};
}

}  // namespace eltjit::soak

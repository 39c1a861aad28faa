#include "jit/lower/tile.hpp"

#include "jit/lower/access.hpp"
#include "jit/vector/lanes.hpp"

#include <algorithm>
#include <utility>

namespace eltjit::jit {
namespace {

constexpr int max_batch = 4;

// A vector's points: `count` of them, from `column` of `row` on. Rows number the rest of the tile.
struct Slot {
  std::int64_t row;
  std::int64_t column;
  int count;
};

// A tile is done in batches of vectors. A batch reads all that it needs before it writes, so any output
// may be in place.
class Tile {
 public:
  Tile(RoutineBuilder& builder, const TileContext& context, const Nest& nest,
       std::span<const std::int64_t> extents, const PerTensor& start)
      : builder_(builder),
        context_(context),
        nest_(nest),
        body_(*nest.body),
        extents_(extents),
        start_(start),
        lanes_(builder.vector_bytes() / body_.lane_bytes),
        columns_(extents.back()),
        values_(body_.code.instructions().size() * max_batch) {
    for (const std::int64_t extent : extents.first(extents.size() - 1)) rows_ *= extent;
  }

  void lower() {
    builder_.advance();
    builder_.code().set_lane_bytes(body_.lane_bytes);
    int packing = 1;
    for (const Result& result : body_.results) packing = std::max(packing, access(result.port).packing());
    const bool is_transposed = nest_.tiling == Tiling::transposed;
    const int batch = is_transposed
                          ? max_batch
                          : std::min<int>(max_batch, static_cast<int>(round_up(nest_.interleave, packing)));
    const auto add = [&](std::int64_t row, std::int64_t column, std::int64_t remaining) {
      slots_[count_++] = {row, column, static_cast<int>(std::min<std::int64_t>(lanes_, remaining))};
      if (count_ == batch) run_batch();
    };
    if (nest_.tiling == Tiling::folded) {
      for (std::int64_t point = 0; point < rows_ * columns_; point += lanes_) {
        add(point / columns_, point % columns_, rows_ * columns_ - point);
      }
    } else {
      const std::int64_t height = is_transposed ? max_batch : 1;
      for (std::int64_t top = 0; top < rows_; top += height) {
        for (std::int64_t column = 0; column < columns_; column += lanes_) {
          for (std::int64_t row = top; row < std::min(rows_, top + height); ++row)
            add(row, column, columns_ - column);
          if (is_transposed) run_batch();
        }
      }
    }
    run_batch();
    store_partial_sums();
  }

 private:
  struct PartialSum {
    std::int64_t offset;
    Vec value;
  };

  Access access(const Port& port) const {
    return {builder_, port.type, has_masks(context_.isa) && !contains(nest_.unmasked, port.tensor),
            contains(nest_.streamed, port.tensor) ? nest_.stream_bytes : 0};
  }

  std::int64_t offset_of(const Port& port, std::int64_t row, std::int64_t column) const {
    std::int64_t offset =
        start_[port.tensor] + port.offset + column * nest_.loops.back().strides[port.tensor];
    for (std::size_t loop = extents_.size() - 1; row != 0; row /= extents_[loop]) {
      --loop;
      offset += row % extents_[loop] * nest_.loops[loop].strides[port.tensor];
    }
    return offset;
  }

  // Elements of padding that follow a slot's last point.
  std::int64_t padding_of(const Port& port, const Slot& slot) const {
    const bool ends_row = contains(nest_.padded(), port.tensor) && slot.column + slot.count == columns_;
    return ends_row ? padding_after(context_.problem.tensors[port.tensor]) : 0;
  }

  // Adds the places of a slot's points, and of as much padding as its vector has room for.
  void locate(Places& places, const Port& port, const Slot& slot) const {
    const std::int64_t stride = nest_.loops.back().strides[port.tensor];
    std::int64_t offset = offset_of(port, slot.row, slot.column);
    const std::int64_t count = std::min<std::int64_t>(lanes_, slot.count + padding_of(port, slot));
    for (std::int64_t lane = 0, row = slot.row, column = slot.column; lane < count;
         ++lane, ++column, offset += stride) {
      if (column == columns_ && lane < slot.count) offset = offset_of(port, ++row, column = 0);
      places.add({port.tensor, offset});
    }
  }

  bool is_transposed(const Port& port) const {
    return nest_.tiling == Tiling::transposed && count_ > 1 && nest_.loops.back().strides[port.tensor] > 1 &&
           nest_.loops.end()[-2].strides[port.tensor] == 1;
  }

  Vec load(Port port, int index) const {
    Places places;
    if (port.in_quad) {
      const auto row = static_cast<int>(port.offset % 4);
      port.offset -= row;
      locate(places, port, slots_[index]);
      return access(port).load_row(places, 4, row);
    }
    locate(places, port, slots_[is_transposed(port) ? 0 : index]);
    return is_transposed(port) ? access(port).load_row(places, count_, index) : access(port).load(places);
  }

  Vec& value(std::int32_t id, int index) { return values_[static_cast<std::size_t>(id) * max_batch + index]; }

  Vec instantiate(Instruction instruction, int index) {
    if (instruction.primitive == Primitive::input)
      return load(body_.inputs[instruction.immediate], index).half(static_cast<int>(instruction.offset));
    if (instruction.primitive == Primitive::table)
      return builder_.code().table(body_.code.tables()[instruction.immediate]);
    for (std::int32_t& operand : instruction.operands) {
      if (operand >= 0) operand = value(operand, index).id;
    }
    return builder_.code().append(instruction);
  }

  // Equal prefetches merge, which leaves one a line.
  void prefetch(const Prefetch& wanted, const Slot& slot) const {
    const Port& port = wanted.port;
    const int size = core::size_of(port.type);
    const std::int64_t origin = start_[port.tensor] * size;
    if (!wanted.bytes_ahead) return builder_.write(Primitive::prefetch_page, port.tensor, origin, 1, {});
    Places places;
    locate(places, port, slot);
    std::int64_t last = -1;
    for (const Place place : places.all()) {
      const std::int64_t line = (place.offset * size - origin) / cache_line_bytes * cache_line_bytes;
      if (std::exchange(last, line) != line)
        builder_.write(Primitive::prefetch, port.tensor, origin + line + *wanted.bytes_ahead, 1, {});
    }
  }

  void run_batch() {
    for (const Prefetch& wanted : nest_.prefetches) {
      for (int index = 0; index < count_; ++index) prefetch(wanted, slots_[index]);
    }
    const std::vector<Instruction>& instructions = body_.code.instructions();
    for (int first = 0; first < count_; first += nest_.interleave) {
      for (const std::int32_t id : body_.needed) {
        for (int index = first; index < std::min(count_, first + nest_.interleave); ++index) {
          value(id, index) = index > 0 && instructions[id].is_constant()
                                 ? value(id, 0)
                                 : instantiate(instructions[id], index);
        }
      }
    }
    for (const Result& result : body_.results) {
      if (count_ == 0) break;
      const std::span<Vec> values(&value(result.value, 0), count_);
      for (Vec& it : values) it = it.as(result.type);
      result.accumulates ? accumulate(result.port, values) : store(result.port, values);
      if (contains(nest_.zeroed & ~nest_.padded(), result.port.tensor)) zero_padding(result.port);
    }
    count_ = 0;
  }

  // For an output whose padding no vector runs into.
  void zero_padding(const Port& port) const {
    const core::Tensor& tensor = context_.problem.tensors[port.tensor];
    const std::int64_t padding = padding_after(tensor);
    for (int index = 0; index < count_; ++index) {
      Places places;
      locate(places, port, slots_[index]);
      for (const Place place : places.all()) {
        if ((place.offset - port.offset + 1 + padding) % tensor.blocks[0].size == 0)
          access(port).store_zeros(place + 1, padding);
      }
    }
  }

  void store(const Port& port, std::span<const Vec> values) const {
    Access output = access(port);
    if (is_transposed(port)) {
      Places places;
      locate(places, port, slots_[0]);
      return output.store_rows(places, values);
    }
    for (int index = 0; index < count_;) {
      Places places;
      std::array<Vec, max_batch> packed;
      int taken = 0;
      std::int64_t padding = 0;
      while (index < count_ && taken < output.packing() && places.count() == taken * lanes_ && padding == 0) {
        const Slot& slot = slots_[index];
        const int before = places.count();
        locate(places, port, slot);
        const int zeroed = places.count() - before - slot.count;
        packed[taken++] = zeroed > 0 ? keep_lanes(values[index], slot.count) : values[index];
        padding = padding_of(port, slot) - zeroed;
        ++index;
      }
      output.store(places, std::span(packed).first(taken));
      output.store_zeros(places[places.count() - 1] + 1, padding);
    }
  }

  // Vectors that go to the same partial sums are added up first: within a batch by pairs, for latency.
  void accumulate(const Port& port, std::span<const Vec> values) {
    std::array<PartialSum, max_batch> batch{};
    for (int index = 0; index < count_; ++index) {
      const Slot& slot = slots_[index];
      batch[index] = {
          offset_of(port, slot.row, slot.column) + (slot.row * columns_ + slot.column) % nest_.sum_period,
          slot.count < lanes_ ? keep_lanes(values[index], slot.count) : values[index]};
    }
    for (int gap = 1; gap < count_; gap *= 2) {
      for (int index = 0; index + gap < count_; ++index) {
        PartialSum& later = batch[index + gap];
        if (batch[index].value.code == nullptr || later.value.code == nullptr ||
            later.offset != batch[index].offset)
          continue;
        batch[index].value = batch[index].value + std::exchange(later.value, {});
      }
    }
    for (const PartialSum& part : batch) {
      if (part.value.code == nullptr) continue;
      const auto known = std::find_if(partial_sums_.begin(), partial_sums_.end(),
                                      [&](const PartialSum& it) { return it.offset == part.offset; });
      if (known == partial_sums_.end()) {
        partial_sums_.push_back(part);
      } else {
        known->value = known->value + part.value;
      }
    }
    // More would only spill.
    if (std::ssize(partial_sums_) > vector_registers(context_.isa) / 2) store_partial_sums();
  }

  void store_partial_sums() {
    const int bytes = builder_.vector_bytes();
    for (const PartialSum& part : partial_sums_) {
      Vec sum = part.value;
      if (!nest_.starts_sums || std::find(started_.begin(), started_.end(), part.offset) != started_.end()) {
        sum = sum + builder_.read(Primitive::load, Type::f32, partial_sums_tensor, 4 * part.offset, bytes);
      } else {
        started_.push_back(part.offset);
      }
      builder_.write(Primitive::store, partial_sums_tensor, 4 * part.offset, bytes, sum);
    }
    if (!partial_sums_.empty()) builder_.advance();
    partial_sums_.clear();
  }

  RoutineBuilder& builder_;
  const TileContext& context_;
  const Nest& nest_;
  const Body& body_;
  std::span<const std::int64_t> extents_;
  const PerTensor& start_;
  int lanes_;
  std::int64_t columns_;
  std::int64_t rows_ = 1;
  std::array<Slot, max_batch> slots_{};
  int count_ = 0;
  std::vector<Vec> values_;  // For each of the body's instructions, its value in each slot.
  std::vector<PartialSum> partial_sums_;
  std::vector<std::int64_t> started_;  // The offsets of the partial sums that this tile has begun.
};

}  // namespace

void lower_tile(RoutineBuilder& builder, const TileContext& context, const Nest& nest,
                std::span<const std::int64_t> extents, const PerTensor& start) {
  Tile(builder, context, nest, extents, start).lower();
}

}  // namespace eltjit::jit

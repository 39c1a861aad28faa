#include "jit/lower/tile.hpp"

#include "jit/lower/indexed.hpp"
#include "jit/vector/lanes.hpp"

#include <algorithm>
#include <utility>

namespace eltjit::jit {
namespace {

constexpr int max_batch = quad_bytes;

// A tile is done in batches of vectors. A batch reads all that it needs before it writes, so any output
// may be in place.
class Tile {
 public:
  Tile(RoutineBuilder& builder, const TileShape& shape, Partials& partials)
      : builder_(builder),
        geometry_(builder, shape),
        indexed_(builder, geometry_),
        partials_(partials),
        nest_(shape.nest),
        body_(*nest_.body),
        batch_(batch_size()),
        values_(body_.code.instructions().size() * batch_) {
    for (const std::int64_t extent : shape.extents.last(nest_.vector_loops)) plane_points_ *= extent;
    planes_ = geometry_.rows() * geometry_.columns() / plane_points_;
  }

  // The vectors are cut from planes: the tile's part of the vectors' loops, at each index of the others.
  // Transposes take a column of vectors from several planes at once.
  void lower() {
    const bool transposes = nest_.transposed != 0;
    int height = transposes ? batch_ : 1;
    for (const Port& port : body_.inputs) {
      if (contains(nest_.transposed, port.tensor)) height = std::max(height, access(port).most_rows());
    }
    if (transposes) squares_.resize(body_.inputs.size());
    for (std::int64_t top = 0; top < planes_; top += height) {
      for (std::int64_t point = 0; point < plane_points_; point += geometry_.lanes()) {
        for (std::int64_t plane = top; plane < std::min(planes_, top + height); ++plane) {
          slots_[count_++] = slot_at(plane, point);
          if (count_ == batch_) run_batch();
        }
        if (transposes) run_batch();
      }
    }
    run_batch();
    partials_.end_tile();
  }

 private:
  // The vectors that one transposing load has given.
  struct Square {
    std::int64_t first_point = -1;  // Of the tile.
    Access::Rows rows;
  };

  // Whole stores: of packed vectors, or of a transposed square.
  int batch_size() const {
    if ((nest_.transposed & body_.written) != 0) return std::max(4, quad_bytes / body_.lane_bytes);
    if (nest_.transposed != 0) return 4;
    int packing = 1;
    for (const Result& result : body_.results) packing = std::max(packing, access(result.port).packing());
    return std::min<int>(std::max(4, nest_.interleave),
                         static_cast<int>(round_up(nest_.interleave, packing)));
  }

  Slot slot_at(std::int64_t plane, std::int64_t point) const {
    const std::int64_t columns = geometry_.columns();
    const std::int64_t first = plane * plane_points_ + point;
    return {first / columns, first % columns,
            static_cast<int>(std::min<std::int64_t>(geometry_.lanes(), plane_points_ - point))};
  }

  Access access(const Port& port) const {
    return {builder_, port.type, !contains(nest_.unmasked, port.tensor),
            contains(nest_.streamed, port.tensor) ? nest_.stream_bytes : 0};
  }

  Size stride_of(const Port& port) const { return nest_.loops.back().strides[port.tensor]; }
  Place first_of(const Port& port, int index) const {
    return geometry_.place_of(port, slots_[index].row, slots_[index].column);
  }

  bool is_transposed(const Port& port) const {
    return planes_ > 1 && contains(nest_.transposed, port.tensor);
  }

  Vec load_transposed(std::size_t input, const Slot& slot) {
    const Port& port = body_.inputs[input];
    Access source = access(port);
    const std::int64_t point = slot.row * geometry_.columns() + slot.column;
    const std::int64_t row = point / plane_points_ % source.most_rows();
    const std::int64_t first = point - row * plane_points_;
    Square& square = squares_[input];
    if (std::exchange(square.first_point, first) != first) {
      const std::int64_t top = first / plane_points_;
      Places places;
      geometry_.locate(places, port, slot_at(top, first % plane_points_));
      square.rows = source.load_rows(
          places, static_cast<int>(std::min<std::int64_t>(source.most_rows(), planes_ - top)));
    }
    return square.rows[row];
  }

  Vec load(std::size_t input, int index) {
    const Port& port = body_.inputs[input];
    if (port.is_counter) return geometry_.count(port, slots_[index]);
    if (geometry_.mask() && stride_of(port) == 1)
      return access(port).load_where(first_of(port, index), geometry_.mask());
    if (is_transposed(port)) return load_transposed(input, slots_[index]);
    Places places;
    geometry_.locate(places, port, slots_[index]);
    return access(port).load(places, is_one_run(places) ? Readable{} : geometry_.bounds_of(port));
  }

  Vec& value(std::int32_t id, int index) { return values_[static_cast<std::size_t>(id) * batch_ + index]; }

  // What an accumulator gives is worked out once for each slot, since a scan also changes it.
  const Tuple& tuple_of(const Instruction& input, int index) {
    tuples_.resize(body_.inputs.size() * batch_);
    Tuple& tuple = tuples_[input.immediate * batch_ + index];
    const Port& port = body_.inputs[input.immediate];
    if (tuple[0]) return tuple;
    if (!port.reducer->is_scan()) return tuple = partials_.read(geometry_, port, slots_[index]);
    return tuple = {partials_.scan(geometry_, port, slots_[index],
                                   value(input.operands[0], index).as(input.type))};
  }

  Vec read_access(const Instruction& input, int index) {
    const Port& port = body_.inputs[input.immediate];
    const auto operand = [&](int slot, Type type) { return value(input.operands[slot], index).as(type); };
    switch (port.access->kind) {
      case Indexed::Kind::number: return builder_.broadcast(port.access->shift, Type::s64);
      case Indexed::Kind::choice:
        return indexed_.choose(port, slots_[index], operand(0, input.type), operand(1, input.type));
      default:
        return indexed_.load(access(port), port, slots_[index],
                             port.offset_type ? operand(0, *port.offset_type) : Vec{});
    }
  }

  Vec instantiate(Instruction instruction, int index) {
    if (instruction.primitive == Primitive::input) {
      const Port& port = body_.inputs[instruction.immediate];
      const Vec whole = port.reducer             ? tuple_of(instruction, index)[instruction.offset / 2]
                        : port.access != nullptr ? read_access(instruction, index)
                                                 : load(instruction.immediate, index);
      return whole.half(static_cast<int>(instruction.offset % 2));
    }
    if (instruction.primitive == Primitive::table)
      return builder_.code().table(body_.code.tables()[instruction.immediate]);
    for (std::int32_t& operand : instruction.operands) {
      if (operand >= 0) operand = value(operand, index).id;
    }
    return builder_.code().append(instruction);
  }

  // Equal prefetches merge, which leaves one a line.
  void prefetch(const Prefetch& wanted, const Slot& slot) const {
    const Port port{wanted.tensor};
    const int size = unit_of(geometry_.tensors[port.tensor]);
    const Place origin = geometry_.place_of(port, 0, 0);
    if (!wanted.bytes_ahead)
      return builder_.write(Primitive::prefetch_page, origin.pointer, origin.offset * size, 1, {});
    Places places;
    geometry_.locate(places, port, slot);
    const bool is_output = geometry_.tensors[port.tensor].kind == Tensor::Kind::output;
    Place last{-1, 0};
    for (const Place place : places.all()) {
      const Place line{place.pointer,
                       (place.offset - origin.offset) * size / cache_line_bytes * cache_line_bytes};
      if (std::exchange(last, line) == line) continue;
      Pointer ahead = builder_.pointer(line.pointer);
      ahead.displacement += wanted.bytes_ahead->unknown_part();
      builder_.write(is_output ? Primitive::prefetch_to_write : Primitive::prefetch,
                     builder_.number_of(ahead),
                     origin.offset * size + line.offset + wanted.bytes_ahead->constant_part(), 1, {});
    }
  }

  void run_batch() {
    if (count_ == 0) return;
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
      const Port& port = result.port;
      const std::span<Vec> values(&value(result.value, 0), count_);
      for (Vec& it : values) it = it.as(result.type);
      const std::span<Vec> positions(&value(std::max(result.position, 0), 0),
                                     result.position < 0 ? 0 : count_);
      if (port.access != nullptr) {
        for (int index = 0; index < count_; ++index) {
          indexed_.store(access(port), port, slots_[index], values[index],
                         port.offset_type ? positions[index].as(*port.offset_type) : Vec{});
        }
        continue;
      }
      port.reducer ? partials_.add(geometry_, port, std::span(slots_).first(count_), values, positions)
                   : store(port, values);
      if (contains(nest_.zeroed & ~nest_.padded(), port.tensor)) zero_padding(port);
    }
    count_ = 0;
    tuples_.clear();
  }

  // For an output whose padding no vector runs into.
  void zero_padding(const Port& port) const {
    const Tensor& tensor = geometry_.tensors[port.tensor];
    for (int index = 0; index < count_; ++index) {
      Places places;
      geometry_.locate(places, port, slots_[index]);
      for (const Place place : places.all()) {
        if ((place.offset + 1 + tensor.padding) % tensor.block.size == 0)
          access(port).store_zeros(place + 1, tensor.padding);
      }
    }
  }

  void store(const Port& port, std::span<const Vec> values) const {
    Access output = access(port);
    if (geometry_.mask()) {
      for (int index = 0; index < count_; ++index)
        output.store_where(first_of(port, index), values[index], geometry_.mask());
      return;
    }
    if (is_transposed(port) && count_ > 1) {
      Places places;
      geometry_.locate(places, port, slots_[0]);
      return output.store_rows(places, values);
    }
    for (int index = 0; index < count_;) {
      Places places;
      std::array<Vec, max_batch> packed;
      int taken = 0;
      std::int64_t padding = 0;
      while (index < count_ && taken < output.packing() && places.count() == taken * geometry_.lanes() &&
             padding == 0) {
        const Slot& slot = slots_[index];
        const int before = places.count();
        geometry_.locate(places, port, slot);
        const int zeroed = places.count() - before - slot.count;
        packed[taken++] = zeroed > 0 ? keep_lanes(values[index], slot.count) : values[index];
        padding = geometry_.padding_of(port, slot) - zeroed;
        ++index;
      }
      output.store(places, std::span(packed).first(taken));
      output.store_zeros(places[places.count() - 1] + 1, padding);
    }
  }

  RoutineBuilder& builder_;
  Geometry geometry_;
  IndexedPorts indexed_;
  Partials& partials_;
  const Nest& nest_;
  const Body& body_;
  int batch_;
  std::int64_t plane_points_ = 1;
  std::int64_t planes_;
  std::vector<Square> squares_;  // The last of each input.
  std::array<Slot, max_batch> slots_{};
  int count_ = 0;
  std::vector<Vec> values_;    // For each of the body's instructions, its value in each slot.
  std::vector<Tuple> tuples_;  // Likewise for each of its inputs that is an accumulator.
};

}  // namespace

void lower_tile(RoutineBuilder& builder, const TileShape& shape, Partials& partials) {
  builder.begin_tile(shape.nest.body->written);
  builder.code().set_lane_bytes(shape.nest.body->lane_bytes);
  Tile(builder, shape, partials).lower();
}

// An accumulator has room for whole vectors, and a counter has no memory.
bool can_mask_columns(const Nest& nest, const VectorUnit& unit) {
  const auto can = [&](const Port& port) {
    const Loop& row = nest.loops.back();
    const Size stride = row.strides[port.tensor];
    if (port.access != nullptr && port.has_memory()) {
      const auto is_uniform = [&](const Border& it) { return row.strides[it.counter] == 0; };
      const bool has_one_offset = (row.strides.non_zero() & port.steering) == 0 &&
                                  std::ranges::all_of(port.access->borders, is_uniform);
      if (port.access->is_store() || ((port.offset_type || stride == 0) && !has_one_offset)) return false;
    }
    return port.reducer || port.is_counter || stride == 0 ||
           (stride == 1 && Access::can_mask(unit, port.type));
  };
  return std::ranges::all_of(nest.body->inputs, can) &&
         std::ranges::all_of(nest.body->results, can, &Result::port);
}

}  // namespace eltjit::jit

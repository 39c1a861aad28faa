// Where the points of a tile lie in each tensor.
#pragma once

#include "jit/lower/access.hpp"
#include "jit/lower/borders.hpp"
#include "jit/plan/plan.hpp"

#include <optional>
#include <span>

namespace eltjit::jit {

// The points of one step of every loop of a nest, or of what is left after the last step.
struct TileShape {
  const Nest& nest;
  std::span<const Tensor> tensors;
  std::span<const std::int64_t> extents;  // Along each of the nest's loops.
  const PerTensor& start;                 // In elements.
  std::optional<Size> live_columns;       // If only so many of its one vector's worth exist.
  const Moves& moves;
};

// A vector's points: `count` of them, from `column` of `row` on. Rows number the rest of the tile.
struct Slot {
  std::int64_t row;
  std::int64_t column;
  int count;
};

class Geometry : public TileShape {
 public:
  Geometry(RoutineBuilder& builder, const TileShape& shape);

  int lanes() const { return lanes_; }
  std::int64_t rows() const { return rows_; }
  std::int64_t columns() const { return extents.back(); }
  // Holds in the lanes of the live columns. Null if all are.
  Vec mask() const { return mask_; }

  Place place_of(const Port& port, std::int64_t row, std::int64_t column) const;
  // Adds the places of a slot's points, and of as much padding as its vector has room for.
  void locate(Places& places, const Port& port, const Slot& slot) const;
  // Of all the tile's places in a port, if they are under one pointer.
  Readable bounds_of(const Port& port) const;
  // Elements of padding that follow a slot's last point.
  std::int64_t padding_of(const Port& port, const Slot& slot) const;

  // A counter's values at a slot's points.
  Vec count(const Port& port, const Slot& slot) const;

 private:
  RoutineBuilder& builder_;
  int lanes_;
  std::int64_t rows_ = 1;
  Vec mask_;
};

// The bytes by which a tensor's pointer moves for each element.
inline int unit_of(const Tensor& tensor) {
  return tensor.kind == Tensor::Kind::counter ? 1 : core::size_of(tensor.type);
}

}  // namespace eltjit::jit

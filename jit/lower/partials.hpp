// A nest's use of accumulators: merging points into their partial results, and reading those combined.
//
// A tile first makes one tuple of all its vectors that go to one place, and then merges that into the partial
// result. Where the innermost loop stays on the same places, it carries them in registers.
#pragma once

#include "jit/lower/geometry.hpp"

#include <span>
#include <vector>

namespace eltjit::jit {

class Partials {
 public:
  Partials(RoutineBuilder& builder, const Nest& nest, std::span<const Tensor> tensors);

  // These three are for a tile. `positions` may be empty.
  void add(const Geometry& tile, const Port& port, std::span<const Slot> slots, std::span<const Vec> values,
           std::span<const Vec> positions);
  Vec scan(const Geometry& tile, const Port& port, const Slot& slot, Vec value);
  Tuple read(const Geometry& tile, const Port& port, const Slot& slot) const;
  void end_tile();

  // Just inside each piece of the innermost loop, in place of leaving it, and after the last piece.
  void begin_loop() { is_in_loop_ = true; }
  void leave_loop();
  void write_back() {
    write_back(~TensorSet{0});
    written_.clear();
  }

 private:
  struct Held {
    const Port* port = nullptr;
    Place place{};
    Tuple tuple{};
    Tuple variables{};  // Through which the open loop carries it.
  };

  static Held& find(std::vector<Held>& list, const Port& port, Place place);
  Place target_of(const Geometry& tile, const Port& port, const Slot& slot) const;
  Vec mask_of(const Geometry& tile, const Slot& slot, Type type) const;
  // The partial result at a place. It is empty if it has no points yet, and that is known.
  Tuple& partial_at(const Port& port, Place place);
  void merge_tile();
  void write_back(TensorSet accumulators);
  Tuple load(const Port& port, std::span<const Place> places, int first_layer = 0) const;
  Tuple load_with_totals(const Port& port, std::span<const Place> places) const;

  RoutineBuilder& builder_;
  const Nest& nest_;
  std::span<const Tensor> tensors_;
  int lanes_;
  TensorSet carried_;
  bool is_in_loop_ = false;
  std::vector<Held> of_tile_;
  std::vector<Held> partials_;  // Those that are newer than the memory.
  std::vector<Place> written_;  // By this tile.
};

}  // namespace eltjit::jit

// Moving stored elements between any places in a tensor and the low bytes of one register. It writes no byte
// but theirs, and reads none outside the tensor.
#pragma once

#include "jit/lower/routine.hpp"
#include "jit/vector/places.hpp"

namespace eltjit::jit {

class Mover {
 public:
  // With `has_masks`, one instruction moves any number of leading bytes. Aligned pieces of up to
  // `stream_bytes` bypass the caches.
  Mover(RoutineBuilder& builder, int size, bool has_masks, int stream_bytes)
      : builder_(builder),
        code_(builder.code()),
        size_(size),
        has_masks_(has_masks),
        stream_bytes_(stream_bytes) {}

  Vec load(std::span<const Place> places, Readable bounds);
  // Quad q begins with the `count` neighbours from place `first + q * step`.
  Vec load_quads(std::span<const Place> places, int first, int step, int count);

  void store(std::span<const Place> places, Vec stored);
  // Neighbours, from this element of the register on.
  void store_run(Place place, int count, Vec stored, int lane = 0);

 private:
  Vec read(Primitive primitive, Place place, std::int64_t count, Vec operand = {}, int position = 0);
  Vec load_runs(std::span<const Place> places);
  Vec load_windows(std::span<const Place> places, Readable bounds);
  Vec load_quad_windows(std::span<const Place> places, Readable bounds);
  void store_windows(std::span<const Place> places, Vec stored);

  RoutineBuilder& builder_;
  VectorCode& code_;
  int size_;
  bool has_masks_;
  int stream_bytes_;
};

}  // namespace eltjit::jit

// A routine: one pass as vector code with loops, loads and stores.
//
// Every memory instruction takes as its third operand a marker of when it happens: the `enter` of a scope,
// or a `moment` within one. An instruction belongs to the innermost scope among its operands', so a load
// names the innermost loop that moves its tensor, and hoisting follows from that alone.
#pragma once

#include "jit/plan/loops.hpp"
#include "jit/vector_code.hpp"

#include <cstdint>
#include <vector>

namespace eltjit::jit {

struct Scope {
  enum class Kind : std::uint8_t {
    whole,     // The routine.
    counted,   // `count` trips.
    shared,    // This task's part of `count` trips.
    periodic,  // Once in `count` trips of the loop around it, and in its last.
  };

  Kind kind = Kind::whole;
  std::int64_t count = 1;
  int parent = -1;
  int height = 0;       // How deep loops nest inside it.
  PerTensor strides{};  // In bytes a trip.

  bool is_innermost_loop() const { return height == 0 && count > 1; }
};

struct Routine {
  VectorCode code;  // The immediate of `enter` and `leave` is an index into `scopes`.
  std::vector<Scope> scopes{};
  TensorSet tensors = 0;
};

// Appends to a routine, and keeps track of its open scopes.
class RoutineBuilder {
 public:
  // Without hoisting, few values outlive a tile, which bounds the stack.
  RoutineBuilder(const Target& target, bool hoists);

  void enter(Scope::Kind kind, std::int64_t count, const PerTensor& strides, TensorSet moved);
  void leave();
  // Orders what follows after every store so far.
  void advance();
  void begin_nest();

  // Offsets are in bytes, from where the open loops have brought the tensor.
  Vec read(Primitive primitive, Type type, int pointer, std::int64_t offset, int bytes, Vec operand = {},
           int position = 0);
  void write(Primitive primitive, int pointer, std::int64_t offset, int bytes, Vec value, int position = 0,
             Vec mask = {});

  VectorCode& code() { return routine_.code; }
  int vector_bytes() const { return routine_.code.unit().bytes; }
  Routine finish();

 private:
  struct Open {
    int scope;
    std::int32_t marker;
    TensorSet moved;
    TensorSet touched = 0;
  };

  Routine routine_;
  std::vector<Open> open_;
  std::int32_t now_ = -1;
  std::int32_t nest_began_ = -1;
  bool hoists_;
};

// The instructions that matter, in the order in which they run: each in its own scope, before the loops
// that use it. Constants and moments are left out.
std::vector<std::int32_t> schedule(const Routine& routine);

}  // namespace eltjit::jit

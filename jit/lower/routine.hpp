// A routine: one pass as vector code with loops, loads and stores.
//
// Every memory instruction takes as its third operand a marker of when it happens: the `enter` of a scope,
// or a `moment` within one. An instruction belongs to the innermost scope among its operands', so a load
// names the innermost loop that moves its tensor, and hoisting follows from that alone.
//
// An innermost loop carries a value from trip to trip in a `variable`, which is made just before the loop.
// `assign` changes it, and `current` copies what it holds at a moment.
#pragma once

#include "jit/plan/tensors.hpp"
#include "jit/vector/operations.hpp"

#include <cstdint>
#include <utility>
#include <vector>

namespace eltjit::jit {

struct Scope {
  // A task is given a range of the pass's steps.
  enum class Kind : std::uint8_t {
    whole,     // The routine.
    counted,   // `count` trips.
    dividing,  // Those of `count` trips that end in the range.
    spanning,  // Those that meet the range. Inside, the range is the part of the trip that it covers.
    runs,      // Cuts `count` trips into runs, so that something can be done after each.
    run,       // The first thing in those: their next `count` trips, or all that are left.
  };

  Kind kind = Kind::whole;
  Size count = 1;
  PerTensor strides{};  // In bytes a trip; for a counter, in its own units.
  bool repeats = true;  // It may make more than one trip.
  int parent = -1;
  int height = 0;  // How deep loops nest inside it.

  bool is_innermost_loop() const { return height == 0 && repeats; }
};

// What a memory instruction's offset counts from. Each tensor's own pointer has the tensor's number, and
// further numbers stand for these.
struct Pointer {
  static constexpr int to_number = -1;

  int tensor = 0;
  Size displacement = 0;  // In bytes. With `to_number`, it is the s64 that the pointer points to.
  // If not -1, it is moved by the offset in this lane of a parked vector, which is then the third operand of
  // its memory instructions.
  int lane = -1;
  int offset_bytes = 0;
  bool may_skip = false;  // With the lowest integer as its offset, it points to a place that does not matter.

  bool operator==(const Pointer&) const = default;
};

struct Routine {
  VectorCode code;  // The immediate of `enter` and `leave` is an index into `scopes`.
  std::vector<Scope> scopes{};
  std::vector<Pointer> further_pointers{};
  TensorSet tensors = 0;

  Pointer pointer(int number) const {
    return number < max_pass_tensors ? Pointer{number} : further_pointers[number - max_pass_tensors];
  }
};

// Appends to a routine, and keeps track of its open scopes.
class RoutineBuilder {
 public:
  // Without hoisting, few values outlive a tile, which bounds the stack.
  RoutineBuilder(const Target& target, bool hoists, TensorSet steady = 0);

  // Loads of the `moved` tensors stay inside.
  void enter(const Scope& scope, TensorSet moved);
  void leave();
  // Orders what follows after every store so far.
  void advance();
  // An input changes only where an output overwrites it, and then the two move together. But `buffers` change
  // between nests, and those that a tile writes change within it.
  void begin_nest(TensorSet buffers);
  void begin_tile(TensorSet written);

  // Puts what `append` appends just before the innermost open loop.
  template <class Append>
  void before_loop(Append append) {
    const std::int32_t inside = std::exchange(now_, open_.back().moment_before);
    append();
    now_ = inside;
  }
  Vec variable(Vec initial);
  Vec current(Vec variable);
  void assign(Vec variable, Vec value);

  int number_of(const Pointer& pointer);
  Pointer pointer(int number) const { return routine_.pointer(number); }
  // The offsets for pointers that have a lane, from now on.
  void steer_by(Vec offsets) { offsets_ = offsets; }

  // In every lane, as s64 or its low bits.
  Vec broadcast(Size number, Type type);

  // Offsets are in bytes, from where the open loops have brought the tensor. A counter's pointer points to
  // its value.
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
    std::int32_t moment_before;
    std::int32_t marker;
    TensorSet moved;
    TensorSet touched = 0;
  };

  std::int32_t earliest_read_of(int tensor) const;
  std::int32_t steered(int pointer, std::int32_t moment);

  Routine routine_;
  std::vector<Open> open_;
  std::int32_t now_ = -1;
  std::int32_t nest_began_ = -1;
  TensorSet buffers_ = 0;
  TensorSet written_ = 0;
  bool hoists_;
  TensorSet steady_;
  Vec offsets_;
};

// The instructions that matter, in the order in which they run: each in its own scope, before the loops
// that use it. Constants and moments are left out.
std::vector<std::int32_t> running_order(const Routine& routine);

}  // namespace eltjit::jit

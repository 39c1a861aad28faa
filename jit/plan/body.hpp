// Bodies: what is done for one vector of points, whatever their place in memory.
#pragma once

#include "core/problem.hpp"
#include "jit/plan/tensors.hpp"
#include "jit/target.hpp"
#include "jit/vector/operations.hpp"

#include <optional>
#include <span>
#include <vector>

namespace eltjit::jit {

// How a reduction makes one value of two.
struct Reducer {
  Op op = Op::add;
  bool is_loose = false;

  Vec identity(VectorCode& code, DType type) const;
  Vec operator()(Vec a, Vec b) const;
  // By pairs, which rounds least. Overwrites the values.
  Vec operator()(std::span<Vec> values) const;
};

// Where a body reads or writes.
struct Port {
  int tensor = 0;
  DType type = DType::f32;
  int layer = 0;
  // In an accumulator: a write goes into the partial results, and a read gives them all combined.
  std::optional<Reducer> reducer = std::nullopt;
  bool is_counter = false;
};

struct Result {
  Port port;
  std::int32_t value = -1;
  Type type = Type::f32;
};

struct Body {
  // `lane_bytes` is 8 if nothing is narrower, and under 4 where the lanes are the stored elements.
  Body(const char* purpose, const Target& target, int lane_bytes = 4)
      : purpose(purpose), code(target, lane_bytes), lane_bytes(lane_bytes) {}

  const char* purpose;
  VectorCode code;  // The immediate of an `input` is an index into `inputs`.
  std::vector<Port> inputs;
  std::vector<Result> results;
  int lane_bytes;

  // Set by `measure`.
  std::vector<std::int32_t> needed;  // The instructions that the results depend on, in order.
  TensorSet read = 0;
  TensorSet written = 0;
  TensorSet accumulated = 0;  // Those written that are accumulators.
  TensorSet folded = 0;       // Those read that are accumulators,
  TensorSet counters = 0;     // or counters.
  int cost = 0;               // Instructions, with loads, stores and conversions, and without rare paths.
  int pressure = 0;           // The most values live at once.

  // Both convert between the port's type and its value type; `output` takes any.
  Vec input(const Port& port);
  void output(const Port& port, Vec value);
  void measure();
};

// A node of the problem, and the port that holds it.
struct Binding {
  std::int32_t node = -1;
  Port port;
  int chunks = 1;  // A reduction may be given in so many parts, a layer each.
};

// Computes `wanted`, reading `given` in place of computing them. Reductions, indices and extents must be
// given.
Body make_body(const char* purpose, const core::Problem& problem, const Target& target,
               std::span<const Binding> wanted, std::span<const Binding> given = {});

// The same bits on lanes of the stored type, where jit/operators/narrowing.hpp allows that.
std::optional<Body> make_narrow_body(const core::Problem& problem, const Target& target,
                                     std::span<const Binding> wanted);

Body make_zero_body(const Port& port, const Target& target);

}  // namespace eltjit::jit

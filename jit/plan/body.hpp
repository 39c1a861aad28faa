// Bodies: what is done for one vector of points, whatever their place in memory.
#pragma once

#include "core/problem.hpp"
#include "jit/plan/loops.hpp"
#include "jit/target.hpp"
#include "jit/vector_code.hpp"

#include <optional>
#include <span>
#include <vector>

namespace eltjit::jit {

// Where a body reads or writes.
struct Port {
  int tensor = 0;
  DType type = DType::f32;
  std::int64_t offset = 0;  // Elements past the point's own.
  bool in_quad = false;     // The other three elements of its aligned four are ports too.
};

struct Result {
  Port port;
  std::int32_t value = -1;
  Type type = Type::f32;
  bool accumulates = false;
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
  int cost = 0;      // Instructions, with loads, stores and conversions, and without rare paths.
  int pressure = 0;  // The most values live at once.

  // Both convert between the port's type and its value type; `output` takes any.
  Vec input(const Port& port);
  void output(const Port& port, Vec value, bool accumulates = false);
  void measure();
};

// A node of the problem, and the port that holds it.
struct Binding {
  std::int32_t node = -1;
  Port port;
  bool accumulates = false;
};

// The nodes that `wanted` depend on, short of those that `given` hold.
std::vector<bool> needed_nodes(const core::Problem& problem, std::span<const Binding> wanted,
                               std::span<const Binding> given);

// Computes `wanted`, reading `given` in place of computing them. Reductions, indices and extents must be
// given.
Body make_body(const char* purpose, const core::Problem& problem, const Target& target,
               std::span<const Binding> wanted, std::span<const Binding> given = {});

// The same bits on lanes of the stored type, where jit/narrowing.hpp allows that.
std::optional<Body> make_narrow_body(const core::Problem& problem, const Target& target,
                                     std::span<const Binding> wanted);

Body make_zero_body(const char* purpose, const Target& target, const Port& port);

}  // namespace eltjit::jit

// Bodies: what is done for one vector of points, whatever their place in memory.
#pragma once

#include "core/problem.hpp"
#include "jit/plan/loops.hpp"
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
  bool accumulates = false;
};

struct Body {
  const char* purpose = "";
  VectorCode code;  // The immediate of an `input` is an index into `inputs`.
  std::vector<Port> inputs;
  std::vector<Result> results;
  int lane_bytes = 4;  // Less where the lanes are the stored elements, unconverted.

  // Set by `measure`.
  TensorSet read = 0;
  TensorSet written = 0;
  int cost = 0;      // Instructions, with loads, stores and conversions.
  int pressure = 0;  // The most values live at once.

  Vec input(const Port& port);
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

// Computes `wanted`, reading `given` in place of computing them.
Body make_body(const char* purpose, const core::Problem& problem, std::span<const Binding> wanted,
               std::span<const Binding> given = {});

// The same bits without conversions, for a copy within one narrow type or one exact operator on bytes.
std::optional<Body> make_unconverted_body(const core::Problem& problem);

Body make_zero_body(const char* purpose, const Port& port);

}  // namespace eltjit::jit

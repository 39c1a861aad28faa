// Bodies: what is done for one vector of points, whatever their place in memory.
#pragma once

#include "jit/plan/context.hpp"

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace eltjit::jit {

// Where a body reads or writes.
struct Port {
  int tensor = 0;
  DType type = DType::f32;
  int layer = 0;
  // In an accumulator: a write goes into the partial results, and a read gives them all merged.
  // A scan reads with an operand, which it adds.
  std::optional<Reducer> reducer = std::nullopt;
  bool is_counter = false;
  const Indexed* access = nullptr;
  // Of an access with an offset: the offset's type, and the tensors that it is computed from.
  std::optional<Type> offset_type = std::nullopt;
  TensorSet steering = 0;

  bool has_memory() const { return tensor != Indexed::no_tensor; }
};

struct Result {
  Port port;
  std::int32_t value = -1;
  Type type = Type::f32;
  std::int32_t position = -1;  // For an argmax, or the offset of an access.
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
  TensorSet indexed = 0;      // Those that it reaches through accesses.
  std::vector<Border> borders;
  std::map<int, std::int64_t> taps;  // For each tensor that it loads at several shifts: the least distance.
  bool scans = false;
  bool scatters = false;  // Its stores must keep the order of their points.
  int parts = 1;          // Of the largest tuple that it adds to.
  int cost = 0;           // Instructions, with loads, stores and conversions, and without rare paths.
  int pressure = 0;       // The most values live at once.

  // Both convert between the port's type and its value type; `output` takes any.
  Vec input(const Port& port) { return input_tuple(port)[0]; }
  void output(const Port& port, Vec value, Vec position = {});
  // From an accumulator.
  Tuple input_tuple(const Port& port, Vec scanned = {});
  // An access that gives a value of this type, with its operands.
  Vec access(Port port, Type type, Vec first, Vec second);
  // A part in each layer, from the port's on.
  Tuple input_layers(Port port, int count);
  void output_layers(Port port, const Tuple& tuple);
  void measure();

 private:
  Vec read_part(Type type, int part, Vec first, Vec second);
  void measure_accesses();
};

// A node of the problem, and the port that holds it.
struct Binding {
  std::int32_t node = -1;
  Port port;
  std::int32_t position = -1;  // The node of an argmax's positions, or of the offset of an access.
  // If not 0, the port has so many tuples of a reduction, `tuple_layers` apart, and not its result.
  int tuples = 0;
  int tuple_layers = 0;

  bool is_scan() const { return port.reducer && port.reducer->is_scan(); }
};

// Marks their nodes among all.
std::vector<bool> nodes_of(std::span<const Binding> bindings, const Context& context);

// Computes `wanted`, reading `given` in place of computing them. Barriers, indices and extents must be given.
Body make_body(const char* purpose, const Context& context, std::span<const Binding> wanted,
               std::span<const Binding> given);

// The same bits on lanes of the stored type; null unless jit/operators/narrowing.hpp allows that.
std::shared_ptr<const Body> make_narrow_body(const Context& context, std::span<const Binding> wanted);

Body make_zero_body(const Port& port, const Target& target);

}  // namespace eltjit::jit

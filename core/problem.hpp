// A validated program with every tensor placed in one iteration space: what a backend is given.
#pragma once

#include "core/slots.hpp"
#include "core/types.hpp"

#include <eltjit/kernel.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace eltjit::core {

inline constexpr int max_tensors = 32;
inline constexpr int max_operations = 4096;
inline constexpr std::int64_t max_tensor_bytes = std::int64_t{1} << 47;

using Extents = std::array<std::int64_t, max_rank>;

// One bit for each axis of the space.
using AxisSet = unsigned;

enum class Reduction : std::uint8_t {
  sum,
  max,
  min,
  product,
  argmax,  // The second operand is the position of each point. Of nothing, they give 0.
  argmin,
  centre,  // A number near the mean. If all points are equal, it is theirs.
  // Only the planner makes these two, directly after a centre: the sums of x - centre, and of its squares.
  deviations,
  squared_deviations,
  // Of scans: the sum of the points up to each one, or from each one on.
  sum_up_to,
  sum_from,
};

// One step of a program in SSA form. Operands are indices of earlier nodes. In a Problem every promotion is a
// cast of its own: an operation's operands have one type, except that the condition of select is boolean.
struct Node {
  enum class Kind : std::uint8_t {
    input,      // The elements of tensor().
    constant,   // bits(), in `type`.
    operation,  // `op`.
    cast,       // Its operand, stored as cast_type() and loaded again.
    reduction,  // reduction() over axis_set(). Its operand need not vary along them.
    index,      // The s64 row-major position of the point over axis_set().
    extent,     // The s64 product of the extents of axis_set(), of which one at least is dynamic.
    random,     // An f32 in [0, 1), from an s64 seed and an s64 position.
    scan,       // reduction() along the one axis of axis_set().
    // A list of indices has no value. It is its last, an integer, after the list of the others or -1.
    list,
    lookup,       // The element of tensor() at a list of indices; 0 if one is outside.
    inside,       // Whether a list of indices lies within tensor().
    last_writer,  // The s64 row-major position of the last point whose list names this element of tensor().
    // What a scatter gets: a value, at a list of indices, at each point of axis_set(). It has no value
    // itself. The third operand is the scatter's share before this one, or -1.
    share,
    number,  // The s64 that run_time_number() stands for.
    access,  // Only the planner makes it: see jit/plan/indexed.hpp.
  };
  static constexpr unsigned loose_bit = 1U << max_rank;
  // Of a lookup or a share: an index that is outside is an error.
  static constexpr std::uint64_t checked_bit = std::uint64_t{1} << 32U;
  // Of a share: it is stored, and not added.
  static constexpr std::uint64_t replacing_bit = checked_bit << 1U;
  static constexpr std::uint64_t payload_of(Reduction how) { return static_cast<std::uint64_t>(how) << 32U; }

  Kind kind = Kind::constant;
  Op op = Op::add;
  DType type = DType::f32;  // One of the five value types.
  std::uint8_t axes = 0;    // Those along which it varies; never one of constant extent 1.
  std::array<std::int32_t, 3> operands{-1, -1, -1};
  std::uint64_t payload = 0;  // Read it through the functions below.

  int tensor() const { return static_cast<int>(payload); }
  // Zero-extended; a boolean is 0 or 1.
  std::uint64_t bits() const { return payload; }
  float as_f32() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits())); }
  double as_f64() const { return std::bit_cast<double>(bits()); }
  std::int64_t as_integer() const {
    return type == DType::s32 ? static_cast<std::int32_t>(bits()) : static_cast<std::int64_t>(bits());
  }
  DType cast_type() const { return static_cast<DType>(payload); }
  AxisSet axis_set() const { return static_cast<AxisSet>(payload) & (loose_bit - 1); }
  Reduction reduction() const { return static_cast<Reduction>(payload >> 32U); }
  bool combines_points() const { return kind == Kind::reduction || kind == Kind::scan; }
  bool reads_table() const { return kind >= Kind::lookup && kind <= Kind::last_writer; }
  bool is_checked() const {
    return (kind == Kind::lookup || kind == Kind::share) && (payload & checked_bit) != 0;
  }
  bool replaces() const { return (payload & replacing_bit) != 0; }
  // Of a node that reads a table, and of a share.
  std::int32_t list() const { return operands[kind == Kind::share ? 1 : 0]; }
  std::int64_t run_time_number() const { return static_cast<std::int64_t>(payload); }
  // It takes no gradient, and only bears on rounding. So a maximum may be either zero, and anything if a NaN
  // is present; and a centre may miss equal points by a rounding.
  bool is_loose() const { return (payload & loose_bit) != 0; }

  bool operator==(const Node&) const = default;
};

// The nodes of a list of indices, from the first axis on.
std::vector<std::int32_t> indices_of(std::span<const Node> nodes, std::int32_t list);

// The shares that end in this one, in order.
std::vector<std::int32_t> shares_of(std::span<const Node> nodes, std::int32_t last);

// An output spans the space. A sum is any written tensor that does not.
enum class Role : std::uint8_t { input, unread_input, output, sum };

// A tensor whose axes are those of the iteration space, unless it is a table.
struct Tensor {
  DType type = DType::f32;
  Role role = Role::input;
  Extents dims{};     // The space's extent, which may be dynamic, or 1 where it is broadcast or summed.
  Extents strides{};  // In elements, of any sign; on a blocked axis, from one whole block to the next.
  std::vector<Block> blocks;  // Outermost first, and dense. A blocked axis is padded even if its extent is 1.
  std::int64_t bytes = 0;     // From the lowest byte that it touches to the highest; 0 if empty or dynamic.
  std::int32_t value = -1;    // The node that an output or a sum stores, converting it once.

  // Views.
  std::int64_t offset = 0;      // Elements from the pointer to element 0, or to the block that holds it.
  std::int64_t first_byte = 0;  // The lowest that it touches, from the pointer. See `bytes`.
  Extents block_phase{};        // The index within its block at which an axis starts.
  AxisSet padded_axes = 0;      // The blocked axes whose padding is this tensor's, to read past and to zero.

  // Dynamic values.
  std::array<SlotPowers, max_rank> stride_slots{};  // Further factors of `strides`.
  std::vector<Product> offset_terms;                // Further terms of `offset`.

  // A table has axes of its own, and is read by lookups or written by shares. A padded or windowed tensor
  // becomes one, after its view has given the space its extents.
  int table_rank = -1;
  std::array<std::int8_t, max_rank> space_axes{};  // Where each axis of such a view lies.

  bool is_table() const { return table_rank >= 0; }
  int rank_in(int space_rank) const { return is_table() ? table_rank : space_rank; }
  bool is_written() const { return role == Role::output || role == Role::sum; }
  // Past the highest that it touches, from the pointer.
  std::int64_t end_byte() const { return first_byte + bytes; }

  // The product of the blocks on an axis.
  std::int64_t block_on(int axis) const {
    std::int64_t product = 1;
    for (const Block& block : blocks) product *= block.axis == axis ? block.size : 1;
    return product;
  }
};

// A slice that must lie within its axis. Any of the three numbers may be dynamic.
struct SliceBound {
  int tensor;
  std::int64_t start, count, extent;
  bool is_window = false;
};

// An extent that a view derives from a run-time value, and that must be the space's.
struct DerivedAxis {
  int tensor, axis;
  std::int64_t extent;
};

struct Checks;

constexpr bool lies_within(std::int64_t start, std::int64_t count, std::int64_t extent) {
  return start >= 0 && count >= 0 && start <= extent && count <= extent - start;
}

struct Problem {
  int rank = 0;
  int given_rank = 0;  // Less, if a blocked axis of extent 1 overhangs. Negative axes count from here.
  Extents dims{};      // Each is a number or dynamic(k).
  std::vector<Tensor> tensors;  // In the order of the kernel's arguments.
  std::vector<Node> nodes;      // Only those that an output needs, with ties settled.
  Accuracy accuracy = Accuracy::accurate;
  SlotSet slots = 0;  // If any is in use, a pointer to their values is a further, last argument.
  std::vector<SliceBound> slice_bounds;
  std::vector<DerivedAxis> derived_axes;
  std::shared_ptr<const Checks> checks;  // What a run must make sure of in the inputs, if anything.

  bool has_tables() const { return std::ranges::any_of(tensors, &Tensor::is_table); }
  std::size_t argument_count() const { return tensors.size() + (slots != 0 ? 1 : 0); }
};

// Gives each node its axes, and each input its role.
void mark_reads(Problem& problem);

// The constant problem for these values of the slots, which must have passed the checks of `run`.
Problem bind(const Problem& problem, const std::int64_t* values);

// Makes a constant of each number node.
void bind_numbers(std::span<Node> nodes, const std::int64_t* values);

// Places the tensors, checks the program and drops what no output needs. Throws Error.
Problem resolve(const Program& program, const Options& options);

// The tensors and the operations, a line each.
std::string describe(const Problem& problem);
// Without the tensors' own lines.
std::string describe_steps(const Problem& problem);

}  // namespace eltjit::core

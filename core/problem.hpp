// A validated program with every tensor placed in one iteration space: what a backend is given.
#pragma once

#include <eltjit/kernel.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace eltjit::core {

inline constexpr int max_tensors = 32;
inline constexpr int max_operations = 4096;
inline constexpr std::int64_t max_tensor_bytes = std::int64_t{1} << 47;

using Extents = std::array<std::int64_t, max_rank>;

constexpr int size_of(DType type) {
  switch (type) {
    case DType::f32: return 4;
    case DType::bf16:
    case DType::f16: return 2;
    case DType::s8:
    case DType::u8: break;
  }
  return 1;
}

// One step of a program in SSA form. Operands are indices of earlier nodes.
struct Node {
  enum class Kind : std::uint8_t { input, constant, operation };

  Kind kind = Kind::constant;
  Op op = Op::add;
  std::array<std::int32_t, 3> operands{-1, -1, -1};
  std::uint32_t payload = 0;  // An input's tensor, or a constant's bits. See also core/ties.hpp.

  bool operator==(const Node&) const = default;
};

// A sum adds over at least one axis whose extent is not 1; any other is an output.
enum class Role : std::uint8_t { input, unread_input, output, sum };

// A tensor whose axes are those of the iteration space.
struct Tensor {
  DType type = DType::f32;
  Role role = Role::input;
  Extents dims{};             // The space's extent, or 1 where it is broadcast or summed.
  Extents strides{};          // In elements; on a blocked axis, from one whole block to the next.
  std::vector<Block> blocks;  // Outermost first, and dense. A blocked axis is padded even if its extent is 1.
  std::int64_t bytes = 0;
  std::int32_t value = -1;  // The node that an output or a sum stores.

  bool is_written() const { return role == Role::output || role == Role::sum; }

  // The product of the blocks on an axis.
  std::int64_t block_on(int axis) const {
    std::int64_t product = 1;
    for (const Block& block : blocks) product *= block.axis == axis ? block.size : 1;
    return product;
  }
};

struct Problem {
  int rank = 0;
  Extents dims{};
  std::vector<Tensor> tensors;  // In the order of the kernel's arguments.
  std::vector<Node> nodes;      // Only those that an output needs, with ties settled.
  Accuracy accuracy = Accuracy::accurate;
};

// Places the tensors, checks the program and drops what no output needs. Throws Error.
Problem resolve(const Program& program, const Options& options);

// The tensors and the operations, a line each.
std::string describe(const Problem& problem);

}  // namespace eltjit::core

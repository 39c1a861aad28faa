// All that a pass addresses: the kernel's arguments, the buffers between its passes and its phases, and
// counters.
#pragma once

#include "core/problem.hpp"
#include "jit/size.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace eltjit::jit {

inline constexpr int max_pass_tensors = 64;

using TensorSet = std::uint64_t;
using core::AxisSet;

constexpr std::uint64_t only(int member) { return std::uint64_t{1} << static_cast<unsigned>(member); }
constexpr bool contains(std::uint64_t set, int member) { return (set & only(member)) != 0; }
constexpr bool is_within(std::uint64_t part, std::uint64_t whole) { return (part & ~whole) == 0; }

template <class Visit>
void for_each_member(std::uint64_t set, Visit visit) {
  for (; set != 0; set &= set - 1) visit(std::countr_zero(set));
}

// A size for each tensor, and 0 until it is set. A copy costs only as much as is in use.
class PerTensor {
 public:
  PerTensor() {}  // NOLINT(*-equals-default): that would clear all the sizes
  PerTensor(const PerTensor& other) { *this = other; }
  PerTensor& operator=(const PerTensor& other) {  // NOLINT(*-self-assignment)
    count_ = other.count_;
    for (int tensor = 0; tensor < count_; ++tensor) sizes_[tensor] = other.sizes_[tensor];
    return *this;
  }

  // Those from here on are 0.
  int count() const { return count_; }
  Size operator[](int tensor) const { return tensor < count_ ? sizes_[tensor] : 0; }
  void set(int tensor, Size size) {
    while (count_ <= tensor) sizes_[count_++] = 0;
    sizes_[tensor] = size;
  }

  void add(const PerTensor& other, Size times = 1) {
    for (int tensor = 0; tensor < other.count_; ++tensor)
      set(tensor, (*this)[tensor] + other[tensor] * times);
  }
  PerTensor operator*(Size factor) const {
    PerTensor product;
    product.add(*this, factor);
    return product;
  }
  TensorSet non_zero() const {
    TensorSet set = 0;
    for (int tensor = 0; tensor < count_; ++tensor) set |= sizes_[tensor] != 0 ? only(tensor) : 0;
    return set;
  }

 private:
  int count_ = 0;
  std::array<Size, max_pass_tensors> sizes_;
};

// Adds index[axis] / unit % size * stride to an element's place. An axis's outermost has the size 0, for any.
struct Digit {
  int axis = 0;
  std::int64_t unit = 1;
  std::int64_t size = 0;
  Size stride = 0;

  bool operator==(const Digit&) const = default;
};

struct Tensor {
  enum class Kind : std::uint8_t {
    input,
    output,
    workspace,  // Carries values from one pass to a later one.
    scratch,    // On the stack. Carries values from one phase to a later one.
    counter,    // Has no memory: an element's place is its value.
  };

  Kind kind = Kind::scratch;
  DType type = DType::f32;
  AxisSet axes = 0;  // Those along which it varies.
  std::vector<Digit> digits{};
  Size origin = 0;  // The place of element 0.

  // A buffer has a layer for each value that it holds.
  int layers = 1;
  Size pitch = 0;  // Elements from one layer to the next.
  Size place = 0;  // Bytes from the start of the workspace or of the stack's scratch.

  // Where a tensor has just one block, a tile can span the padding after its last index.
  Block block{};
  std::int64_t padding = 0;

  int argument = -1;  // Whose pointer it counts from. Several tensors may be views of one argument.
  // Of a view:
  bool is_view = false;
  bool is_steady = false;  // The kernel never writes it, so a load can wait, or be done again.
  double whole_bytes = 0;  // What its places span, where the space does not tell. A guess.

  bool is_argument() const { return kind <= Kind::output; }
  Size offset_along(int axis, std::int64_t index) const;
  Size buffer_bytes() const { return pitch * layers * core::size_of(type); }
};

// The iteration space.
struct Space {
  int rank = 0;
  std::array<Size, max_rank> dims{};
  AxisSet axes = 0;  // Those whose extent is not 1.

  Unknowns* unknowns = nullptr;

  // Of a constant, or of an extent or another number that comes at run time.
  Size size_of(std::int64_t number) const;
  Size points(AxisSet among) const;
};

// `unknowns` may be null if the problem has no run-time values.
Space space_of(const core::Problem& problem, Unknowns* unknowns);

// Throws Error for a slice that starts inside a block.
std::vector<Tensor> argument_tensors(const core::Problem& problem, Unknowns* unknowns);

// The extents of an argument, or of a table on its own axes.
std::array<Size, max_rank> dims_of(const core::Tensor& tensor, const Space& space);

// Its value is a point's row-major position over `axes`.
Tensor position_counter(const Space& space, AxisSet axes);

// Returns its number. Throws DoesNotFit if there are too many.
int add_tensor(std::vector<Tensor>& tensors, Tensor tensor);

// The one whose order in memory the loops follow: the largest, and an output if one is as large.
int lead_tensor(const Space& space, std::span<const Tensor> tensors, TensorSet among);

}  // namespace eltjit::jit

// What windows, tables and scatters become for the planner: `access` nodes, each of which has one of these.
//
// The part of an index that is affine in the loops is the strides of a tensor, a view, and a constant shift.
// Where such an index may leave its axis, a counter follows it, and the access has a border. Any other index
// goes into an offset, which the body computes.
#pragma once

#include "jit/plan/tensors.hpp"

#include <vector>

namespace eltjit::jit {

// A point is inside if 0 <= the counter's value + shift < extent.
struct Border {
  int counter = 0;
  Size shift = 0;
  Size extent = 0;

  bool operator==(const Border&) const = default;
};

struct Indexed {
  enum class Kind : std::uint8_t {
    load,    // Its operand, if it has one, is the offset. Outside its borders it gives anything.
    choice,  // Its first operand inside its borders, and else its second.
    number,  // The s64 that is its shift.
    // These two have the operands of a share: the value, perhaps an offset, and the tensor's store before.
    store,
    add,
  };

  static constexpr int no_tensor = max_pass_tensors - 1;

  Kind kind = Kind::load;
  int tensor = no_tensor;
  Size shift = 0;  // In elements, as offsets are.
  std::vector<Border> borders{};
  bool may_skip = false;  // The lowest integer, as an offset, stands for no element.

  bool is_store() const { return kind >= Kind::store; }
  bool operator==(const Indexed&) const = default;
};

// A problem without tables, in a space of its own. Its tensors are the kernel's arguments or views of those,
// then further views, temporaries and counters.
struct Part {
  core::Problem problem;
  Space space;
  std::vector<Tensor> tensors;
  std::vector<Indexed> accesses{};
  bool scatters = false;  // Then points may share an element,
  AxisSet ordered = 0;    // unless they differ along other axes than these. So those go in row-major order.

  const Indexed& access_of(const core::Node& node) const { return accesses[node.payload >> 32U]; }
};

}  // namespace eltjit::jit

// Builds one part: its nodes, and the views, borders and offsets through which they reach memory.
#pragma once

#include "core/builder.hpp"
#include "jit/limits.hpp"
#include "jit/plan/affine.hpp"
#include "jit/plan/indexed.hpp"

#include <climits>
#include <optional>

namespace eltjit::jit {

// An argument or a temporary, on its own axes.
struct Memory {
  Tensor tensor;
  std::array<Size, max_rank> dims;
  const core::Tensor* given = nullptr;  // Of an argument.
};

// The index on one axis of a memory.
struct Coordinate {
  std::optional<Affine> form{};
  // Without a form: the index, and what is known of it.
  Value value{};
  core::WholeRange range{};
};

using Coordinates = std::array<Coordinate, max_rank>;

struct Address {
  Indexed access;
  std::optional<Value> offset{};
  std::optional<Value> is_inside{};  // What the access's borders do not say.
  bool is_never_inside = false;
};

class PartBuilder {
 public:
  // The part's space has these extents. Its tensors start as the whole problem's, unused.
  PartBuilder(const core::Problem& whole, const core::Extents& dims, int rank, Unknowns* unknowns,
              const Room& room);

  const Space& space() const { return part_.space; }
  core::Builder& nodes() { return builder_; }

  void scatter_in_order(AxisSet axes);

  Value number(Size size, DType type = DType::s64);
  Value value_of(const Affine& form);

  // Each axis of the memory is that axis of the space.
  Coordinates in_place(const Memory& memory) const;

  // A store is made at each point of `stored_over`, and a load has none.
  Address address(const Memory& memory, const Coordinates& coordinates,
                  std::optional<AxisSet> stored_over = {});

  // Narrows an address, or any other condition, to where 0 <= form < extent.
  void bound(Address& address, const Affine& form, Size extent);

  // Outside, it gives anything.
  Value load(const Memory& memory, const Address& address);
  Value choose(const Address& address, const Value& inside, const Value& outside);
  void store(const Address& address, const Value& value, Indexed::Kind how);

  // The whole of a memory that lies in place, with its padding.
  void output(const Memory& memory, const Value& value);

  // Nothing if it writes nothing.
  std::optional<Part> finish();

 private:
  bool can_stride(const Memory& memory, const Coordinates& coordinates, int axis) const;
  void add_strides(const Memory& memory, int axis, const Affine& form, Tensor& view, Size& shift) const;
  void add_offsets(const Memory& memory, const Coordinates& coordinates, AxisSet computed, Address& address);
  int number_of(const Memory* memory, const Tensor& view);
  Value access(const Indexed& access, DType type, std::array<std::int32_t, 3> operands);

  Part part_;
  const Room& room_;
  std::vector<const Memory*> sources_;  // Of each tensor that is in use. Null for a counter.
  std::shared_ptr<detail::Graph> graph_ = std::make_shared<detail::Graph>(INT_MAX);
  core::Builder builder_{graph_};
};

}  // namespace eltjit::jit

#include "jit/plan/parts.hpp"

#include "core/graph.hpp"
#include "core/operators.hpp"
#include "core/reductions.hpp"
#include "core/types.hpp"
#include "jit/plan/bounds.hpp"
#include "jit/plan/context.hpp"
#include "jit/plan/gathering.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

using core::Node;
using Nodes = std::vector<std::int32_t>;

// The first axis of an affine index, along which points go to different elements.
AxisSet counting_axis(const std::optional<Affine>& form) { return form ? form->axes() & -form->axes() : 0; }

// The places within windows. Of the axes in one affine index, the first is taken to count the windows.
AxisSet choose_taps(const Whole& whole) {
  AxisSet taps = 0;
  for (const Node& node : whole.problem.nodes) {
    if (node.kind != Node::Kind::list || !whole.forms[node.operands[0]]) continue;
    const AxisSet axes = whole.forms[node.operands[0]]->axes();
    const AxisSet places = axes & (axes - 1);
    const std::int64_t count = Bounds{}.most(whole.space.points(taps | places));
    if (count > 0 && count <= Tuning::max_taps && Bounds{}.most_on_stack(whole.space, places) <= count)
      taps |= places;
  }
  const auto prevents = [&](const Node& it) {
    return it.combines_points() && (it.axis_set() & taps) != 0 && !can_unroll(it, taps);
  };
  return std::ranges::any_of(whole.problem.nodes, prevents) ? 0 : taps;
}

class Splitter {
 public:
  Splitter(const core::Problem& problem, Unknowns* unknowns, const Room& room)
      : whole_(problem, unknowns), room_(room), taps_(room.strides_tables ? choose_taps(whole_) : 0) {}

  Parts run() {
    const core::Problem& problem = whole_.problem;
    std::vector<int> last;  // Outputs that may replace an input.
    for (int tensor = 0; tensor < std::ssize(problem.tensors); ++tensor) {
      const core::Tensor& given = problem.tensors[tensor];
      if (given.is_written() && !given.is_table())
        (taps_ != 0 && given.role == core::Role::sum ? unwritten_ : last).push_back(tensor);
    }
    for (std::int32_t id = 0; id < std::ssize(problem.nodes); ++id) {
      if (whole_.node(id).kind == Node::Kind::last_writer) add_last_writer(id);
    }
    may_write_outputs_ = true;
    for (int tensor = 0; tensor < std::ssize(problem.tensors); ++tensor) {
      if (problem.tensors[tensor].is_written() && problem.tensors[tensor].is_table()) add_scatter(tensor);
    }
    store_first({});
    add_outputs(0, last, {});
    return std::move(parts_);
  }

 private:
  PartBuilder part_over(AxisSet axes) const {
    core::Extents dims = whole_.problem.dims;
    for (int axis = 0; axis < max_rank; ++axis) dims[axis] = contains(axes, axis) ? dims[axis] : 1;
    return {whole_.problem, dims, whole_.space.rank, whole_.space.unknowns, room_};
  }

  PartBuilder part_over(const core::Tensor& tensor) const {
    return {whole_.problem, tensor.dims, tensor.rank_in(whole_.space.rank), whole_.space.unknowns, room_};
  }

  void add(PartBuilder& builder) {
    if (std::optional<Part> part = builder.finish()) parts_.in_order.push_back(std::move(*part));
  }

  // Dense, and in the order and the blocks of `model`. Axes that it lacks come outermost.
  const Memory& add_temporary(DType type, AxisSet axes, const std::array<Size, max_rank>& dims,
                              const Tensor& model) {
    Memory memory{{Tensor::Kind::workspace, type, axes}, {}};
    std::vector<Digit>& digits = memory.tensor.digits;
    std::ranges::copy_if(model.digits, std::back_inserter(digits),
                         [&](const Digit& it) { return contains(axes & model.axes, it.axis); });
    std::ranges::stable_sort(digits, {}, [](const Digit& it) { return std::abs(it.stride.estimate()); });
    for (int axis = max_rank; axis-- > 0;) {
      memory.dims[axis] = contains(axes, axis) ? dims[axis] : 1;
      if (contains(axes & ~model.axes, axis)) digits.push_back({axis});
    }
    Size elements = 1;
    for (Digit& digit : digits) {
      digit.stride = elements;
      elements *= digit.size != 0 ? digit.size : ceil_div(dims[digit.axis], digit.unit);
    }
    memory.tensor.pitch = elements;
    memory.tensor.place = parts_.temporary_bytes;
    memory.tensor.is_steady = true;
    parts_.temporary_bytes += round_up(memory.tensor.buffer_bytes(), cache_line_bytes);
    return whole_.memories.emplace_back(std::move(memory));
  }

  const Memory& temporary_for(std::int32_t id) {
    const Tensor* model = &whole_.memories[0].tensor;
    std::int64_t most = -1;
    for (const Memory& memory : whole_.memories) {
      const std::int64_t points = whole_.space.points(memory.tensor.axes & whole_.node(id).axes).estimate();
      if (memory.given != nullptr && !memory.given->is_table() && points > most)
        std::tie(model, most) = std::pair(&memory.tensor, points);
    }
    const bool is_short =
        core::is_integer(whole_.node(id).type) && whole_.ranges[id].is_within(core::range_of(DType::s16));
    return add_temporary(is_short ? DType::s16 : whole_.node(id).type, whole_.node(id).axes,
                         whole_.space.dims, most < 0 ? Tensor() : *model);
  }

  void clear(const Memory& memory, const core::Tensor& shape) {
    PartBuilder part = part_over(shape);
    part.output(memory, part.number(0, core::value_type_of(memory.tensor.type)));
    add(part);
  }

  // Stores at constant shifts leave the padding alone, so zeros come first.
  void clear_padding(const Memory& memory) {
    const auto is_padded = [&](const Block& it) {
      return memory.given->dims[it.axis] % memory.given->block_on(it.axis) != 0;
    };
    if (memory.given != nullptr && std::ranges::any_of(memory.given->blocks, is_padded))
      clear(memory, *memory.given);
  }

  void add_outputs(AxisSet taps, std::span<const int> outputs, const Temporaries& stored) {
    if (outputs.empty() && stored.empty()) return;
    PartBuilder part = part_over(~taps);
    Translator translator(whole_, part, taps, last_writers_);
    const auto write = [&](const Memory& memory, std::int32_t node) {
      const AxisSet own_taps = memory.tensor.axes & taps;
      if (own_taps == 0) return part.output(memory, translator.value(node, translator.unmoved()));
      clear_padding(memory);
      for_each_tap(whole_.space, own_taps, translator.unmoved(), [&](const Point& point) {
        const Address address =
            part.address(memory, translator.coordinates(memory, point), memory.tensor.axes & ~taps);
        part.store(address, translator.value(node, point), Indexed::Kind::store);
      });
    };
    for (const int tensor : outputs) write(whole_.memories[tensor], whole_.problem.tensors[tensor].value);
    for (const auto& [node, memory] : stored) write(*memory, node);
    add(part);
  }

  // Adds a part that stores these nodes. Outputs that are still unwritten share its sweep.
  Temporaries store_first(const Nodes& nodes) {
    Temporaries stored;
    for (const std::int32_t node : nodes) stored.emplace(node, &temporary_for(node));
    add_outputs(taps_, may_write_outputs_ ? std::exchange(unwritten_, {}) : std::vector<int>(), stored);
    stored.insert(last_writers_.begin(), last_writers_.end());
    return stored;
  }

  // Roughly the instructions that working a node out takes, with its windows unrolled.
  double cost_of(std::int32_t id) const {
    std::vector<bool> is_needed(whole_.problem.nodes.size());
    is_needed[id] = true;
    double cost = 0;
    mark_operands(whole_.problem.nodes, is_needed, [&](std::int32_t at) {
      const Node& node = whole_.node(at);
      const bool is_function = node.kind == Node::Kind::operation && !core::operator_of(node.op).is_exact();
      if (node.kind == Node::Kind::list || node.kind == Node::Kind::inside || whole_.forms[at]) return true;
      const AxisSet taps = (node.combines_points() ? domain_of(node) : node.axes) & taps_;
      cost += (is_function ? 16 : 1) * static_cast<double>(whole_.space.points(taps).constant());
      return false;
    });
    return cost;
  }

  // What a part cannot work out at one point, and what it would work out too often: `repeats` more times.
  Nodes to_store_for(const Nodes& roots, AxisSet taps, double repeats) const {
    constexpr std::size_t most = 8;
    std::vector<bool> is_needed(whole_.problem.nodes.size());
    for (const std::int32_t root : roots) is_needed[root] = true;
    Nodes found;
    mark_operands(whole_.problem.nodes, is_needed, [&](std::int32_t id) {
      const Node& node = whole_.node(id);
      const bool has_value = node.kind != Node::Kind::list && !node.reads_table();
      const bool is_stored =
          (node.combines_points() && !(can_unroll(node, taps) && is_within(node.axis_set(), taps))) ||
          (has_value && repeats > 0 && (node.axes & taps) == 0 &&
           cost_of(id) * repeats > Tuning::max_repeated_cost);
      if (is_stored) found.push_back(id);
      return is_stored;
    });
    if (found.size() <= most) return found;
    found = roots;
    std::erase_if(found, [&](std::int32_t id) { return whole_.forms[id] || whole_.node(id).reads_table(); });
    for (const std::int32_t root : roots) {
      if (!whole_.node(root).reads_table()) continue;
      std::ranges::copy(
          to_store_for(core::indices_of(whole_.problem.nodes, whole_.node(root).list()), taps, 0),
          std::back_inserter(found));
    }
    return found;
  }

  // `value` is -1 for each point's position.
  void add_share(const Memory& target, std::int32_t value, std::int32_t list, AxisSet axes,
                 Indexed::Kind how) {
    const Nodes indices = core::indices_of(whole_.problem.nodes, list);
    Nodes roots = indices;
    if (value >= 0) roots.push_back(value);
    const Temporaries stored = store_first(to_store_for(roots, 0, 0));

    AxisSet ordered = axes;
    for (const std::int32_t index : indices) {
      if (whole_.forms[index] && std::has_single_bit(whole_.forms[index]->axes()))
        ordered &= ~whole_.forms[index]->axes();
    }
    PartBuilder part = part_over(axes);
    part.scatter_in_order(room_.strides_tables ? ordered : axes);
    Translator translator(whole_, part, 0, stored);
    const Point point = translator.unmoved();
    const Value term =
        value >= 0 ? translator.value(value, point) : core::position_over(axes, part.number(0));
    part.store(part.address(target, translator.coordinates(list, point), axes),
               how == Indexed::Kind::add ? cast(term, target.tensor.type) : term, how);
    add(part);
  }

  void add_last_writer(std::int32_t id) {
    const Memory& table = whole_.memories[whole_.node(id).tensor()];
    AxisSet axes = 0;
    for (int axis = 0; axis < max_rank; ++axis) axes |= table.dims[axis] != 1 ? only(axis) : 0;
    const Memory& positions = add_temporary(DType::s64, axes, table.dims, table.tensor);
    add_share(positions, -1, whole_.node(id).list(), whole_.space.axes, Indexed::Kind::store);
    last_writers_.emplace(id, &positions);
  }

  // In f32, a long run of equal indices would stall. Elsewhere f64 would only cost memory.
  DType type_of_sums(const Memory& target, std::span<const std::int32_t> shares) const {
    const DType type = whole_.node(shares[0]).type;
    if (type != DType::f32) return type;
    if (target.tensor.type == DType::f64) return DType::f64;
    Size elements = 1;
    for (const Size extent : target.dims) elements *= extent;
    std::int64_t most_shares = 0;
    for (const std::int32_t id : shares) {
      AxisSet axes = whole_.node(id).axes;
      for (const std::int32_t index : core::indices_of(whole_.problem.nodes, whole_.node(id).list()))
        axes &= ~counting_axis(whole_.forms[index]);
      most_shares = std::max(most_shares, whole_.space.points(axes).estimate());
    }
    const bool is_small = Bounds{}.most(elements) <= Tuning::small_scatter_bytes / 8;
    return most_shares >= (is_small ? Tuning::max_sum_depth : Tuning::many_shares) ? DType::f64 : DType::f32;
  }

  void add_scatter(int tensor) {
    const Memory& target = whole_.memories[tensor];
    const Nodes shares = core::shares_of(whole_.problem.nodes, target.given->value);
    const bool replaces = whole_.node(shares[0]).replaces();
    if (const std::optional<Gathering> gathering =
            replaces || !room_.strides_tables ? std::nullopt : Gathering::of(whole_, target, shares, taps_)) {
      Nodes values;
      for (const std::int32_t share : shares) values.push_back(whole_.node(share).operands[0]);
      const Temporaries stored = store_first(to_store_for(values, taps_, gathering->overlap() - 1));
      clear_padding(target);
      PartBuilder part(whole_.problem, gathering->dims(), whole_.space.rank, whole_.space.unknowns, room_);
      gathering->build(part, stored);
      return add(part);
    }

    const DType type = replaces ? target.tensor.type : type_of_sums(target, shares);
    const Memory& sums = type == target.tensor.type
                             ? target
                             : add_temporary(type, target.tensor.axes, target.dims, target.tensor);
    if (!replaces) clear(sums, *target.given);
    for (const std::int32_t id : shares) {
      const Node& share = whole_.node(id);
      add_share(sums, share.operands[0], share.list(), share.axes,
                replaces ? Indexed::Kind::store : Indexed::Kind::add);
    }
    if (&sums == &target) return;
    PartBuilder part = part_over(*target.given);
    part.output(target, part.load(sums, part.address(sums, part.in_place(sums))));
    add(part);
  }

  Whole whole_;
  const Room& room_;
  AxisSet taps_;
  std::vector<int>
      unwritten_;  // Outputs that are smaller than the space, and so have their windows unrolled.
  bool may_write_outputs_ = false;
  Temporaries last_writers_;
  Parts parts_;
};

}  // namespace

Parts split_into_parts(const core::Problem& problem, Unknowns* unknowns, const Room& room) {
  return Splitter(problem, unknowns, room).run();
}

}  // namespace eltjit::jit

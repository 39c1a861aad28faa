#include "jit/plan/phases.hpp"

#include <algorithm>
#include <climits>
#include <tuple>

namespace eltjit::jit {
namespace {

using core::Node;
using Use = Buffer::Use;

constexpr int never = INT_MAX;
constexpr int max_cost = 1000;

// The order in which phases run.
auto order_of(const Phase& phase) { return std::tuple(phase.depth, std::popcount(phase.axes), phase.axes); }

// Works back from what the stage must produce: each phase asks earlier ones for what it does not compute.
class PhaseChooser {
 public:
  PhaseChooser(const Context& context, const Stage& stage, const Workspace& workspace, int chunks)
      : context_(context),
        stage_(stage),
        workspace_(workspace),
        chunks_(chunks),
        values_(context.node_count()) {
    result_.tensors.assign(context.arguments.begin(), context.arguments.end());
    for (const auto* list : {&stage.local, &stage.carried, &stage.saved}) {
      for (const std::int32_t node : *list) values_[node].is_own = stage.combined.empty();
    }
  }

  Phases run() {
    measure_values();
    add_roots();
    if (last_sweep_ > 0 && !context_.target.departures.keeps_nothing) choose_kept();
    while (!pending_.empty()) {
      const auto last = std::ranges::max_element(pending_, {}, order_of);
      Phase phase = std::move(*last);
      pending_.erase(last);
      add_body(phase);
      result_.in_order.insert(result_.in_order.begin(), std::move(phase));
    }
    add_chunk_endings();
    return std::move(result_);
  }

 private:
  struct Value {
    bool is_own = false;  // A barrier of this stage.
    bool is_kept = false;
    int cost = 0;             // Of computing it from tensors and barriers.
    int first_sweep = never;  // The depth of the first whole sweep that needs it.
    Port stored{-1};          // Where a phase leaves it for later ones.
    Port source{-1};          // Its accumulator or its counter.
  };

  bool is_earlier(std::int32_t node) const { return context_.is_barrier(node) && !values_[node].is_own; }
  bool is_read_whole(std::int32_t node) const {
    return is_reduction(context_.node(node)) || is_earlier(node);
  }
  AxisSet swept_by(std::int32_t node) const { return domain_of(context_.node(node)) | stage_.outer; }

  void measure_values() {
    for (std::int32_t index = 0; index < context_.node_count(); ++index) {
      int& cost = values_[index].cost = context_.cost_of(context_.node(index));
      if (is_read_whole(index)) continue;
      for_each_operand(context_.node(index),
                       [&](std::int32_t it) { cost = std::min(cost + values_[it].cost, max_cost); });
    }
  }

  void want(int depth, AxisSet axes, const Binding& binding) {
    const auto found =
        std::ranges::find_if(pending_, [&](const Phase& it) { return it.depth == depth && it.axes == axes; });
    (found != pending_.end() ? *found : pending_.emplace_back(Phase{depth, axes})).wanted.push_back(binding);
  }

  // Outputs that span the space wait for the last sweep, since they may replace what it reads. Carried
  // reductions join them, when their tensors are in the cache.
  void add_roots() {
    for (const auto* list : {&stage_.local, &stage_.carried}) {
      for (const std::int32_t node : *list) {
        if (swept_by(node) == stage_.domain) last_sweep_ = std::max(last_sweep_, stage_.depth_of(node) - 1);
      }
    }
    for (const int tensor : stage_.outputs) {
      if (context_.arguments[tensor].axes == stage_.domain)
        last_sweep_ = std::max(last_sweep_, stage_.depth_of(context_.value_of(tensor)));
    }
    for (const int tensor : stage_.outputs) {
      const Tensor& output = context_.arguments[tensor];
      const std::int32_t node = context_.value_of(tensor);
      const int depth = output.axes == stage_.domain ? last_sweep_ : stage_.depth_of(node);
      if (context_.access_of(node) == nullptr || !context_.access_of(node)->is_store()) {
        want(depth, output.axes, {node, {tensor, output.type}});
        continue;
      }
      for (const std::int32_t store : core::shares_of(context_.problem.nodes, node)) {
        const auto [value, offset, before] = context_.node(store).operands;
        want(depth, output.axes,
             {value, {.tensor = tensor, .type = output.type, .access = context_.access_of(store)}, offset});
      }
    }
    for (const std::int32_t node : stage_.local) accumulate(node, std::max(stage_.depth_of(node) - 1, 0));
    for (const std::int32_t node : stage_.carried)
      accumulate(node, swept_by(node) == stage_.domain ? last_sweep_ : stage_.depth_of(node) - 1);
    for (const std::int32_t node : stage_.saved)
      want(stage_.depth_of(node), context_.node(node).axes, {node, port_of(workspace_.saved.at(node))});
  }

  // `port` says all but where it is.
  Port add_layers(std::int32_t node, Port port, Buffer like, AxisSet axes) {
    std::vector<Tensor>& tensors = result_.tensors;
    auto buffer = std::ranges::find_if(result_.buffers, [&](const Buffer& it) {
      return it.use == like.use && it.depth == like.depth && it.swept == like.swept &&
             tensors[it.tensor].axes == axes && tensors[it.tensor].type == port.type;
    });
    if (buffer == result_.buffers.end()) {
      like.tensor = add_tensor(tensors, {Tensor::Kind::scratch, port.type, axes, {}, 0, 0});
      if (port.reducer) like.flat = add_tensor(tensors, {Tensor::Kind::scratch, port.type});
      buffer = result_.buffers.insert(buffer, std::move(like));
    }
    port.tensor = buffer->tensor;
    port.layer = tensors[port.tensor].layers;
    tensors[port.tensor].layers +=
        !port.reducer ? 1 : port.reducer->parts() * (port.reducer->needs_totals() ? 2 : 1);
    return buffer->values.emplace_back(Binding{node, port}).port;
  }

  void accumulate(std::int32_t index, int depth) {
    if (context_.owner(index) != index) return;
    const Node& node = context_.node(index);
    const Reducer reducer = context_.reducer(index);
    const Port port = values_[index].source =
        add_layers(index, {0, reducer.type, 0, reducer}, {Use::accumulator, 0, depth, swept_by(index)},
                   node.axes & ~node.axis_set());
    // A scan is done wherever its results are wanted.
    if (is_reduction(node)) want(depth, swept_by(index), {node.operands[0], port, node.operands[1]});
  }

  Port port_of(const Workspace::Entry& entry) {
    const Tensor& buffer = workspace_.buffers[entry.buffer];
    const auto [known, is_new] = workspace_tensors_.try_emplace(entry.buffer);
    if (is_new) known->second = add_tensor(result_.tensors, buffer);
    return {known->second, buffer.type, entry.layer};
  }

  void add_chunk_endings() {
    for (const Buffer& buffer : result_.buffers) {
      const AxisSet axes = result_.tensors[buffer.tensor].axes;
      if (buffer.use != Use::accumulator || is_within(stage_.outer, axes)) continue;
      Phase& phase = result_.chunk_endings.emplace_back(Phase{0, axes});
      for (const Binding& value : buffer.values)
        phase.wanted.push_back(
            {.node = value.node, .port = port_of(workspace_.chunks.at(value.node)), .tuples = 1});
      set_body(phase, "store the chunk", buffer.values);
    }
  }

  // A value is kept if it is costly, and a later sweep than the first to need it uses it directly.
  void choose_kept() {
    std::vector<int> last_use(values_.size());
    const auto use = [&](std::int32_t node, int sweep) {
      values_[node].first_sweep = std::min(values_[node].first_sweep, sweep);
      last_use[node] = std::max(last_use[node], sweep);
    };
    for (const Phase& phase : pending_) {
      for (const Binding& binding : phase.wanted) {
        if (phase.axes == stage_.domain) use(binding.node, phase.depth);
      }
    }
    for (std::int32_t index = context_.node_count(); index-- > 0;) {
      const int sweep = values_[index].first_sweep;
      if (sweep != never && !is_read_whole(index))
        for_each_operand(context_.node(index), [&](std::int32_t operand) { use(operand, sweep); });
    }
    const std::int64_t points = context_.bounds.most_on_stack(context_.space, stage_.domain & ~stage_.outer);
    std::int64_t room = room_for_kept(context_, stage_) / stage_.block_points;
    std::vector<int> costs(values_.size());
    for (std::int32_t index = 0; index < context_.node_count(); ++index) {
      const Node& node = context_.node(index);
      if (node.axes != stage_.domain || is_read_whole(index)) continue;
      int& cost = costs[index] = context_.cost_of(node);
      for_each_operand(node, [&](std::int32_t operand) { cost = std::min(cost + costs[operand], max_cost); });
      const std::int64_t bytes = points * core::size_of(node.type);
      if (cost < Tuning::min_stored_cost || last_use[index] <= values_[index].first_sweep || bytes > room)
        continue;
      room -= bytes;
      values_[index].is_kept = true;
      cost = 1;
    }
  }

  // The axes over which a value is staged for a phase, if it is. Those of a block come first; a value that
  // varies along none of them is staged once for all blocks.
  std::optional<AxisSet> staging_of(std::int32_t index, const Phase& phase) const {
    const Node& node = context_.node(index);
    const int depth = stage_.depth_of(index);
    AxisSet axes = node.axes | (depth > 0 || (node.axes & stage_.outer) != 0 ? stage_.outer : 0);
    const AxisSet late = context_.facts.late_axis & phase.axes & ~stage_.outer;
    if ((axes | late) != phase.axes &&
        Bounds{}.most(context_.space.points((axes | late) & ~stage_.outer)) <= Tuning::block_points) {
      axes |= late;
    }
    if (axes != phase.axes && values_[index].is_own) return axes;
    // Over the same axes, it pays if an earlier phase has it at hand.
    const bool pays =
        axes == phase.axes
            ? depth > 0 && depth < phase.depth && axes != stage_.domain
            : depth > 0 ||
                  (node.axes != 0 && values_[index].cost >= Tuning::min_stored_cost &&
                   is_within(stage_.outer, phase.axes) && (stage_.outer != 0 || !stage_.local.empty()) &&
                   context_.space.points(phase.axes & ~axes).estimate() >= Tuning::min_reuse);
    return pays && (is_stored_over(index, axes) || can_stage(node.type, axes)) ? std::optional(axes)
                                                                               : std::nullopt;
  }

  bool is_stored_over(std::int32_t node, AxisSet axes) const {
    const int tensor = values_[node].stored.tensor;
    return tensor >= 0 && result_.tensors[tensor].axes == axes;
  }

  bool can_stage(DType type, AxisSet axes) const {
    const auto row_bytes = [&](DType of, AxisSet over) {
      return context_.bounds.most_on_stack(context_.space, over & ~stage_.outer) * core::size_of(of);
    };
    std::int64_t bytes = row_bytes(type, axes);
    int count = 1;
    for (const Buffer& buffer : result_.buffers) {
      const Tensor& tensor = result_.tensors[buffer.tensor];
      if (buffer.use != Use::staged) continue;
      bytes += tensor.layers * row_bytes(tensor.type, tensor.axes);
      count += tensor.layers;
    }
    const Room& room = context_.room;
    return bytes <= room.row_bytes && count <= room.staged_values && result_.buffers.size() < room.buffers;
  }

  Binding store(Use use, std::int32_t node, int depth, AxisSet axes) {
    Port& port = values_[node].stored;
    if (!is_stored_over(node, axes)) {
      port = add_layers(node, {0, context_.node(node).type}, {use, 0, use == Use::kept ? depth : 0}, axes);
      want(depth, axes, {node, port});
    }
    return {node, port};
  }

  Port counter_of(std::int32_t index) {
    const Node& node = context_.node(index);
    Port& port = values_[index].source;
    if (port.tensor >= 0) return port;
    Tensor counter = position_counter(context_.space, node.kind == Node::Kind::index ? node.axis_set() : 0);
    if (node.kind == Node::Kind::extent) counter.origin = context_.space.points(node.axis_set());
    return port = {add_tensor(result_.tensors, std::move(counter)), DType::s64, 0, {}, true};
  }

  // Where a phase reads a value that it does not compute.
  std::optional<Binding> source_of(std::int32_t index, const Phase& phase) {
    const Node& node = context_.node(index);
    const Value& value = values_[index];
    if (node.kind == Node::Kind::constant ||
        (node.kind == Node::Kind::input && value.cost < Tuning::min_stored_cost))
      return std::nullopt;
    if (node.kind == Node::Kind::index || node.kind == Node::Kind::extent)
      return Binding{index, counter_of(index)};
    if (value.is_kept && phase.depth > value.first_sweep)
      return store(Use::kept, index, value.first_sweep, stage_.domain);
    if (const std::optional<AxisSet> axes = staging_of(index, phase))
      return store(Use::staged, index, stage_.depth_of(index), *axes);
    if (std::ranges::count(stage_.combined, index) > 0) {
      const Workspace::Entry& entry = workspace_.chunks.at(context_.owner(index));
      return Binding{index, port_of(entry), -1, chunks_, workspace_.buffers[entry.buffer].layers};
    }
    if (is_earlier(index)) return Binding{index, port_of(workspace_.saved.at(index))};
    if (node.combines_points()) return Binding{index, values_[context_.owner(index)].source};
    return std::nullopt;
  }

  void add_body(Phase& phase) {
    std::vector<Binding> given;
    std::vector<bool> is_needed = nodes_of(phase.wanted, context_);
    mark_operands(context_.problem.nodes, is_needed, [&](std::int32_t index) {
      const std::optional<Binding> source = source_of(index, phase);
      return source && !given.emplace_back(*source).is_scan();
    });
    const bool reduces =
        std::ranges::any_of(phase.wanted, [](const Binding& it) { return it.port.reducer.has_value(); });
    const char* sweep = std::ranges::any_of(given, &Binding::is_scan) ? "scan" : "compute";
    set_body(phase,
             reduces                       ? "reduce"
             : phase.axes == stage_.domain ? sweep
             : phase.depth > 0             ? "finish"
                                           : "stage",
             given);
  }

  void set_body(Phase& phase, const char* purpose, std::span<const Binding> given) {
    phase.body = std::make_shared<Body>(make_body(purpose, context_, phase.wanted, given));
    if (given.empty() && phase.body->accumulated == 0)
      phase.narrow_body = make_narrow_body(context_, phase.wanted);
    context_.budget.spend(phase.body->cost + context_.node_count() / 32);
    for_each_member(phase.body->read | phase.body->written, [&](int tensor) {
      if (result_.tensors[tensor].kind != Tensor::Kind::scratch) result_.lasting |= only(tensor);
    });
  }

  const Context& context_;
  const Stage& stage_;
  const Workspace& workspace_;
  int chunks_;
  std::vector<Value> values_;
  int last_sweep_ = 0;
  std::vector<Phase> pending_;
  std::map<std::size_t, int> workspace_tensors_;  // For each buffer in use, its number in this pass.
  Phases result_;
};

}  // namespace

Phases choose_phases(const Context& context, const Stage& stage, const Workspace& workspace, int chunks) {
  return PhaseChooser(context, stage, workspace, chunks).run();
}

std::int64_t room_for_kept(const Context& context, const Stage& stage) {
  std::int64_t room = context.room.kept_bytes;
  for (const std::int32_t index : stage.carried) {
    const Node& node = context.node(index);
    room -= 2 * core::size_of(node.type) * context.bounds.most_on_stack(context.space, node.axes);
  }
  return std::max<std::int64_t>(room, 0);
}

}  // namespace eltjit::jit

#include "jit/plan/phases.hpp"

#include "jit/plan/layout.hpp"

#include <algorithm>
#include <climits>
#include <tuple>

namespace eltjit::jit {
namespace {

using core::Node;
using Use = Buffer::Use;

constexpr int never = INT_MAX;
constexpr int max_cost = 1000;
// Staging is optional, so it must leave tensors and stack for what is not.
constexpr int max_staged_values = 32;
constexpr std::size_t max_buffers = 16;

// The order in which phases run.
auto order_of(const Phase& phase) { return std::tuple(phase.depth, std::popcount(phase.axes), phase.axes); }

class Phaser {
 public:
  Phaser(Context& context, const Stage& stage, Workspace& workspace)
      : context_(context),
        stage_(stage),
        workspace_(workspace),
        nodes_(context.problem.nodes),
        facts_(nodes_.size()) {
    result_.tensors.assign(context.arguments.begin(), context.arguments.end());
    for (const std::int32_t node : stage.local) facts_[node].is_own = true;
    for (const std::int32_t node : stage.carried) facts_[node].is_own = true;
  }

  Phases run(std::int64_t kept_bytes) {
    measure_nodes();
    add_roots();
    if (last_sweep_ > 0) choose_kept(kept_bytes);
    // Later phases say what they need of earlier ones.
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
  struct Facts {
    bool is_own = false;  // A reduction of this stage.
    bool is_kept = false;
    int depth = 0;
    int cost = 0;             // Of computing it from tensors and reductions.
    int first_sweep = never;  // The depth of the first whole sweep that needs it.
    Port stored{-1};          // Where a phase leaves it for later ones.
    Port partial{-1};
  };

  void measure_nodes() {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      const Node& node = nodes_[index];
      Facts& facts = facts_[index];
      facts.cost = cost_of(node, context_.arguments);
      if (is_reduction(node)) {
        facts.depth = facts.is_own ? facts_[node.operands[0]].depth + 1 : 0;
        if (context_.dataflow.late_axis != 0) facts.cost = Tuning::min_stored_cost;
        if (facts.is_own && swept_by(node) == stage_.domain)
          last_sweep_ = std::max(last_sweep_, facts.depth - 1);
        continue;
      }
      for_each_operand(node, [&](std::int32_t operand) {
        facts.depth = std::max(facts.depth, facts_[operand].depth);
        facts.cost = std::min(facts.cost + facts_[operand].cost, max_cost);
      });
    }
  }

  AxisSet swept_by(const Node& reduction) const { return domain_of(reduction) | stage_.outer; }

  void want(int depth, AxisSet axes, const Binding& binding) {
    const auto found =
        std::ranges::find_if(pending_, [&](const Phase& it) { return it.depth == depth && it.axes == axes; });
    (found != pending_.end() ? *found : pending_.emplace_back(Phase{depth, axes})).wanted.push_back(binding);
  }

  // Outputs that span the space wait for the last sweep, since they may replace what it reads. Carried
  // reductions join them, when their tensors are in the cache.
  void add_roots() {
    const auto stored = [&](int tensor) { return context_.problem.tensors[tensor].value; };
    for (const int tensor : stage_.outputs) {
      if (context_.arguments[tensor].axes == stage_.domain)
        last_sweep_ = std::max(last_sweep_, facts_[stored(tensor)].depth);
    }
    for (const int tensor : stage_.outputs) {
      const Tensor& output = context_.arguments[tensor];
      want(output.axes == stage_.domain ? last_sweep_ : facts_[stored(tensor)].depth, output.axes,
           {stored(tensor), {tensor, output.type}});
    }
    for (const std::int32_t node : stage_.local) accumulate(node, facts_[node].depth - 1);
    for (const std::int32_t node : stage_.carried)
      accumulate(node, swept_by(nodes_[node]) == stage_.domain ? last_sweep_ : facts_[node].depth - 1);
    save();
  }

  Port add_layer(Use use, std::int32_t node, AxisSet axes, int depth = 0, AxisSet swept = 0) {
    const DType type = nodes_[node].type;
    std::vector<Tensor>& tensors = result_.tensors;
    auto buffer = std::ranges::find_if(result_.buffers, [&](const Buffer& it) {
      return it.use == use && it.depth == depth && it.swept == swept && tensors[it.tensor].axes == axes &&
             tensors[it.tensor].type == type;
    });
    if (buffer == result_.buffers.end()) {
      buffer = result_.buffers.insert(
          buffer, {use, add_tensor(tensors, {Tensor::Kind::scratch, type, axes}), depth, swept});
      if (use == Use::accumulator) buffer->whole = add_tensor(tensors, {Tensor::Kind::scratch, type});
    }
    const int each = use == Use::accumulator ? 2 : 1;
    buffer->nodes.push_back(node);
    const int layers = tensors[buffer->tensor].layers = each * static_cast<int>(buffer->nodes.size());
    return {buffer->tensor, type, layers - each};
  }

  void accumulate(std::int32_t index, int depth) {
    const Node& node = nodes_[index];
    Port& partial = facts_[index].partial =
        add_layer(Use::accumulator, index, node.axes, depth, swept_by(node));
    partial.reducer = Reducer{node.op, node.is_loose()};
    want(depth, swept_by(node), {node.operands[0], partial});
  }

  // A new workspace tensor for `nodes`, which are alike in axes and type.
  int add_workspace(std::span<const std::int32_t> nodes, int chunks, bool holds_chunks) {
    const Node& model = nodes_[nodes[0]];
    std::vector<Tensor>& tensors = result_.tensors;
    const int lead = lead_tensor(context_.space, context_.arguments,
                                 only(static_cast<int>(context_.arguments.size())) - 1);
    const int tensor = add_tensor(tensors, {Tensor::Kind::workspace, model.type, model.axes});
    const Layout layout(context_, tensors, lead, model.axes, holds_chunks);
    layout.apply(tensors, tensor);
    tensors[tensor].pitch = layout.elements();
    tensors[tensor].layers = chunks * static_cast<int>(nodes.size());
    const std::size_t buffer = workspace_.add(tensors[tensor], holds_chunks);
    for (int index = 0; index < std::ssize(nodes); ++index)
      records_.emplace_back(nodes[index], Workspace::Entry{buffer, index * chunks});
    return tensor;
  }

  void save() {
    std::vector<std::int32_t> left = stage_.saved;
    while (!left.empty()) {
      const Node& model = nodes_[left[0]];
      const auto alike = std::stable_partition(left.begin(), left.end(), [&](std::int32_t node) {
        return nodes_[node].axes != model.axes || nodes_[node].type != model.type;
      });
      const int tensor = add_workspace({alike, left.end()}, 1, false);
      for (auto node = alike; node != left.end(); ++node)
        want(facts_[*node].depth, model.axes, {*node, {tensor, model.type, static_cast<int>(node - alike)}});
      left.erase(alike, left.end());
    }
  }

  void add_chunk_endings() {
    if (!stage_.carried.empty()) workspace_.begin_chunks();
    const auto chunks = static_cast<int>(stage_.chunks > 1 ? stage_.chunks + 1 : 1);
    for (const Buffer& buffer : result_.buffers) {
      const AxisSet axes = result_.tensors[buffer.tensor].axes;
      if (buffer.use != Use::accumulator || is_within(stage_.outer, axes)) continue;
      const int tensor = add_workspace(buffer.nodes, chunks, true);
      Phase& phase = result_.chunk_endings.emplace_back(Phase{0, axes});
      std::vector<Binding> given;
      for (const std::int32_t node : buffer.nodes) {
        phase.wanted.push_back({node, {tensor, nodes_[node].type, static_cast<int>(given.size()) * chunks}});
        given.push_back({node, facts_[node].partial});
      }
      set_body(phase, "store the chunk", given);
    }
    // Only now, as this stage may have read the chunks of what it saves.
    for (const auto& [node, entry] : records_) workspace_.record(node, entry);
  }

  // A value is kept if it is costly, and a later sweep than the first to need it uses it directly.
  void choose_kept(std::int64_t room) {
    std::vector<int> last_use(nodes_.size());
    const auto use = [&](std::int32_t node, int sweep) {
      facts_[node].first_sweep = std::min(facts_[node].first_sweep, sweep);
      last_use[node] = std::max(last_use[node], sweep);
    };
    for (const Phase& phase : pending_) {
      for (const Binding& binding : phase.wanted) {
        if (phase.axes == stage_.domain) use(binding.node, phase.depth);
      }
    }
    for (std::size_t index = nodes_.size(); index-- > 0;) {
      const int sweep = facts_[index].first_sweep;
      if (sweep != never && !is_reduction(nodes_[index]))
        for_each_operand(nodes_[index], [&](std::int32_t operand) { use(operand, sweep); });
    }
    const AxisSet inner = stage_.domain & ~stage_.outer;
    std::vector<int> costs(nodes_.size());
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      const Node& node = nodes_[index];
      if (node.axes != stage_.domain) continue;
      int& cost = costs[index] = cost_of(node, context_.arguments);
      for_each_operand(node, [&](std::int32_t operand) { cost = std::min(cost + costs[operand], max_cost); });
      const int size = core::size_of(node.type);
      if (cost < Tuning::min_stored_cost || last_use[index] <= facts_[index].first_sweep ||
          !context_.assumptions.fits(context_.space, inner, room / size)) {
        continue;
      }
      room -= size * context_.assumptions.most(context_.space.points(inner));
      facts_[index].is_kept = true;
      cost = 1;
    }
  }

  // The axes over which a value is staged for a phase, if it is. Those of a block come first; a value that
  // varies along none of them is staged once for all blocks.
  std::optional<AxisSet> staging_of(std::int32_t index, const Phase& phase) {
    const Node& node = nodes_[index];
    const Facts& facts = facts_[index];
    const bool is_in_block = facts.depth > 0 || (node.axes & stage_.outer) != 0;
    AxisSet axes = node.axes | (is_in_block ? stage_.outer : 0);
    const AxisSet late = context_.dataflow.late_axis & phase.axes & ~stage_.outer;
    if (late != 0 && (axes | late) != phase.axes) {
      const Size points = context_.space.points((axes | late) & ~stage_.outer);
      if (points.is_constant() && points.constant() <= Tuning::block_points) axes |= late;
    }
    if (axes == phase.axes) {
      // What an earlier phase over the same axes has at hand is not worked out again.
      return facts.depth > 0 && facts.depth < phase.depth && axes != stage_.domain && fits(axes, node)
                 ? std::optional(axes)
                 : std::nullopt;
    }
    if (facts.is_own) return axes;
    if (facts.depth == 0) {
      const bool pays = node.axes != 0 && facts.cost >= Tuning::min_stored_cost &&
                        is_within(stage_.outer, phase.axes) &&
                        context_.space.points(phase.axes & ~axes).estimate() >= Tuning::min_reuse;
      if (!pays || (stage_.outer == 0 && stage_.local.empty())) return std::nullopt;
    }
    if (facts.stored.tensor >= 0 && result_.tensors[facts.stored.tensor].axes == axes) return axes;
    return fits(axes, node) ? std::optional(axes) : std::nullopt;
  }

  bool fits(AxisSet axes, const Node& node) {
    const AxisSet inner = axes & ~stage_.outer;
    const int size = core::size_of(node.type);
    if (staged_values_ == max_staged_values || result_.buffers.size() >= max_buffers ||
        !context_.assumptions.fits(context_.space, inner, staging_room_ / size)) {
      return false;
    }
    ++staged_values_;
    staging_room_ -= size * context_.assumptions.most(context_.space.points(inner));
    return true;
  }

  Port stored(Use use, std::int32_t node, int depth, AxisSet axes) {
    Port& port = facts_[node].stored;
    if (port.tensor < 0 || result_.tensors[port.tensor].axes != axes) {
      port = add_layer(use, node, axes, use == Use::kept ? depth : 0);
      want(depth, axes, {node, port});
    }
    return port;
  }

  Binding from_workspace(std::int32_t node) {
    const Workspace::Entry& entry = workspace_.entry(node);
    auto known = std::ranges::find(imported_, entry.buffer, &std::pair<std::size_t, int>::first);
    if (known == imported_.end())
      known = imported_.insert(known,
                               {entry.buffer, add_tensor(result_.tensors, workspace_.buffer(entry.buffer))});
    return {node, {known->second, nodes_[node].type, entry.layer}, entry.chunks};
  }

  Port counter_of(std::int32_t index) {
    const Node& node = nodes_[index];
    Port& port = facts_[index].partial;
    if (port.tensor >= 0) return port;
    Tensor counter = position_counter(context_.space, node.kind == Node::Kind::index ? node.axis_set() : 0);
    if (node.kind == Node::Kind::extent) counter.origin = context_.space.points(node.axis_set());
    return port = {add_tensor(result_.tensors, std::move(counter)), DType::s64, 0, {}, true};
  }

  // Where a phase reads a value that it does not compute.
  std::optional<Binding> source_of(std::int32_t index, const Phase& phase) {
    const Node& node = nodes_[index];
    const Facts& facts = facts_[index];
    switch (node.kind) {
      case Node::Kind::constant:
      case Node::Kind::input: return std::nullopt;
      case Node::Kind::index:
      case Node::Kind::extent: return Binding{index, counter_of(index)};
      default: break;
    }
    if (facts.is_kept && phase.depth > facts.first_sweep)
      return Binding{index, stored(Use::kept, index, facts.first_sweep, stage_.domain)};
    if (const std::optional<AxisSet> axes = staging_of(index, phase))
      return Binding{index, stored(Use::staged, index, facts.depth, *axes)};
    if (!is_reduction(node)) return std::nullopt;
    return facts.is_own ? Binding{index, facts.partial} : from_workspace(index);
  }

  void add_body(Phase& phase) {
    std::vector<bool> is_needed(nodes_.size());
    for (const Binding& binding : phase.wanted) is_needed[binding.node] = true;
    std::vector<Binding> given;
    for (auto index = static_cast<std::int32_t>(nodes_.size()); index-- > 0;) {
      if (!is_needed[index]) continue;
      if (const std::optional<Binding> source = source_of(index, phase)) {
        given.push_back(*source);
      } else {
        for_each_operand(nodes_[index], [&](std::int32_t operand) { is_needed[operand] = true; });
      }
    }
    const bool reduces =
        std::ranges::any_of(phase.wanted, [](const Binding& it) { return it.port.reducer.has_value(); });
    const bool is_sweep = phase.axes == stage_.domain;
    set_body(phase, reduces ? "reduce" : is_sweep ? "compute" : phase.depth > 0 ? "finish" : "stage", given);
  }

  void set_body(Phase& phase, const char* purpose, std::span<const Binding> given) {
    phase.body =
        std::make_shared<Body>(make_body(purpose, context_.problem, context_.target, phase.wanted, given));
    if (given.empty() && phase.body->accumulated == 0) {
      if (std::optional<Body> narrow = make_narrow_body(context_.problem, context_.target, phase.wanted))
        phase.narrow_body = std::make_shared<Body>(std::move(*narrow));
    }
    context_.budget.spend(phase.body->cost + std::ssize(nodes_) / 8);
    for_each_member(phase.body->read | phase.body->written, [&](int tensor) {
      if (result_.tensors[tensor].kind != Tensor::Kind::scratch) result_.lasting |= only(tensor);
    });
  }

  Context& context_;
  const Stage& stage_;
  Workspace& workspace_;
  const std::vector<Node>& nodes_;
  std::vector<Facts> facts_;
  int last_sweep_ = 0;
  int staged_values_ = 0;
  std::int64_t staging_room_ = Tuning::row_scratch_bytes;
  std::vector<Phase> pending_;
  std::vector<std::pair<std::size_t, int>> imported_;  // Buffers of the workspace, and their numbers here.
  std::vector<std::pair<std::int32_t, Workspace::Entry>> records_;
  Phases result_;
};

}  // namespace

Phases make_phases(Context& context, const Stage& stage, Workspace& workspace, std::int64_t kept_bytes) {
  return Phaser(context, stage, workspace).run(kept_bytes);
}

}  // namespace eltjit::jit

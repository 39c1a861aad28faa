// Before planning: chooses the form of each reduction, and the values that get a pass of their own.
#include "core/axes.hpp"
#include "core/builder.hpp"
#include "core/operators.hpp"
#include "jit/plan/context.hpp"

#include <climits>
#include <map>
#include <set>

namespace eltjit::jit {
namespace {

using core::Node;
using core::Reduction;

// The digit with this stride, of those that take more than one value.
const Digit* digit_at(const Space& space, const Tensor& tensor, std::int64_t stride) {
  const auto found = std::ranges::find_if(tensor.digits, [&](const Digit& digit) {
    return digit.stride == stride && space.dims[digit.axis].estimate() > digit.unit;
  });
  return found != tensor.digits.end() ? &*found : nullptr;
}

// The axis whose vectors the fastest would share, if that is short and fills no whole ones.
AxisSet neighbour_of(const Space& space, const Tensor& lead, const Digit& fastest, int lanes) {
  const Size extent = space.dims[fastest.axis];
  if (!extent.is_constant() || extent.constant() % lanes == 0 || extent.constant() > 4 * lanes) return 0;
  const Digit* next = digit_at(space, lead, extent.constant());
  return next != nullptr && next->axis != fastest.axis ? only(next->axis) : 0;
}

// The axes that the first reduction keeps whose result is used over all that it reduced.
AxisSet row_axes(std::span<const Node> nodes) {
  std::vector<std::int32_t> first_reduction(nodes.size(), -1);
  for (std::int32_t index = 0; index < std::ssize(nodes); ++index) {
    std::int32_t& first = first_reduction[index];
    for_each_operand(nodes[index],
                     [&](std::int32_t operand) { first = first >= 0 ? first : first_reduction[operand]; });
    if (first >= 0 && is_within(domain_of(nodes[first]), nodes[index].axes)) return nodes[first].axes;
    if (is_reduction(nodes[index])) first = index;
  }
  return 0;
}

// For each node, the longest chain of reductions and scans that ends in it.
std::vector<int> depths_of(std::span<const Node> nodes) {
  std::vector<int> depths;
  for (const Node& node : nodes) {
    int depth = 0;
    for_each_operand(node, [&](std::int32_t operand) { depth = std::max(depth, depths[operand]); });
    depths.push_back(depth + (node.combines_points() ? 1 : 0));
  }
  return depths;
}

class Rewriter {
 public:
  Rewriter(const core::Problem& problem, const Space& space, const Target& target, Rewritten& facts)
      : problem_(problem), nodes_(problem.nodes), space_(space), target_(target), facts_(facts) {}

  void run(AxisSet neighbour) {
    const std::vector<AxisSet> late_axes = choose_late_axes(neighbour);
    const auto is_plain = [](const Node& it) {
      return !is_reduction(it) || it.reduction() <= Reduction::min;
    };
    if (std::ranges::all_of(nodes_, is_plain) && std::ranges::count(late_axes, 0U) == std::ssize(nodes_))
      return;
    for (std::int32_t index = 0; index < std::ssize(nodes_); ++index) {
      Node node = core::renumbered(nodes_[index], numbers_);
      node.axes = 0;
      numbers_.push_back(is_reduction(node) ? add_reduction(index, node, late_axes[index])
                                            : builder_.append(node));
    }
    auto rewritten = std::make_shared<core::Problem>(problem_);
    rewritten->nodes = graph_->nodes();
    for (Node& node : rewritten->nodes) node.axes = core::varying_axes(node, rewritten->nodes, problem_);
    for (core::Tensor& tensor : rewritten->tensors)
      tensor.value = tensor.is_written() ? numbers_[tensor.value] : -1;
    facts_.problem = std::move(rewritten);
  }

 private:
  // The centre, the sum of deviations from it, and the sum of their squares.
  using Moments = std::array<std::int32_t, 3>;

  // For each reduction, the axes that it leaves to a second one.
  std::vector<AxisSet> choose_late_axes(AxisSet neighbour) {
    const AxisSet rows = row_axes(nodes_);
    std::int64_t room = rooms[0].carried_bytes;
    std::vector<AxisSet> late_axes;
    for (const Node& node : nodes_) {
      AxisSet& late = late_axes.emplace_back();
      if (!is_reduction(node) || (node.reduction() > Reduction::min && !node.is_loose())) continue;
      const auto can_wait = [&](AxisSet axes) {
        return axes != 0 && is_within(axes, node.axis_set() & nodes_[node.operands[0]].axes) &&
               space_.points(node.axis_set() & ~axes).estimate() >= vector_bytes(target_.isa) / 4;
      };
      if ((node.axes & neighbour) != 0 && can_wait(facts_.fastest_axis)) {
        late = facts_.late_axis = facts_.fastest_axis;
      } else if ((node.axes & rows) != 0 && can_wait(node.axis_set() & rows)) {
        // It could neither stay within a block of rows nor be carried across them, as the gradient of an
        // instance norm's gain cannot. Its first part can stay, which spares a pass.
        const Size bytes = space_.points(node.axes | rows) * core::size_of(node.type);
        if (!bytes.is_constant() || bytes.constant() > room) continue;
        room -= bytes.constant();
        late = node.axis_set() & rows;
      }
    }
    return late_axes;
  }

  std::int32_t add_reduction(std::int32_t index, Node node, AxisSet late) {
    const std::int32_t x = node.operands[0];
    if (const std::optional<std::int32_t> known = known_moment(nodes_[index])) return *known;
    if (node.reduction() == Reduction::centre && !takes_one_sweep(index, late))
      return mean(reduce(Reduction::sum, x, node.axis_set(), late), node.axis_set());
    if (node.reduction() == Reduction::centre) return (moments_[index] = add_moments(node, late))[0];
    if (node.reduction() <= Reduction::min)
      return reduce(node.reduction(), x, node.axis_set(), late, node.is_loose());
    // A product's exponent and an argmax's position are as wide as its value.
    const DType type = node.type;
    node.operands[0] = widened(x, node.axis_set());
    if (node.reduction() == Reduction::product) node.type = builder_[node.operands[0]].type;
    return builder_.cast(builder_.append(node), type);
  }

  // The sum of x - centre, or of its square, where the centre's tuple has that already.
  std::optional<std::int32_t> known_moment(const Node& sum) const {
    const auto is = [](const Node& node, Op op) {
      return node.kind == Node::Kind::operation && node.op == op;
    };
    const Node& term = nodes_[sum.operands[0]];
    const bool is_square = is(term, Op::mul) && term.operands[0] == term.operands[1];
    const Node& deviation = is_square ? nodes_[term.operands[0]] : term;
    const auto found = is(deviation, Op::sub) ? moments_.find(deviation.operands[1]) : moments_.end();
    if (sum.reduction() != Reduction::sum || found == moments_.end()) return std::nullopt;
    const Node& centre = nodes_[found->first];
    if (centre.operands[0] != deviation.operands[0] || centre.axis_set() != sum.axis_set())
      return std::nullopt;
    return found->second[is_square ? 2 : 1];
  }

  // A norm may as well take a mean, and the deviations in a second sweep. That is quicker for short rows,
  // where merging tuples is most of the work, and where other sums need that sweep anyway.
  bool takes_one_sweep(std::int32_t index, AxisSet late) const {
    const Node& centre = nodes_[index];
    const AxisSet axes = centre.axis_set() & ~late;
    if (!centre.is_loose()) return true;
    if (!fits_32_bits(axes)) return false;
    const std::int64_t lanes = (axes & facts_.fastest_axis) != 0 ? vector_bytes(target_.isa) / 4 : 1;
    const std::vector<int> depths = depths_of(nodes_);
    int in_second_sweep = 0;
    for (std::int32_t other = index; other < std::ssize(nodes_); ++other) {
      const bool is_alike = is_reduction(nodes_[other]) && domain_of(nodes_[other]) == domain_of(centre);
      in_second_sweep += is_alike && depths[other] == depths[index] + 1 ? 1 : 0;
    }
    const bool pays =
        in_second_sweep <= 2 && space_.points(axes).constant() >= Tuning::min_moments_points * lanes;
    return pays != target_.departures.takes_other_moments;
  }

  Moments add_moments(const Node& centre, AxisSet late) {
    const AxisSet axes = centre.axis_set() & ~late;
    const std::int32_t x = widened(centre.operands[0], axes);
    Moments own{};
    for (int part = 0; part < 3; ++part)
      own[part] = reduce(static_cast<Reduction>(static_cast<int>(Reduction::centre) + part), x, axes);
    if (late == 0 && builder_[x].type == centre.type) return own;
    // Moves the sums to the centre that the program sees.
    const std::int32_t seen = builder_.cast(mean(reduce(Reduction::sum, own[0], late), late), centre.type);
    const std::int32_t distance = builder_.operation(Op::sub, own[0], builder_.cast(seen, builder_[x].type));
    const std::int32_t sum = builder_.operation(Op::fma, count(axes, x), distance, own[1]);
    const std::int32_t squares =
        builder_.operation(Op::fma, distance, builder_.operation(Op::add, own[1], sum), own[2]);
    return {seen, builder_.cast(reduce(Reduction::sum, sum, late), centre.type),
            builder_.cast(reduce(Reduction::sum, squares, late), centre.type)};
  }

  std::int32_t reduce(Reduction how, std::int32_t x, AxisSet axes, AxisSet late = 0, bool is_loose = false) {
    if (late != 0) return reduce(how, reduce(how, x, axes & ~late, 0, is_loose), late, 0, is_loose);
    if (axes == 0) return x;
    return builder_.append({.kind = Node::Kind::reduction,
                            .type = builder_[x].type,
                            .operands = {x, -1, -1},
                            .payload = axes | Node::payload_of(how) | (is_loose ? Node::loose_bit : 0)});
  }

  std::int32_t count(AxisSet axes, std::int32_t beside) {
    return builder_.cast(builder_.append(core::extent_of(axes, problem_)), builder_[beside].type);
  }
  std::int32_t mean(std::int32_t sum, AxisSet axes) {
    return axes == 0 ? sum : builder_.operation(Op::div, sum, count(axes, sum));
  }

  bool fits_32_bits(AxisSet axes) const {
    return Bounds{}.most(space_.points(axes)) <= max_points_in_32_bits;
  }
  std::int32_t widened(std::int32_t x, AxisSet axes) {
    return fits_32_bits(axes)
               ? x
               : builder_.cast(x, core::is_floating(builder_[x].type) ? DType::f64 : DType::s64);
  }

  const core::Problem& problem_;
  std::span<const Node> nodes_;
  const Space& space_;
  const Target& target_;
  Rewritten& facts_;
  std::shared_ptr<detail::Graph> graph_ = std::make_shared<detail::Graph>(INT_MAX);
  core::Builder builder_{graph_};
  std::vector<std::int32_t> numbers_;        // The new node for each old one.
  std::map<std::int32_t, Moments> moments_;  // By the old centre.
};

// Each pass starts anew from the inputs, so a long chain of reductions would take quadratic time. A value
// that later links use again is stored every few links; but seldom if that would take the workspace off the
// stack.
void cut_long_chains(std::span<const Node> nodes, const Space& space, std::set<std::int32_t>& stored) {
  const std::vector<int> depths = depths_of(nodes);
  std::vector<bool> is_used_later(nodes.size());
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    for_each_operand(nodes[index], [&](std::int32_t it) {
      if (!nodes[index].combines_points() && depths[index] > depths[it]) is_used_later[it] = true;
    });
  }
  const bool is_small = Bounds{}.most(space.points(space.axes)) <= Tuning::small_stored_points;
  std::vector<int> links(nodes.size());
  for (std::int32_t index = 0; index < std::ssize(nodes); ++index) {
    const Node& node = nodes[index];
    for_each_operand(node, [&](std::int32_t it) { links[index] = std::max(links[index], links[it]); });
    if (node.combines_points()) {
      ++links[index];
    } else if (node.axes == space.axes && is_used_later[index] && node.kind != Node::Kind::access &&
               links[index] >= (is_small ? Tuning::short_chain_links : Tuning::long_chain_links)) {
      stored.insert(index);
      links[index] = 0;
    }
  }
}

// A pass takes a tensor for each counter, and for each type and set of axes that it reads from the workspace.
// Where a value would need too many, its operands are stored, and where the outputs would, they are.
void cut_wide_graphs(const core::Problem& problem, std::set<std::int32_t>& stored) {
  constexpr std::size_t most_sources = 16;
  using Sources = std::set<std::tuple<Node::Kind, AxisSet, DType>>;
  std::vector<Sources> sources(problem.nodes.size());
  const auto store = [&](std::int32_t index) {
    const Node& node = problem.nodes[index];
    if (!node.combines_points()) stored.insert(index);
    sources[index] = {{Node::Kind::reduction, node.axes, node.type}};
  };
  const auto gather = [&](std::span<const std::int32_t> values) {
    for (;;) {
      Sources all;
      for (const std::int32_t value : values) all.insert(sources[value].begin(), sources[value].end());
      const auto widest =
          std::ranges::max_element(values, {}, [&](std::int32_t it) { return sources[it].size(); });
      if (all.size() <= most_sources || sources[*widest].size() == 1 ||
          problem.nodes[*widest].kind == Node::Kind::access)
        return all;
      store(*widest);
    }
  };
  for (std::int32_t index = 0; index < std::ssize(sources); ++index) {
    const Node& node = problem.nodes[index];
    sources[index] = gather({node.operands.begin(), std::ranges::find(node.operands, -1)});
    if (node.kind == Node::Kind::index || node.kind == Node::Kind::extent)
      sources[index] = {{node.kind, node.axis_set(), node.type}};
    if (node.combines_points() || stored.contains(index)) store(index);
  }
  std::vector<std::int32_t> outputs;
  for (const core::Tensor& tensor : problem.tensors) {
    if (tensor.is_written() && problem.nodes[tensor.value].kind != Node::Kind::access)
      outputs.push_back(tensor.value);
  }
  if (!outputs.empty()) gather(outputs);
}

}  // namespace

Rewritten rewrite(const core::Problem& problem, const Space& space, std::span<const Tensor> arguments,
                  const Target& target, const Room& room) {
  Rewritten facts;
  facts.lead = lead_tensor(space, arguments, only(static_cast<int>(arguments.size())) - 1);
  std::set<std::int32_t> stored;
  if (std::ranges::any_of(problem.nodes, &Node::combines_points)) {
    for (const core::Tensor& tensor : problem.tensors) {
      for (const Block& block : tensor.blocks) facts.blocked_axes |= only(block.axis);
    }
    const Tensor& lead = arguments[facts.lead];
    const Digit* fastest = digit_at(space, lead, 1);
    facts.fastest_axis = fastest != nullptr ? only(fastest->axis) : 0;
    Rewriter(problem, space, target, facts)
        .run(fastest != nullptr ? neighbour_of(space, lead, *fastest, vector_bytes(target.isa) / 4) : 0);
    cut_long_chains((facts.problem ? *facts.problem : problem).nodes, space, stored);
  }
  const core::Problem& result = facts.problem ? *facts.problem : problem;
  if (room.cuts_wide_graphs) cut_wide_graphs(result, stored);
  facts.stored.assign(stored.begin(), stored.end());
  facts.types = working_types(result);
  return facts;
}

int Context::cost_of(const Node& node) const {
  constexpr int function = 16;
  // What lacks the late axis is worth staging, which spreads it over that axis.
  const bool is_loaded =
      node.kind == Node::Kind::input && node.axes != 0 && (node.axes & facts.late_axis) == 0;
  if (facts.late_axis != 0 && (is_loaded || is_reduction(node))) return Tuning::min_stored_cost;
  switch (node.kind) {
    case Node::Kind::constant:
    case Node::Kind::extent: return 0;
    case Node::Kind::input: return arguments[node.tensor()].type == node.type ? 1 : 2;
    case Node::Kind::reduction:
    case Node::Kind::scan: return 1;
    case Node::Kind::cast:
    case Node::Kind::index: return 2;
    case Node::Kind::random: return 4 * function;
    case Node::Kind::operation: break;
    default: return part->access_of(node).kind != Indexed::Kind::load ? 0 : node.operands[0] < 0 ? 1 : 4;
  }
  if (node.op == Op::floor_div || node.op == Op::mod || node.op == Op::fmod ||
      !core::operator_of(node.op).is_exact())
    return function;
  return node.op == Op::div || node.op == Op::sqrt ? 5 : 1;
}

}  // namespace eltjit::jit

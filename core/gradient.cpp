#include "core/gradient.hpp"

#include "core/axes.hpp"
#include "core/builder.hpp"
#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/out_of_memory.hpp"
#include "core/reductions.hpp"
#include "core/self_overlap.hpp"
#include "core/slopes.hpp"
#include "core/ties.hpp"

#include <algorithm>
#include <optional>

namespace eltjit {
namespace core {
namespace {

using detail::Graph;
using detail::ProgramAccess;
using Twins = std::map<std::int32_t, std::int32_t>;

// No division by a zero element: its share is the product of the others. Two zeros give each other's value,
// which is 0 too, so that a second derivative is right.
Value gradient_of_factors(const Value& x, AxisSet over, const Value& product) {
  const Value is_zero = x == 0;
  const Value non_zero = select(is_zero, 1, x);
  const Value zeros = reduce(Reduction::sum, cast(is_zero, x.type()), over);
  const Value rest = reduce(Reduction::product, non_zero, over);
  const Value other_zero = reduce(Reduction::sum, select(is_zero, x, 0), over) - x;
  return select(is_zero, select(zeros == 1, rest, select(zeros == 2, rest, 0) * other_zero),
                product / non_zero);
}

Value gradient_of_points(Reduction how, AxisSet over, const Site& at) {
  switch (how) {
    case Reduction::max: return tie_share(Op::max, share_of_reduced | over, at.x, at.result, at.g);
    case Reduction::min: return tie_share(Op::min, share_of_reduced | over, at.x, at.result, at.g);
    case Reduction::product: return at.g * gradient_of_factors(at.x, over, at.result);
    case Reduction::sum_up_to: return reduce(Reduction::sum_from, at.g, over);
    case Reduction::sum_from: return reduce(Reduction::sum_up_to, at.g, over);
    default: return at.g;
  }
}

}  // namespace

Backpropagation::Backpropagation(const Graph& forward, Draft& draft, std::span<const WantedGradient> wanted,
                                 std::span<const std::int32_t> at_hand)
    : forward_(forward),
      draft_(draft),
      whole_space_(varying_axes(draft.space().dims)),
      terms_(forward.nodes().size()) {
  if (forward.written().empty()) reject("the program has no output");
  if (wanted.empty()) reject("no input is chosen for a gradient");
  find_shortcuts(at_hand);
  std::size_t tensor = forward.inputs().size();
  for (const Written& written : forward.written()) {
    const Value gradient = draft.value(draft.input(tensor++));
    if (!is_floating(gradient.type())) continue;
    if (detail::DescAccess::is_unplaced(written.desc))
      pass_back_scatter(written.value, tensor - 1);
    else
      add_to(written.value, gradient,
             written.is_sum ? whole_space_ : draft.axes(gradient) | axes(written.value));
  }
  for (auto id = static_cast<std::int32_t>(terms_.size()); id-- > 0;) pass_back(id);
  for (const WantedGradient& one : wanted) {
    if (detail::DescAccess::is_unplaced(one.desc)) {
      results_.push_back({one.desc, gradient_of_table(one.input), true});
      continue;
    }
    const std::int32_t id = draft.input(one.input);
    const Term term = terms_[id].empty() ? Term{0.0F, whole_space_} : joined(id, whole_space_);
    const bool is_sum = term.domain == whole_space_;
    results_.push_back({one.desc, draft.node(is_sum ? term.value : joined(id, 0).value), is_sum});
  }
}

// Each share gets the gradient of the element that it went to, unless a later point replaced it there.
void Backpropagation::pass_back_scatter(std::int32_t last_share, std::size_t tensor) {
  const Value table = draft_.value(draft_.input(tensor));
  for (const std::int32_t id : shares_of(forward_.nodes(), last_share)) {
    const Node& share = forward_.nodes()[id];
    const auto read = [&](Node::Kind kind, DType type, std::uint64_t flags) {
      return Builder({&table, 1})
          .value({.kind = kind, .type = type, .operands = {share.list(), -1, -1}, .payload = tensor | flags});
    };
    Value gradient = read(Node::Kind::lookup, table.type(), share.payload & Node::checked_bit);
    if (share.replaces())
      gradient = select(read(Node::Kind::last_writer, DType::s64, 0) == position_over(every_axis, table),
                        gradient, 0);
    add_to(share.operands[0], gradient, axes(id));
  }
}

// A share for each lookup. Without any, one that goes nowhere leaves the zeros.
std::int32_t Backpropagation::gradient_of_table(int input) {
  const Value table = draft_.value(draft_.input(input));
  Builder builder({&table, 1});
  std::int32_t last = -1;
  const auto add_share = [&](const Value& value, std::int32_t list, std::uint64_t payload) {
    last = builder.append({.kind = Node::Kind::share,
                           .type = table.type(),
                           .operands = {builder.node(value, table.type()), list, last},
                           .payload = payload});
  };
  for (std::int32_t id = 0; id < std::ssize(terms_); ++id) {
    const Node& node = forward_.nodes()[id];
    if (node.kind == Node::Kind::lookup && node.tensor() == input && !terms_[id].empty())
      add_share(joined(id, 0).value, node.list(), axes(id) | (node.payload & Node::checked_bit));
  }
  if (last < 0)
    add_share(0, builder.list(std::vector(forward_.inputs()[input].dims().size(), builder.number(-1))), 0);
  return last;
}

// Equal nodes merge, so a softmax is found by making it again.
void Backpropagation::find_shortcuts(std::span<const std::int32_t> at_hand) {
  for (std::int32_t id = 0; id < std::ssize(terms_); ++id) {
    const Node& node = forward_.nodes()[id];
    const Value x = draft_.value(node.operands[0]);
    if (const std::optional<Value> twin =
            node.kind == Node::Kind::operation ? beside_slope(node.op, x) : std::nullopt)
      twins_[id] = draft_.node(*twin);
    if (node.kind != Node::Kind::reduction || node.reduction() != Reduction::max || !node.is_loose() ||
        at_hand.empty())
      continue;
    for (const Value& made :
         softmaxes_over(x, node.payload & ~(Node::loose_bit | Node::payload_of(Reduction::max)))) {
      if (std::ranges::count(at_hand, draft_.node(made)) > 0) softmaxes_[draft_.node(made)] = id;
    }
  }
}

void Backpropagation::add_to(std::int32_t id, const Value& share, AxisSet domain) {
  const DType type = forward_.nodes()[id].type;
  if (!is_floating(type)) return;
  const Value typed = share.type() == type && ProgramAccess::graph(share) ? share : cast(share, type);
  const auto alike = std::ranges::find(terms_[id], domain, &Term::domain);
  if (alike == terms_[id].end()) return terms_[id].push_back({typed, domain});
  alike->value += typed;
}

// A node's terms as one. Of the sums that they stand for, only those over `kept` may still be put off.
Backpropagation::Term Backpropagation::joined(std::int32_t id, AxisSet kept) {
  AxisSet domain = kept | axes(id);
  for (const Term& term : terms_[id]) domain &= term.domain;
  std::optional<Value> total;
  for (const Term& term : terms_[id]) {
    const Value part = draft_.sum(term.value, term.domain & ~domain);
    total = total ? *total + part : part;
  }
  return {total.value_or(0.0F), domain};
}

void Backpropagation::pass_back(std::int32_t id) {
  const Node& node = forward_.nodes()[id];
  const bool is_shift =
      node.kind == Node::Kind::reduction && (node.is_loose() || node.reduction() == Reduction::centre);
  if (terms_[id].empty() || node.operands[0] < 0 || is_shift || node.kind == Node::Kind::lookup) return;
  // What follows a reduction is done once a row, and so is its derivative if the sum comes first.
  const bool follows_reduction = draft_.depth(draft_.value(id)) > 0;
  const auto [g, domain] = joined(id, follows_reduction ? 0 : whole_space_);
  const auto [x, y, z] = node.operands;
  const Site site{draft_.value(x), draft_.value(y), draft_.value(z), draft_.value(id), g};
  if (const auto found = softmaxes_.find(id); found != softmaxes_.end()) {
    const Node& maximum = forward_.nodes()[found->second];
    const AxisSet over = named_axes(maximum, draft_.space());
    add_to(maximum.operands[0],
           node.op == Op::mul ? site.result * (g - draft_.sum(g * site.result, over))
                              : g - exp(site.result) * draft_.sum(g, over),
           domain | over);
  } else if (node.kind == Node::Kind::cast) {
    if (is_floating(node.cast_type())) add_to(x, g, domain);
  } else if (node.combines_points()) {
    const AxisSet over = named_axes(node, draft_.space());
    add_to(x, gradient_of_points(node.reduction(), over, site), domain | over);
  } else if (is_tie_share(node)) {  // Linear in the gradient that it shares, and flat in the rest.
    add_to(z, tie_share(node.op, node.payload, site.x, site.y, g), domain);
  } else if (node.op == Op::mul && x == y && draft_.depth(g) > 0) {  // As in a variance, where g is a row's.
    add_to(x, (g + g) * site.x, domain);
  } else if (node.kind == Node::Kind::operation) {
    const Shares shares = operator_of(node.op).derivative(site);
    for (std::size_t index = 0; index < shares.size(); ++index) {
      if (shares[index]) add_to(node.operands[index], *shares[index], domain);
    }
  }
}

// A tie compares with the forward value's very bits.
Node Backpropagation::with_twins(std::int32_t id, const Twins& twins) const {
  Node node = draft_.graph().nodes()[id];
  if (is_tie_share(node)) return node;
  for (std::int32_t& operand : node.operands) {
    const auto twin = twins.find(operand);
    if (twin != twins.end() && twin->second < id) operand = twin->second;
  }
  return node;
}

std::vector<bool> Backpropagation::needed(std::span<const std::int32_t> given, const Twins& twins) const {
  std::vector<bool> is_needed(draft_.graph().nodes().size());
  for (const Written& result : results_) is_needed[result.value] = true;
  for (auto id = static_cast<std::int32_t>(is_needed.size()); id-- > 0;) {
    if (!is_needed[id] || std::ranges::count(given, id) > 0) continue;
    for (const std::int32_t operand : with_twins(id, twins).operands) {
      if (operand >= 0) is_needed[operand] = true;
    }
  }
  return is_needed;
}

// A twin pays where the slope is taken, and the function itself is then not needed.
Twins Backpropagation::useful_twins(std::span<const std::int32_t> given) const {
  Twins twins = twins_;
  const std::vector<bool> is_needed = needed(given, twins);
  std::erase_if(twins, [&](const auto& it) { return terms_[it.first].empty() || is_needed[it.first]; });
  return twins;
}

std::vector<bool> Backpropagation::needed(std::span<const std::int32_t> given) const {
  return needed(given, useful_twins(given));
}

Program Backpropagation::program(std::span<const std::int32_t> given, std::span<const Desc> tensors) const {
  Program backward;
  Graph& graph = *ProgramAccess::writable_graph(backward);
  const Twins twins = useful_twins(given);
  const std::vector<bool> is_needed = needed(given, twins);
  std::vector<std::int32_t> numbers(is_needed.size(), -1);
  const auto add_input = [&](std::int32_t id, const Desc& desc) {
    const std::int32_t input = graph.add_input(desc);
    if (id >= 0) numbers[id] = input;
  };
  const std::vector<Desc>& descs = draft_.graph().inputs();
  for (std::size_t index = 0; index < descs.size(); ++index) {
    for (std::size_t at = 0; index == forward_.inputs().size() && at < given.size(); ++at)
      add_input(given[at], tensors[at]);
    add_input(draft_.input(index), descs[index]);
  }
  for (std::int32_t id = 0; id < std::ssize(numbers); ++id) {
    if (!is_needed[id] || numbers[id] >= 0) continue;
    Node node = renumbered(with_twins(id, twins), numbers);
    // The given tensors come before the outputs' gradients.
    if (node.reads_table() && node.tensor() >= std::ssize(forward_.inputs())) node.payload += given.size();
    numbers[id] = graph.append(node);
  }
  for (const Written& result : results_)
    graph.add_written({result.desc, numbers[result.value], result.is_sum});
  return backward;
}

std::vector<WantedGradient> gradients_of(const Program& program, std::span<const int> inputs) {
  if (inputs.size() > max_tensors) {
    fail(Error::Code::limit_exceeded, "a program has at most ", max_tensors, " tensors");
  }
  const std::vector<Desc>& descs = ProgramAccess::graph(program).inputs();
  std::vector<WantedGradient> wanted;
  for (const int input : inputs) {
    if (input < 0 || input >= std::ssize(descs)) {
      reject("no gradient for input ", input, ": the program has ", descs.size(), " inputs");
    }
    const Desc& desc = descs[input];
    if (!is_floating(desc.type())) {
      reject("no gradient for input ", input, ": it has the ", is_integer(desc.type()) ? "integer " : "",
             "type ", name_of(desc.type()));
    }
    if (overlaps_itself(desc)) reject("no gradient for input ", input, ": it overlaps itself");
    wanted.push_back({input, desc});
  }
  return wanted;
}

Program backward_program(const Program& program, std::span<const WantedGradient> wanted) {
  const Graph& forward = ProgramAccess::graph(program);
  Draft draft(forward);
  return Backpropagation(forward, draft, wanted).program();
}

}  // namespace core

Program gradient(const Program& program, std::span<const int> inputs) {
  return core::reporting_bad_alloc(
      [&] { return core::backward_program(program, core::gradients_of(program, inputs)); });
}

}  // namespace eltjit

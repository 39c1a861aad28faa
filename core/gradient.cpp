// Reverse mode. Where a value was broadcast its gradient is a sum, which is put off for as long as that costs
// nothing: in a program without reductions, until the store.
#include "core/gradient.hpp"

#include "core/axes.hpp"
#include "core/draft.hpp"
#include "core/errors.hpp"
#include "core/graph.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/out_of_memory.hpp"
#include "core/reductions.hpp"
#include "core/self_overlap.hpp"
#include "core/ties.hpp"

#include <algorithm>
#include <optional>
#include <vector>

namespace eltjit {
namespace core {
namespace {

using detail::Graph;
using detail::ProgramAccess;

// A part of a node's gradient: the sum of `value` over those axes of `domain` along which the node is
// constant.
struct Term {
  Value value;
  AxisSet domain;
};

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

class Backpropagation {
 public:
  explicit Backpropagation(const Graph& forward)
      : forward_(forward),
        draft_(forward),
        whole_space_(varying_axes(draft_.space().dims)),
        terms_(forward.nodes().size()) {
    std::size_t tensor = forward.inputs().size();
    for (const Written& written : forward.written()) seed(written, draft_.value(draft_.input(tensor++)));
    for (auto id = static_cast<std::int32_t>(terms_.size()); id-- > 0;) pass_back(id);
  }

  Program program(std::span<const WantedGradient> wanted) {
    std::vector<std::int32_t> results;
    std::vector<bool> are_sums;
    for (const WantedGradient& one : wanted) {
      const std::int32_t id = draft_.input(one.input);
      const Term term = terms_[id].empty() ? Term{0.0F, whole_space_} : joined(id, whole_space_);
      are_sums.push_back(term.domain == whole_space_);
      results.push_back(draft_.node(are_sums.back() ? term.value : joined(id, 0).value));
    }
    Program backward;
    Graph& graph = *ProgramAccess::writable_graph(backward);
    for (const Desc& input : draft_.graph().inputs()) graph.add_input(input);
    graph.import(draft_.graph(), results);
    for (std::size_t index = 0; index < wanted.size(); ++index)
      graph.add_written({wanted[index].desc, results[index], are_sums[index]});
    return backward;
  }

 private:
  AxisSet axes(std::int32_t id) { return draft_.axes(draft_.value(id)); }

  void seed(const Written& written, const Value& gradient) {
    if (!is_floating(gradient.type())) return;
    add_to(written.value, gradient,
           written.is_sum ? whole_space_ : draft_.axes(gradient) | axes(written.value));
  }

  void add_to(std::int32_t id, const Value& share, AxisSet domain) {
    const DType type = forward_.nodes()[id].type;
    if (!is_floating(type)) return;
    const Value typed = share.type() == type && ProgramAccess::graph(share) ? share : cast(share, type);
    const auto alike = std::ranges::find(terms_[id], domain, &Term::domain);
    if (alike == terms_[id].end()) return terms_[id].push_back({typed, domain});
    alike->value += typed;
  }

  // A node's terms as one. Of the sums that they stand for, only those over `kept` may still be put off.
  Term joined(std::int32_t id, AxisSet kept) {
    AxisSet domain = kept | axes(id);
    for (const Term& term : terms_[id]) domain &= term.domain;
    std::optional<Value> total;
    for (const Term& term : terms_[id]) {
      const Value part = draft_.sum(term.value, term.domain & ~domain);
      total = total ? *total + part : part;
    }
    return {total.value_or(0.0F), domain};
  }

  void pass_back(std::int32_t id) {
    const Node& node = forward_.nodes()[id];
    const bool is_shift =
        node.kind == Node::Kind::reduction && (node.is_loose() || node.reduction() == Reduction::centre);
    if (terms_[id].empty() || node.operands[0] < 0 || is_shift) return;
    // What follows a reduction is done once a row, and so is its derivative if the sum comes first.
    const bool follows_reduction = draft_.depth(draft_.value(id)) > 0;
    const auto [g, domain] = joined(id, follows_reduction ? 0 : whole_space_);
    const auto [x, y, z] = node.operands;
    const Site site{draft_.value(x), draft_.value(y), draft_.value(z), draft_.value(id), g};
    if (node.kind == Node::Kind::cast) {
      if (is_floating(node.cast_type())) add_to(x, g, domain);
    } else if (node.combines_points()) {
      const AxisSet over = named_axes(node, draft_.space());
      add_to(x, gradient_of_points(node.reduction(), over, site), domain | over);
    } else if (is_tie_share(node)) {  // Linear in the gradient that it shares, and flat in the rest.
      add_to(z, tie_share(node.op, node.payload, site.x, site.y, g), domain);
    } else if (node.op == Op::mul && x == y &&
               draft_.depth(g) > 0) {  // As in a variance, where g is a row's.
      add_to(x, (g + g) * site.x, domain);
    } else if (node.kind == Node::Kind::operation) {
      const Shares shares = operator_of(node.op).derivative(site);
      for (std::size_t index = 0; index < shares.size(); ++index) {
        if (shares[index]) add_to(node.operands[index], *shares[index], domain);
      }
    }
  }

  const Graph& forward_;
  Draft draft_;
  AxisSet whole_space_;
  std::vector<std::vector<Term>> terms_;  // Of each forward node, with no domain twice.
};

}  // namespace

Program differentiate(const Program& program, std::span<const WantedGradient> wanted) {
  const Graph& forward = ProgramAccess::graph(program);
  if (forward.written().empty()) reject("the program has no output");
  if (wanted.empty()) reject("no input is chosen for a gradient");
  return Backpropagation(forward).program(wanted);
}

}  // namespace core

Program gradient(const Program& program, std::span<const int> inputs) {
  return core::reporting_bad_alloc([&] {
    if (inputs.size() > core::max_tensors) {
      core::fail(Error::Code::limit_exceeded, "a program has at most ", core::max_tensors, " tensors");
    }
    const std::vector<Desc>& descs = detail::ProgramAccess::graph(program).inputs();
    std::vector<core::WantedGradient> wanted;
    for (const int input : inputs) {
      if (input < 0 || input >= std::ssize(descs)) {
        core::reject("no gradient for input ", input, ": the program has ", descs.size(), " inputs");
      }
      const Desc& desc = descs[input];
      if (!core::is_floating(desc.type())) {
        core::reject("no gradient for input ", input, ": it has the ",
                     core::is_integer(desc.type()) ? "integer " : "", "type ", core::name_of(desc.type()));
      }
      if (core::overlaps_itself(desc)) core::reject("no gradient for input ", input, ": it overlaps itself");
      wanted.push_back({input, desc});
    }
    return core::differentiate(program, wanted);
  });
}

}  // namespace eltjit

// Reverse mode. Every gradient is a value over the whole space; storing it as a sum undoes the broadcast.
#include "core/gradient.hpp"

#include "core/errors.hpp"
#include "core/graph.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/out_of_memory.hpp"
#include "core/self_overlap.hpp"
#include "core/ties.hpp"

#include <limits>
#include <optional>
#include <vector>

namespace eltjit {
namespace core {
namespace {

using detail::Graph;
using detail::ProgramAccess;

class Backpropagation {
 public:
  // The draft holds much that no result needs, so the limit on operations waits for the finished program.
  explicit Backpropagation(const Graph& forward)
      : forward_(forward),
        draft_(std::make_shared<Graph>(std::numeric_limits<int>::max())),
        gradients_(forward.nodes().size()) {
    for (const Node& node : forward.nodes()) draft_->append(node);
    for (const Desc& input : forward.inputs()) input_nodes_.push_back(draft_->add_input(input));
    for (const Written& written : forward.written())
      add_to(written.value, value(draft_->add_input(written.desc)));
    for (auto id = static_cast<std::int32_t>(gradients_.size()); id-- > 0;) pass_back(id);
  }

  Program program(std::span<const WantedGradient> wanted) const {
    std::vector<std::int32_t> results;
    for (const WantedGradient& one : wanted) {
      results.push_back(ProgramAccess::node(*draft_, gradients_[input_nodes_[one.input]].value_or(0.0F)));
    }
    Program backward;
    Graph& graph = *ProgramAccess::writable_graph(backward);
    for (const Desc& input : draft_->inputs()) graph.add_input(input);
    graph.import(*draft_, results);
    for (std::size_t index = 0; index < wanted.size(); ++index)
      graph.add_written({wanted[index].desc, results[index], true});
    return backward;
  }

 private:
  Value value(std::int32_t id) const { return id < 0 ? Value() : ProgramAccess::value(draft_, id); }

  void add_to(std::int32_t id, const Value& share) {
    gradients_[id] = gradients_[id] ? *gradients_[id] + share : share;
  }

  void pass_back(std::int32_t id) {
    const Node& node = forward_.nodes()[id];
    if (node.kind != Node::Kind::operation || !gradients_[id]) return;
    const auto [x, y, z] = node.operands;
    const Site site{value(x), value(y), value(z), value(id), *gradients_[id]};
    if (is_tie_share(node)) {  // Linear in the gradient that it shares, and flat in the rest.
      add_to(z, tie_share(node.op, static_cast<int>(node.payload) - 1, site.x, site.y, site.g));
      return;
    }
    const Shares shares = operator_of(node.op).derivative(site);
    for (std::size_t index = 0; index < shares.size(); ++index) {
      if (shares[index]) add_to(node.operands[index], *shares[index]);
    }
  }

  const Graph& forward_;
  std::shared_ptr<Graph> draft_;  // Begins with the forward nodes, under the same numbers.
  std::vector<std::int32_t> input_nodes_;
  std::vector<std::optional<Value>> gradients_;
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
      if (desc.type() == DType::s8 || desc.type() == DType::u8) {
        core::reject("no gradient for input ", input, ": it has the integer type ",
                     core::name_of(desc.type()));
      }
      if (core::overlaps_itself(desc)) core::reject("no gradient for input ", input, ": it overlaps itself");
      wanted.push_back({input, desc});
    }
    return core::differentiate(program, wanted);
  });
}

}  // namespace eltjit

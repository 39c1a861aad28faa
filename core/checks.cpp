#include "core/checks.hpp"

#include "core/axes.hpp"
#include "core/builder.hpp"
#include "core/ranges.hpp"
#include "core/reductions.hpp"

#include <algorithm>
#include <climits>
#include <map>

namespace eltjit::core {
namespace {

using detail::Graph;

// Adds nodes to those of a problem, and makes a problem that writes one of them.
class Question {
 public:
  explicit Question(const Problem& problem) : problem_(problem) {
    for (const Node& given : problem.nodes) {
      Node node = renumbered(given, numbers_);
      node.axes = 0;
      numbers_.push_back(graph_->append(node));
    }
  }

  Builder& builder() { return builder_; }
  Value value(std::int32_t node) const { return builder_.value(numbers_[node]); }

  // Also renumbers `kept`.
  Problem asking(const Value& answer, std::vector<std::int32_t>& kept) {
    kept.push_back(builder_.node(answer, DType::s64));
    Problem asked = problem_;
    asked.nodes = graph_->nodes();
    drop_unneeded(asked.nodes, kept);
    std::erase_if(asked.tensors, [](const Tensor& it) { return it.is_written(); });
    mark_reads(asked);
    Tensor& result = asked.tensors.emplace_back();
    result.type = DType::s64;
    result.role = Role::sum;
    result.dims.fill(1);
    result.bytes = sizeof(std::int64_t);
    result.value = kept.back();
    return asked;
  }

 private:
  const Problem& problem_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>(INT_MAX);
  Builder builder_{graph_};
  std::vector<std::int32_t> numbers_;
};

Value over(Reduction how, const Value& x, AxisSet axes) { return axes == 0 ? x : reduce(how, x, axes); }

// One for each index of a checked lookup or share that could be outside. Their conditions are yet to be made.
std::vector<Checks::Check> doubtful_indices(const Problem& problem) {
  std::vector<Checks::Check> found;
  if (std::ranges::none_of(problem.nodes, &Node::is_checked)) return found;
  const std::vector<WholeRange> ranges = ranges_of(problem);
  const auto add = [&](const Node& node, int tensor) {
    const std::vector<std::int32_t> indices = indices_of(problem.nodes, node.list());
    for (int axis = 0; node.is_checked() && axis < std::ssize(indices); ++axis) {
      const std::int64_t extent = problem.tensors[tensor].dims[axis];
      const auto is_same = [&](const Checks::Check& it) {
        return it.index == indices[axis] && problem.tensors[it.tensor].dims[it.axis] == extent;
      };
      if (!is_surely_inside(problem, ranges, indices[axis], extent) && std::ranges::none_of(found, is_same))
        found.push_back({-1, {}, indices[axis], tensor, axis});
    }
  };
  for (const Node& node : problem.nodes) {
    if (node.kind == Node::Kind::lookup) add(node, node.tensor());
  }
  for (int tensor = 0; tensor < std::ssize(problem.tensors); ++tensor) {
    if (!problem.tensors[tensor].is_written() || !problem.tensors[tensor].is_table()) continue;
    for (const std::int32_t share : shares_of(problem.nodes, problem.tensors[tensor].value))
      add(problem.nodes[share], tensor);
  }
  return found;
}

}  // namespace

std::shared_ptr<const Checks> checks_of(const Problem& problem, std::span<const Required> required) {
  std::vector<Checks::Check> checks;
  for (const Required& one : required) checks.push_back({one.condition, one.message});
  std::ranges::move(doubtful_indices(problem), std::back_inserter(checks));
  if (checks.empty()) return nullptr;

  Question question(problem);
  Builder& builder = question.builder();
  const auto as_s32 = [&](std::size_t number) { return builder.value(builder.node(number, DType::s32)); };
  std::map<AxisSet, Value> first_failed;  // Conditions over the same axes share a sweep.
  std::vector<std::int32_t> kept;         // For each check: its condition, then its index.
  for (const Checks::Check& check : checks) {
    const std::int32_t subject = check.index < 0 ? check.holds : check.index;
    Value holds = question.value(subject);
    const std::int32_t index = builder.node(holds);
    if (check.index >= 0) {
      const std::int64_t extent = problem.tensors[check.tensor].dims[check.axis];
      holds = (holds >= 0) &
              (holds < (comes_at_run_time(extent) ? builder.value(builder.number(extent)) : extent));
    }
    const Value number = select(holds, as_s32(checks.size()), as_s32(kept.size() / 2));
    const auto [found, is_new] = first_failed.try_emplace(problem.nodes[subject].axes, number);
    if (!is_new) found->second = min(found->second, number);
    kept.insert(kept.end(), {builder.node(holds), index});
  }
  Value answer = as_s32(checks.size());
  for (const auto& [axes, number] : first_failed) answer = min(answer, over(Reduction::min, number, axes));

  auto made = std::make_shared<Checks>(Checks{question.asking(answer, kept), std::move(checks)});
  for (std::size_t at = 0; at < made->checks.size(); ++at) {
    Checks::Check& check = made->checks[at];
    check.holds = kept[2 * at];
    if (check.index >= 0) check.index = kept[2 * at + 1];
  }
  return made;
}

std::string Checks::message_of(const Problem& checked, std::size_t failed, const std::int64_t* values,
                               const std::function<std::int64_t(const Problem&)>& find) const {
  const Check& check = checks[failed];
  if (check.index < 0) return check.message;

  Question question(problem);
  const AxisSet axes = problem.nodes[check.index].axes;
  Value index = cast(question.value(check.index), DType::s64);
  if (axes != 0) {
    const Value first = reduce(Reduction::argmin, cast(question.value(check.holds), DType::s32), axes);
    index = reduce(Reduction::sum, select(position_over(axes, index) == first, index, 0), axes);
  }
  std::vector<std::int32_t> none;
  const auto inputs = static_cast<int>(problem.tensors.size() - 1);
  return "the index " + std::to_string(find(question.asking(index, none))) + " is outside axis " +
         std::to_string(check.axis) + ", of extent " +
         std::to_string(bound(checked.tensors[check.tensor].dims[check.axis], values)) + ", of " +
         (check.tensor < inputs ? "input " + std::to_string(check.tensor)
                                : "output " + std::to_string(check.tensor - inputs));
}

}  // namespace eltjit::core

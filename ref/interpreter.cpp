#include "ref/interpreter.hpp"

#include "core/graph.hpp"
#include "core/out_of_memory.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace eltjit::ref {
namespace {

using core::Node;
using core::Role;
using core::Tensor;

// The most floats that the nodes' batches take together.
constexpr std::int64_t scratch_floats = 1 << 18;

std::vector<int> nodes_needed(const core::Problem& problem, const std::vector<int>& tensors) {
  std::vector<std::int32_t> roots(tensors.size());
  std::ranges::transform(tensors, roots.begin(), [&](int tensor) { return problem.tensors[tensor].value; });
  const std::vector<bool> is_needed = core::needed_nodes(problem.nodes, roots);
  std::vector<int> nodes;
  for (int node = 0; node < std::ssize(is_needed); ++node) {
    if (is_needed[node]) nodes.push_back(node);
  }
  return nodes;
}

// The tensors of one role, in groups of equal dims.
std::vector<std::vector<int>> groups_of(const core::Problem& problem, Role role) {
  std::vector<std::vector<int>> groups;
  for (int tensor = 0; tensor < std::ssize(problem.tensors); ++tensor) {
    if (problem.tensors[tensor].role != role) continue;
    const auto group = std::find_if(groups.begin(), groups.end(), [&](const std::vector<int>& members) {
      return problem.tensors[members.front()].dims == problem.tensors[tensor].dims;
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(tensor);
  }
  return groups;
}

}  // namespace

// The state of one run. Only its constructor allocates.
class Interpreter::Execution {
 public:
  Execution(const Interpreter& plan, void* const* arguments, const Calculator& calculator)
      : plan_(plan),
        arguments_(arguments),
        calculator_(calculator),
        values_(plan.problem_.nodes.size() * plan.batch_),
        totals_(plan.problem_.tensors.size()),
        zeros_(plan.zeros_) {
    for (const Pass& pass : plan.passes_) walks_.emplace_back(pass.axes, core::Extents{}, plan.problem_.dims);
    rows_.reserve(plan.batch_);
  }

  void run() {
    for (std::size_t i = 0; i < walks_.size(); ++i) {
      const Pass& pass = plan_.passes_[i];
      while (!walks_[i].is_done()) {
        take_batch(walks_[i]);
        for (const int node : pass.nodes) evaluate(node);
        for (const int tensor : pass.tensors) write(tensor, pass.terms);
      }
    }
    for (Zeros& zeros : zeros_) write_zeros(zeros);
  }

 private:
  struct Total {
    double value = 0;
    std::int64_t terms = 0;
  };

  float* values_of(int node) { return values_.data() + node * plan_.batch_; }
  const Tensor& tensor_at(int tensor) const { return plan_.problem_.tensors[tensor]; }

  void take_batch(Walk& walk) {
    rows_.clear();
    for (count_ = 0; count_ < plan_.batch_ && !walk.is_done(); count_ += rows_.back().length) {
      rows_.push_back(walk.next(plan_.batch_ - count_));
    }
  }

  // Calls `move(type, data, run, values)` for each run of the batch in a tensor.
  template <class Move>
  void transfer(int tensor, float* values, Move move) {
    for (const Row& row : rows_) {
      plan_.addressings_[tensor].for_each_run(row, [&](Run run, std::int64_t before) {
        move(tensor_at(tensor).type, arguments_[tensor], run, values + before);
      });
      values += row.length;
    }
  }

  void evaluate(int index) {
    const Node& node = plan_.problem_.nodes[index];
    const std::span<float> results(values_of(index), count_);
    const auto operand = [&](int k) { return values_of(node.operands[node.operands[k] < 0 ? 0 : k]); };
    switch (node.kind) {
      case Node::Kind::input:
        return transfer(static_cast<int>(node.payload), results.data(), [](auto... run) { load(run...); });
      case Node::Kind::constant:
        return std::fill(results.begin(), results.end(), std::bit_cast<float>(node.payload));
      case Node::Kind::operation: return calculator_(node.op, {operand(0), operand(1), operand(2)}, results);
    }
  }

  void write(int tensor, std::int64_t terms) {
    float* values = values_of(tensor_at(tensor).value);
    if (tensor_at(tensor).role == Role::output) {
      return transfer(tensor, values, [](auto... run) { store(run...); });
    }
    Total& total = totals_[tensor];
    for (const Row& row : rows_) {
      total.value += std::accumulate(values, values + row.length, 0.0);
      total.terms += row.length;
      values += row.length;
      if (total.terms < terms) continue;
      store(tensor_at(tensor).type, arguments_[tensor], plan_.addressings_[tensor].offset_of(row.first),
            static_cast<float>(total.value));
      total = {};
    }
  }

  void write_zeros(Zeros& zeros) {
    while (!zeros.walk.is_done()) {
      zeros.addressing.for_each_run(zeros.walk.next(), [&](Run run, std::int64_t) {
        for (std::int64_t i = 0; i < run.length; ++i) {
          store(tensor_at(zeros.tensor).type, arguments_[zeros.tensor], run.offset + i * run.stride, 0.0F);
        }
      });
    }
  }

  const Interpreter& plan_;
  void* const* arguments_;
  const Calculator& calculator_;
  std::vector<float> values_;
  std::vector<Total> totals_;
  std::vector<Zeros> zeros_;
  std::vector<Walk> walks_;
  std::vector<Row> rows_;
  std::int64_t count_ = 0;
};

Interpreter::Interpreter(core::Problem problem, std::int64_t longest_batch) : problem_(std::move(problem)) {
  const std::span dims(problem_.dims.data(), problem_.rank);
  const bool is_empty = std::find(dims.begin(), dims.end(), 0) != dims.end();
  const std::int64_t limit = std::min(longest_batch, scratch_floats / (std::ssize(problem_.nodes) + 1));
  for (const std::int64_t extent : dims)
    batch_ = std::clamp<std::int64_t>(batch_ * std::min(extent, limit), 1, limit);

  for (int index = 0; index < std::ssize(problem_.tensors); ++index) {
    const Tensor& tensor = problem_.tensors[index];
    addressings_.emplace_back(tensor, problem_.rank, tensor.dims);
    if (tensor.is_written()) plan_zeros(index, is_empty);
  }
  if (is_empty) return;
  // Outputs come last, since they may replace inputs that the sums read.
  for (const Role role : {Role::sum, Role::output}) {
    for (std::vector<int>& group : groups_of(problem_, role)) plan_pass(std::move(group));
  }
}

void Interpreter::plan_pass(std::vector<int> tensors) {
  const Tensor& written = problem_.tensors[tensors.front()];
  const Tensor& largest =
      *std::max_element(problem_.tensors.begin(), problem_.tensors.end(),
                        [](const Tensor& a, const Tensor& b) { return a.bytes < b.bytes; });
  Pass& pass = passes_.emplace_back();
  pass.nodes = nodes_needed(problem_, tensors);
  pass.tensors = std::move(tensors);
  pass.axes = axes_by_stride(largest, problem_.rank, problem_.dims);
  const auto kept = std::stable_partition(pass.axes.begin(), pass.axes.end(),
                                          [&](int axis) { return written.dims[axis] == 1; });
  std::for_each(pass.axes.begin(), kept, [&](int axis) { pass.terms *= problem_.dims[axis]; });
}

void Interpreter::plan_zeros(int tensor, bool is_empty_space) {
  const Tensor& written = problem_.tensors[tensor];
  const core::Extents padded = padded_dims(written, problem_.rank);
  const auto add = [&](const core::Extents& begin) {
    zeros_.push_back({tensor, Addressing(written, problem_.rank, padded),
                      Walk(axes_by_stride(written, problem_.rank, padded), begin, padded)});
  };
  if (is_empty_space) return add({});
  for (int axis = 0; axis < problem_.rank; ++axis) {
    core::Extents begin{};
    begin[axis] = written.dims[axis];
    if (begin[axis] < padded[axis]) add(begin);
  }
}

void Interpreter::run(void* const* arguments, const Calculator& calculator) const {
  core::reporting_bad_alloc([&] { Execution(*this, arguments, calculator).run(); });
}

}  // namespace eltjit::ref

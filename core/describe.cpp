#include "core/checks.hpp"
#include "core/graph.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/problem.hpp"

#include <iomanip>
#include <locale>
#include <sstream>
#include <utility>

namespace eltjit::core {
namespace {

void describe_product(std::ostream& out, const Product& product) {
  const bool shows_factor = product.factor != 1 || product.slots == 0;
  if (shows_factor) out << product.factor;
  std::string_view sign = shows_factor ? "*" : "";
  for (SlotPowers rest = product.slots; rest != 0; rest -= power_of(first_slot_of(rest))) {
    out << std::exchange(sign, "*") << text_of(dynamic(first_slot_of(rest)));
  }
}

void describe_tensor(std::ostream& out, const Tensor& tensor, int space_rank) {
  const int rank = tensor.rank_in(space_rank);
  constexpr std::array<std::string_view, 4> table_roles{"table", "unread table", "", "scatter"};
  constexpr std::array<std::string_view, 4> roles{"input", "unread input", "output", "sum"};
  out << (tensor.is_table() ? table_roles : roles)[static_cast<std::size_t>(tensor.role)] << ", "
      << name_of(tensor.type) << ' ' << text_of(std::span(tensor.dims).first(rank));
  for (int axis = 0; axis < rank; ++axis) {
    describe_product(out << (axis == 0 ? ", strides " : " "),
                     {tensor.strides[axis], tensor.stride_slots[axis]});
  }
  for (const Block& block : tensor.blocks) out << ", block of " << block.size << " on axis " << block.axis;
  if (tensor.offset != 0 || !tensor.offset_terms.empty()) out << ", offset " << tensor.offset;
  for (const Product& term : tensor.offset_terms) describe_product(out << " + ", term);
  for (int axis = 0; axis < rank; ++axis) {
    if (tensor.block_phase[axis] != 0)
      out << ", from " << tensor.block_phase[axis] << " in its block on axis " << axis;
  }
}

void describe_constant(std::ostream& out, const Node& node) {
  if (node.type == DType::f32) {
    out << std::setprecision(9) << node.as_f32();
  } else if (node.type == DType::f64) {
    out << std::setprecision(17) << node.as_f64();
  } else {
    out << node.as_integer();
  }
}

void describe_operand(std::ostream& out, const Problem& problem, std::int32_t id) {
  const Node& node = problem.nodes[id];
  if (node.kind == Node::Kind::constant) return describe_constant(out, node);
  if (node.kind == Node::Kind::number) return void(out << text_of(node.run_time_number()));
  if (node.kind == Node::Kind::list) {
    std::string_view before = "[";
    for (const std::int32_t index : indices_of(problem.nodes, id))
      describe_operand(out << std::exchange(before, ", "), problem, index);
    return void(out << ']');
  }
  node.kind == Node::Kind::input ? out << 't' << node.tensor() : out << 'v' << id;
}

void describe_step(std::ostream& out, const Problem& problem, const Node& node) {
  using Kind = Node::Kind;
  constexpr std::array kinds{"", "",   "",       "cast",        "", "index", "extent", "uniform", "",
                             "", "at", "inside", "last_writer", "", "",      "access"};
  constexpr std::array reductions{"reduce_sum",
                                  "reduce_max",
                                  "reduce_min",
                                  "reduce_prod",
                                  "argmax",
                                  "argmin",
                                  "centre",
                                  "sum_of_deviations",
                                  "sum_of_squared_deviations",
                                  "cumsum",
                                  "reverse_cumsum"};
  out << kinds[static_cast<std::size_t>(node.kind)];
  if (node.kind == Kind::operation) out << operator_of(node.op).name;
  if (node.combines_points()) out << reductions[static_cast<std::size_t>(node.reduction())];
  if (node.kind == Kind::share) out << (node.replaces() ? "scatter" : "scatter_add");
  if (node.kind == Kind::access) out << (node.payload >> 32U);
  out << '(';
  std::string_view comma = node.reads_table() ? ", " : "";
  if (node.reads_table()) out << 't' << node.tensor();
  for (const std::int32_t operand : node.operands) {
    if (operand >= 0) describe_operand(out << std::exchange(comma, ", "), problem, operand);
  }
  if (node.kind == Kind::cast) out << comma << name_of(node.cast_type());
  if (node.combines_points() || node.kind == Kind::index || node.kind == Kind::extent) {
    out << std::exchange(comma, "") << '{';
    for (int axis = 0; axis < max_rank; ++axis) {
      if ((node.axis_set() >> axis & 1U) != 0) out << std::exchange(comma, ", ") << axis;
    }
    out << '}';
  }
  out << ')';
  if (node.type != DType::f32 && node.kind != Kind::cast) out << ": " << name_of(node.type);
}

}  // namespace

std::string describe(const Problem& problem) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << "program over " << text_of(std::span(problem.dims).first(problem.rank)) << '\n';
  for (std::size_t index = 0; index < problem.tensors.size(); ++index) {
    out << "  t" << index << ": ";
    describe_tensor(out, problem.tensors[index], problem.rank);
    out << '\n';
  }
  out << describe_steps(problem);
  if (problem.checks)
    out << "before it writes, a run checks " << problem.checks->checks.size()
        << " of its indices and requirements\n";
  return out.str();
}

std::string describe_steps(const Problem& problem) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  std::vector<std::int32_t> roots;
  for (const Tensor& tensor : problem.tensors) {
    if (tensor.is_written()) roots.push_back(tensor.value);
  }
  const std::vector<bool> is_needed = needed_nodes(problem.nodes, roots);
  for (std::size_t id = 0; id < problem.nodes.size(); ++id) {
    const Node& node = problem.nodes[id];
    if (!is_needed[id] || node.kind == Node::Kind::input || node.kind == Node::Kind::constant ||
        node.kind == Node::Kind::list || node.kind == Node::Kind::number)
      continue;
    describe_step(out << "  v" << id << " = ", problem, node);
    out << '\n';
  }
  for (std::size_t index = 0; index < problem.tensors.size(); ++index) {
    const Tensor& tensor = problem.tensors[index];
    if (!tensor.is_written()) continue;
    describe_operand(out << "  t" << index << " = ", problem, tensor.value);
    out << '\n';
  }
  return out.str();
}

}  // namespace eltjit::core

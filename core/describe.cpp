#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/problem.hpp"

#include <bit>
#include <iomanip>
#include <locale>
#include <sstream>

namespace eltjit::core {
namespace {

void describe_tensor(std::ostream& out, const Tensor& tensor, int rank) {
  constexpr std::array<std::string_view, 4> roles{"input", "unread input", "output", "sum"};
  out << roles[static_cast<std::size_t>(tensor.role)] << ", " << name_of(tensor.type) << ' '
      << text_of(std::span(tensor.dims).first(rank));
  for (int axis = 0; axis < rank; ++axis) out << (axis == 0 ? ", strides " : " ") << tensor.strides[axis];
  for (const Block& block : tensor.blocks) out << ", block of " << block.size << " on axis " << block.axis;
}

void describe_operand(std::ostream& out, const Problem& problem, std::int32_t id) {
  const Node& node = problem.nodes[id];
  switch (node.kind) {
    case Node::Kind::input: out << 't' << node.payload; break;
    case Node::Kind::constant: out << std::setprecision(9) << std::bit_cast<float>(node.payload); break;
    default: out << 'v' << id; break;
  }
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
  for (std::size_t id = 0; id < problem.nodes.size(); ++id) {
    const Node& node = problem.nodes[id];
    if (node.kind != Node::Kind::operation) continue;
    const Operator& known = operator_of(node.op);
    out << "  v" << id << " = " << known.name;
    for (int index = 0; index < known.arity; ++index) {
      out << (index == 0 ? "(" : ", ");
      describe_operand(out, problem, node.operands[index]);
    }
    out << ")\n";
  }
  for (std::size_t index = 0; index < problem.tensors.size(); ++index) {
    const Tensor& tensor = problem.tensors[index];
    if (!tensor.is_written()) continue;
    out << "  t" << index << (tensor.role == Role::sum ? " = sum of " : " = ");
    describe_operand(out, problem, tensor.value);
    out << '\n';
  }
  return out.str();
}

}  // namespace eltjit::core

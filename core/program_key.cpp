#include "core/program_key.hpp"

namespace eltjit::core {

using detail::ProgramAccess;

std::uint64_t hash_of(const Program& program) { return ProgramAccess::graph(program).hash(); }

ProgramKey::ProgramKey(const Program& program)
    : nodes_(ProgramAccess::graph(program).nodes()),
      inputs_(ProgramAccess::graph(program).inputs()),
      written_(ProgramAccess::graph(program).written()),
      required_(ProgramAccess::graph(program).required()) {}

bool ProgramKey::matches(const Program& program) const {
  const detail::Graph& graph = ProgramAccess::graph(program);
  return nodes_ == graph.nodes() && inputs_ == graph.inputs() && written_ == graph.written() &&
         required_ == graph.required();
}

std::size_t ProgramKey::bytes() const {
  std::size_t bytes =
      nodes_.size() * sizeof(Node) + inputs_.size() * sizeof(Desc) + written_.size() * sizeof(Written);
  for (const Required& required : required_) bytes += sizeof(required) + required.message.size();
  return bytes;
}

}  // namespace eltjit::core

#include "core/program_key.hpp"

namespace eltjit::core {

using detail::ProgramAccess;

std::uint64_t hash_of(const Program& program) { return ProgramAccess::graph(program).hash(); }

ProgramKey::ProgramKey(const Program& program)
    : nodes_(ProgramAccess::graph(program).nodes()),
      inputs_(ProgramAccess::graph(program).inputs()),
      written_(ProgramAccess::graph(program).written()) {}

bool ProgramKey::matches(const Program& program) const {
  const detail::Graph& graph = ProgramAccess::graph(program);
  return nodes_ == graph.nodes() && inputs_ == graph.inputs() && written_ == graph.written();
}

std::size_t ProgramKey::bytes() const {
  return nodes_.size() * sizeof(Node) + inputs_.size() * sizeof(Desc) + written_.size() * sizeof(Written);
}

}  // namespace eltjit::core

#include "jit/plan/workspace.hpp"

#include "jit/plan/layout.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// The buffer for such values, among those from `first` on. A new one has no layers.
std::size_t buffer_for(const Context& context, std::vector<Tensor>& buffers, std::size_t first, DType type,
                       AxisSet axes, bool is_bounded) {
  for (; first < buffers.size(); ++first) {
    if (buffers[first].type == type && buffers[first].axes == axes) return first;
  }
  const Layout layout(context, &context.arguments[context.facts.lead], axes, is_bounded);
  buffers.push_back({Tensor::Kind::workspace, type, axes, layout.digits(), 0, 0, layout.elements()});
  return first;
}

}  // namespace

// The very next pass merges a pass's chunks, so those of all passes share the start of the memory.
Workspace lay_out_workspace(const Context& context, std::span<const Stage> stages) {
  Workspace workspace;
  std::vector<Tensor>& buffers = workspace.buffers;
  for (const Stage& stage : stages) {
    const std::size_t first = buffers.size();
    for (const std::int32_t node : stage.carried) {
      if (context.owner(node) != node) continue;
      const Reducer reducer = context.reducer(node);
      const std::size_t buffer =
          buffer_for(context, buffers, first, reducer.type, context.node(node).axes, true);
      workspace.chunks[node] = {buffer, buffers[buffer].layers};
      buffers[buffer].layers += reducer.parts();
    }
    std::int64_t end = 0;
    for (Tensor& buffer : std::span(buffers).subspan(first)) {
      buffer.place = end;
      end += round_up(buffer.buffer_bytes().constant() * (stage.chunks > 1 ? stage.chunks + 1 : 1), 8);
    }
    workspace.bytes = std::max(workspace.bytes.constant(), end);
  }

  const std::size_t first = buffers.size();
  std::vector<Workspace::Entry> unused;
  for (const Stage& stage : stages) {
    for (const std::int32_t index : stage.saved) {
      const core::Node& node = context.node(index);
      const std::size_t buffer = buffer_for(context, buffers, first, node.type, node.axes, false);
      auto entry = std::ranges::find(unused, buffer, &Workspace::Entry::buffer);
      if (entry == unused.end()) entry = unused.insert(entry, {buffer, buffers[buffer].layers++});
      workspace.saved[index] = *entry;
      unused.erase(entry);
    }
    for (const std::int32_t node : stage.freed) unused.push_back(workspace.saved.at(node));
  }
  for (Tensor& buffer : std::span(buffers).subspan(first)) {
    buffer.place = workspace.bytes;
    workspace.bytes += round_up(buffer.buffer_bytes(), 8);
  }
  for (Tensor& buffer : buffers) buffer.place += context.workspace_start;
  workspace.bytes += context.workspace_start;
  return workspace;
}

}  // namespace eltjit::jit

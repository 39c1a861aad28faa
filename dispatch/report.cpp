#include "dispatch/report.hpp"

#include "core/names.hpp"
#include "core/operators.hpp"
#include "dispatch/settings.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>

namespace eltjit::dispatch {
namespace {

constexpr int max_named_operators = 6;

void log(const detail::KernelState& state) {
  std::string line =
      "eltjit: made " + kernel_name(state) + ", " + std::to_string(state.code_size) + " bytes of code\n";
  if (state.fallback) line += state.passed_over;
  std::replace(line.begin(), line.end() - 1, '\n', ';');
  std::fputs(line.c_str(), stderr);
}

// The file is opened for each line, so that a forked child gets its own and no descriptor stays open.
void list_for_perf(const detail::KernelState& state) {
  const std::string name = kernel_name(state);
  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  const int file =
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return;
  dprintf(file, "%" PRIxPTR " %zx %s\n", state.code->entry<std::uintptr_t>(0), state.code_size, name.c_str());
  close(file);
}

}  // namespace

std::string kernel_name(const detail::KernelState& state) {
  const core::Problem& problem = state.problem;
  std::string name = "eltjit";
  const auto add = [&](std::string_view part) { name.append("_").append(part); };
  add(core::name_of(state.backend));
  int operations = 0;
  for (const core::Node& node : problem.nodes) {
    if (node.kind != core::Node::Kind::operation) continue;
    if (++operations <= max_named_operators) add(core::operator_of(node.op).name);
  }
  if (operations == 0) add("copy");
  if (operations > max_named_operators) add("etc");
  if (std::ranges::count(problem.tensors, core::Role::sum, &core::Tensor::role) > 0) add("sum");
  add(core::name_of(problem.tensors.back().type));
  if (problem.rank > 0) add(core::text_of(std::span(problem.dims).first(problem.rank)));
  return name;
}

void report(const detail::KernelState& state) {
  if (settings().verbose) log(state);
  if (settings().perf_map && state.code) list_for_perf(state);
}

}  // namespace eltjit::dispatch

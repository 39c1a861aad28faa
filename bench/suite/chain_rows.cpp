// The fused chains, against oneDNN and against eltjit's own single operators in turn.
#include "bench/harness/geometry.hpp"
#include "bench/suite/chains.hpp"

#include <fmt/format.h>

namespace eltjit::bench {
namespace {

Kernel kernel_of(const Tape& tape, const Tape::Step& step, const Options& options) {
  using Kind = Tape::Step::Kind;
  const Desc& x = tape.slots[step.x].desc;
  const Desc& z = tape.slots[step.z].desc;
  switch (step.kind) {
    case Kind::copy: return copy(x, z, options);
    case Kind::unary: return unary(step.op, x, z, options);
    case Kind::binary: return binary(step.op, x, tape.slots[step.y].desc, z, options);
    case Kind::unary_backward: return unary_backward(step.op, x, tape.slots[step.y].desc, z, options);
    case Kind::sum: break;
  }
  Program program;
  program.sum(z, program.input(x));
  return compile(program, options);
}

void add_unfused(Comparison& comparison, const std::optional<Backward>& backward, const Options& options) {
  const Tape tape = record(comparison.problem(), backward, leading_tag(comparison.problem()), false).value();
  const auto memory = std::make_shared<TapeMemory>(tape, comparison.arguments());
  std::vector<Job> jobs;
  for (const Tape::Step& step : tape.steps) {
    Arguments arguments;
    for (const int slot : {step.x, step.y, step.z}) {
      if (slot >= 0) arguments.push_back((*memory)[slot]);
    }
    Job job = through_pointer(kernel_of(tape, step, options), arguments);
    if (step.saved) {
      job();
    } else {
      jobs.push_back(std::move(job));
    }
  }
  // A chain of one operator is its own rival.
  if (jobs.size() < 2) return;
  comparison.add(unfused_name, fmt::format("{} calls", jobs.size()), [jobs, memory] {
    for (const Job& job : jobs) job();
  });
}

}  // namespace

void add_chain_rows(Rows& rows) {
  for (Workload& chain : chains()) {
    chain.targets = {targets::chains};
    chain.customise = [backward = chain.backward](Comparison& comparison, const Options& options) {
      add_unfused(comparison, backward, options);
    };
    add(rows, chain);
  }
}

}  // namespace eltjit::bench

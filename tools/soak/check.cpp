#include "tools/soak/check.hpp"

#include "tests/support/backends.hpp"
#include "tools/soak/buffers.hpp"
#include "tools/soak/subject.hpp"

namespace eltjit::soak {
namespace {

// The first entry is held to the oracle, and the others to the first.
std::string first_fault(const Subject& subject, const core::Problem& problem, const Oracle& oracle,
                        Buffers& buffers) {
  std::vector<Bytes> first(problem.tensors.size());
  for (const Subject::Entry& entry : subject.entries) {
    entry.run(buffers.reset());
    for (int tensor = 0; tensor < std::ssize(problem.tensors); ++tensor) {
      if (buffers.is_overwritten_input(tensor)) continue;
      const std::span<const std::byte> bytes = buffers.bytes_of(tensor);
      std::string fault;
      if (!buffers.are_surroundings_intact(tensor)) {
        fault = "a byte outside it was written";
      } else if (&entry == &subject.entries.front()) {
        fault = oracle.fault_in(tensor, bytes);
        first[tensor].assign(bytes.begin(), bytes.end());
      } else {
        fault = difference(problem.tensors[tensor].type, bytes, first[tensor]);
      }
      if (!fault.empty()) return entry.name + ", tensor " + std::to_string(tensor) + ": " + fault;
    }
  }
  return {};
}

}  // namespace

Outcome check(std::uint64_t seed, Backend backend, const Scope& scope, const Preview& preview) {
  Random random(seed);
  Outcome outcome;
  Case made;
  core::Problem problem;
  try {
    made = random_case(random, scope);
    problem = core::resolve(made.program, made.options);
    if (preview) preview(core::describe(problem));
    Buffers buffers(random, made, problem);
    const Subject subject = test::is_generated(backend) && random.chance(60)
                                ? generated(random, problem, backend)
                                : compiled(random, made, backend);
    if (preview) preview(subject.explain() + buffers.describe());
    outcome.had_passes = subject.entries.back().name == "passes";
    outcome.fault = first_fault(subject, problem, Oracle(problem, backend, buffers.initial()), buffers);
    if (!outcome.fault.empty()) outcome.explanation = subject.explain() + buffers.describe();
  } catch (const Error& error) {
    outcome.was_refused =
        made.may_fall_back && test::is_generated(backend) && error.code() == Error::Code::unsupported;
    if (outcome.was_refused) return outcome;
    outcome.fault = error.what();
    outcome.explanation = core::describe(problem);
  }
  return outcome;
}

}  // namespace eltjit::soak

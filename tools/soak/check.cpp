#include "tools/soak/check.hpp"

#include "core/float_mode.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/emulator.hpp"
#include "tools/soak/buffers.hpp"
#include "tools/soak/oracle.hpp"
#include "tools/soak/subject.hpp"

#include <pmmintrin.h>

#include <algorithm>
#include <utility>

namespace eltjit::soak {
namespace {

// Mostly the strict oracle. The rest of the time it is the verify mode that is tried, for false alarms.
dispatch::Leeway pick_leeway(Random& random, Backend backend) {
  dispatch::Leeway leeway = dispatch::leeway_of(backend, random.chance(4));
  if (random.chance(90)) leeway.has_known_bits = Oracle::knows;
  return leeway;
}

bool is_misemulated(const core::Problem& problem, Backend backend) {
  return test::ignores_a_shift_by_64(backend) &&
         std::ranges::any_of(problem.nodes, [](const core::Node& node) {
           return node.kind == core::Node::Kind::operation && node.op == Op::shift_right &&
                  node.type == DType::s64;
         });
}

void run(const Subject::Entry& entry, std::span<void* const> arguments, bool flushes) {
  const core::FloatMode mode;
  if (flushes) _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  entry.run(arguments);
}

// The first entry is held to the oracle, and the others to the first.
Outcome try_entries(const Subject& subject, const ref::Schedule& schedule, Buffers& buffers, Backend backend,
                    const dispatch::Leeway& leeway) {
  const std::vector<core::Tensor>& tensors = schedule.problem.tensors;
  std::vector<Bytes> first(tensors.size());
  for (const Subject::Entry& entry : subject.entries) {
    run(entry, buffers.reset(), leeway.flushes);
    const bool is_first = &entry == &subject.entries.front();
    std::string fault;
    if (is_first) fault = Oracle(schedule, buffers.evidence().data(), backend, leeway).first_difference();
    for (int tensor = 0; std::cmp_less(tensor, std::min(tensors.size(), entry.tensors)) && fault.empty();
         ++tensor) {
      if (buffers.is_overwritten_input(tensor)) continue;
      const std::span<const std::byte> bytes = buffers.bytes_of(tensor);
      if (is_first) first[tensor] = buffers.with_only_its_own_changes(tensor);
      fault = buffers.are_surroundings_intact(tensor) ? difference(tensors[tensor].type, bytes, first[tensor])
                                                      : "a byte outside it was written";
      if (!fault.empty()) fault.insert(0, "tensor " + std::to_string(tensor) + ": ");
    }
    if (fault.empty()) continue;
    Outcome outcome{entry.name, subject.entries.front().explain()};
    outcome.fault.append(leeway.flushes ? ", flushing subnormals: " : ": ").append(fault);
    if (entry.explain() != outcome.explanation)
      outcome.explanation.append("-- and then --\n") += entry.explain();
    outcome.explanation += buffers.describe();
    return outcome;
  }
  return {.had_passes = subject.has_passes};
}

}  // namespace

Outcome check(std::uint64_t seed, Backend backend, const Scope& scope, const Preview& preview) {
  Random random(seed);
  Case made;
  core::Problem problem;
  try {
    made = random_case(random, scope);
    problem = core::resolve(made.program, made.options);
    if (is_misemulated(problem, backend)) return {};
    if (preview) preview(core::describe(problem));
    const ref::Schedule schedule(problem, made.extents.data());
    Buffers buffers(random, made, problem, schedule.problem);
    const dispatch::Leeway leeway = pick_leeway(random, backend);
    const Subject subject = subject_of(random, made, backend);
    if (preview)
      preview(subject.entries.front().explain() + subject.entries.back().explain() + buffers.describe());
    return try_entries(subject, schedule, buffers, backend, leeway);
  } catch (const Error& error) {
    // Only blocks excuse a refusal. Size never does.
    const bool blames_blocks = std::string_view(error.what()).find("block") != std::string_view::npos;
    if (made.may_fall_back && blames_blocks && error.code() == Error::Code::unsupported)
      return {.was_refused = true};
    return {error.what(), core::describe(problem)};
  }
}

}  // namespace eltjit::soak

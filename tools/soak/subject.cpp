#include "tools/soak/subject.hpp"

#include "dispatch/backends.hpp"
#include "dispatch/inspect.hpp"
#include "tests/support/backends.hpp"
#include "tests/support/bare_call.hpp"
#include "tests/support/guarded_memory.hpp"

#include <algorithm>
#include <numeric>
#include <sstream>

namespace eltjit::soak {
namespace {

using Arguments = std::span<void* const>;

// A pool that takes its tasks in any order.
auto shuffled_pool(Random& random) {
  return [&random](int count, auto task) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    random.shuffle(order);
    for (const int index : order) task(index);
  };
}

void run_in_pieces(Random& random, jit::PassEntry pass, Arguments arguments) {
  std::vector<int> cuts{0, jit::pass_steps};
  for (int count = random.one_of({0, 1, 2, 6, 30}); count > 0; --count)
    cuts.push_back(random.below(jit::pass_steps));
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  shuffled_pool(random)(static_cast<int>(cuts.size()) - 1,
                        [&](int i) { pass(arguments.data(), cuts[i], cuts[i + 1]); });
}

void run_passes(Random& random, const detail::KernelState& state, Arguments given) {
  const auto* extents = static_cast<const std::int64_t*>(given.back());
  const jit::RunOrder::Variant& variant = state.run_order.choose(extents);
  const std::size_t bytes = variant.workspace_bytes.evaluate(extents);
  const test::GuardedMemory pages(bytes);
  const std::span workspace = pages.at(random.one_of({test::Edge::front, test::Edge::back}), bytes);
  std::ranges::fill(workspace, std::byte{0xff});
  std::vector<void*> arguments(given.begin(), given.end());
  arguments.push_back(workspace.data());
  for (const jit::RunOrder::Pass& pass : variant.passes) {
    const auto entry = state.code->entry<jit::PassEntry>(pass.entry);
    // A pass of one piece is never cut, and does not look at its steps.
    pass.tasks.pieces == 1 ? entry(arguments.data(), 0, jit::pass_steps)
                           : run_in_pieces(random, entry, arguments);
  }
}

jit::Target random_machine(Random& random, jit::Target target) {
  target.tuning = random.pick(jit::tunings());
  if (random.chance(75)) {
    target.l1_bytes = std::int64_t{16} << random.below(8);
    target.l2_bytes = target.l1_bytes << random.below(3);
    target.last_cache_bytes = target.l2_bytes << random.below(4);
    target.last_cache_sharers = random.one_of({1, 1, 2, 32});
  }
  if (random.chance(50)) target.tuning.task_cycles = random.one_of({1, 30, 1000});
  return target;
}

jit::Departures random_departures(Random& random) {
  return {random.between(-2, 2),
          random.between(-1, 1),
          random.chance(20),
          random.chance(50),
          random.chance(30),
          random.chance(50) ? 0 : static_cast<std::size_t>(random.below(jit::rooms.size()))};
}

std::string describe(const jit::Target& target) {
  std::ostringstream text;
  text << "tuning " << target.tuning.name << " with tasks of " << target.tuning.task_cycles
       << " cycles; caches of " << target.l1_bytes << ", " << target.l2_bytes << " and "
       << target.last_cache_bytes << " bytes, the last for " << target.last_cache_sharers
       << (target.has_bf16 ? "; bf16" : "") << (target.has_vbmi ? "; vbmi" : "") << '\n';
  return text.str();
}

void add_entries(Subject& subject, Random& random, const Kernel& kernel, const std::string& prefix) {
  const detail::KernelState& state = detail::KernelAccess::state(kernel);
  const auto add = [&](const char* name, const auto& run) {
    subject.entries.push_back(
        {prefix + name, run, [kernel, &state] { return describe(state.target) + kernel.explain(); }});
  };
  if (!state.why_no_function)
    add("function", [kernel](Arguments arguments) { test::call_function(kernel, arguments); });
  // Real threads on every tiny task would take most of the time.
  const bool is_eager = state.target.tuning.task_cycles < 2000 && !state.run_order.variants.empty();
  if (random.chance(is_eager ? 3 : 70)) {
    add("run", [kernel](Arguments arguments) { kernel.run(arguments); });
  } else {
    add("run_on",
        [kernel, &random](Arguments arguments) { kernel.run_on(shuffled_pool(random), arguments); });
  }
  if (state.run_order.variants.empty()) return;
  subject.has_passes = true;
  add("passes", [&state, &random](Arguments arguments) { run_passes(random, state, arguments); });
}

}  // namespace

Subject subject_of(Random& random, const Case& made, Backend backend) {
  const Options options{backend, made.options.accuracy, made.options.ties};
  const bool is_for_host = !test::is_generated(backend) || random.chance(40);
  jit::Target target = dispatch::host_target();
  if (!is_for_host && random.chance(50)) target.has_bf16 = target.has_vbmi = false;
  if (!is_for_host && random.chance(30)) target.departures = random_departures(random);
  const auto for_another = [&] {
    return dispatch::compile_for(made.program, random_machine(random, target), options);
  };

  const Kernel first = is_for_host ? compile(made.program, options) : for_another();
  if (first.backend() != backend)
    throw Error(Error::Code::internal, "another backend ran: " + first.explain());
  if (const detail::KernelState& state = detail::KernelAccess::state(first); test::is_generated(backend))
    jit::verify_plan(state.problem, state.target, made.extents.data());
  Subject subject;
  add_entries(subject, random, first, "");
  if (test::is_generated(backend) && made.is_for_two_machines)
    add_entries(subject, random, for_another(), "on a second machine, ");
  // With windows, a saved result may change which sums are unrolled, and so the order in which they add.
  if (made.without_saving && !detail::KernelAccess::state(first).problem.has_tables()) {
    const Kernel plain =
        dispatch::compile_for(*made.without_saving, detail::KernelAccess::state(first).target, options);
    const core::Problem& problem = detail::KernelAccess::state(plain).problem;
    const auto run = [plain, &problem](Arguments arguments) {
      std::vector<void*> own(arguments.begin(), arguments.begin() + std::ssize(problem.tensors));
      if (problem.slots != 0) own.push_back(arguments.back());
      plain.run(own);
    };
    subject.entries.push_back(
        {"without saving", run, [plain] { return plain.explain(); }, problem.tensors.size()});
  }
  return subject;
}

}  // namespace eltjit::soak

#include "tools/soak/subject.hpp"

#include "jit/generate.hpp"
#include "jit/runtime/code_memory.hpp"
#include "tests/support/bare_call.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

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

}  // namespace

Subject compiled(Random& random, const Case& made, Backend backend) {
  const Kernel kernel = compile(made.program, {backend, made.options.accuracy, made.options.ties});
  if (kernel.backend() != backend)
    throw Error(Error::Code::internal, "another backend ran: " + kernel.explain());
  Subject subject{{}, [kernel] { return kernel.explain(); }};
  subject.entries.push_back({"run", [kernel](Arguments arguments) { kernel.run(arguments); }});
  if (random.chance(70)) {
    subject.entries.push_back(
        {"function", [kernel](Arguments arguments) { test::call_function(kernel, arguments); }});
  } else {
    subject.entries.push_back({"run_on", [kernel, &random](Arguments arguments) {
                                 kernel.run_on(shuffled_pool(random), arguments);
                               }});
  }
  return subject;
}

Subject generated(Random& random, const core::Problem& problem, Backend backend) {
  jit::Target target{backend == Backend::avx512 ? jit::Isa::avx512 : jit::Isa::avx2};
  target.l1_bytes = std::int64_t{16} << random.below(8);
  target.l2_bytes = target.l1_bytes << random.below(3);
  target.last_cache_bytes = target.l2_bytes << random.below(4);
  const jit::MachineCode code = jit::generate(problem, target);
  const auto placed = std::make_shared<jit::Code>(code.bytes);

  Subject subject{{}, [&problem, target] {
                    return "caches of " + std::to_string(target.l1_bytes) + ", " +
                           std::to_string(target.l2_bytes) + " and " +
                           std::to_string(target.last_cache_bytes) + " bytes\n" + core::describe(problem) +
                           jit::explain(problem, target);
                  }};
  subject.entries.push_back({"direct entry", [placed, entry = code.direct_entry](Arguments arguments) {
                               test::call_bare(placed->entry<void (*)()>(entry), arguments);
                             }});
  subject.entries.push_back({"array entry", [placed, entry = code.array_entry](Arguments arguments) {
                               placed->entry<jit::ArrayEntry>(entry)(arguments.data());
                             }});
  if (code.passes.empty()) return subject;
  const auto run_passes = [placed, passes = code.passes, bytes = code.workspace_bytes,
                           &random](Arguments given) {
    std::vector<float> workspace(bytes / sizeof(float), std::numeric_limits<float>::quiet_NaN());
    std::vector<void*> arguments(given.begin(), given.end());
    arguments.push_back(workspace.data());
    for (const jit::MachineCode::Pass& pass : passes)
      run_in_pieces(random, placed->entry<jit::PassEntry>(pass.entry), arguments);
  };
  subject.entries.push_back({"passes", run_passes});
  return subject;
}

}  // namespace eltjit::soak

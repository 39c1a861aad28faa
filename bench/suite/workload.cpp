#include "bench/suite/workload.hpp"

#include "dispatch/inspect.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <stdexcept>

namespace eltjit::bench {
namespace {

// Adds the same program under other options, unless that is the same code.
void add_variant(Comparison& comparison, const char* name, const Program& program, const Options& options) {
  const Kernel kernel = generated(compile(program, options));
  const dispatch::CodeView code = dispatch::machine_code(kernel);
  const dispatch::CodeView usual = dispatch::machine_code(comparison.kernel());
  if (std::ranges::equal(code.instructions, usual.instructions) &&
      std::ranges::equal(code.constants, usual.constants))
    return;
  comparison.add(name, "", through_pointer(kernel, comparison.kernel_arguments()));
}

std::vector<Figure> measure_workload(const Workload& workload, int threads, const Settings& settings) {
  Comparison comparison(workload.program, workload.options, threads, workload.placements, workload.extents,
                        workload.prepare);
  if (settings.explain) fmt::print("{}\n", comparison.kernel().explain());
  if (!workload.only_limit && !settings.no_onednn) {
    if (workload.onednn) {
      workload.onednn(comparison, settings);
    } else {
      comparison.add_onednn({workload.backward, settings.max_reference_elements});
    }
    // A rival that is absent must show as such.
    if (std::ranges::count(comparison.contenders(), onednn_same_name, &Contender::name) == 0) {
      comparison.contenders().push_back({onednn_same_name, "no such primitive", {}});
    }
  }
  generated(comparison.kernel());
  if (threads == 1 && workload.options.accuracy == Accuracy::accurate) {
    add_variant(comparison, native_name, workload.program, {.accuracy = Accuracy::native});
  }
  if (settings.only_onednn) return comparison.measure(settings.schedule);
  if (threads > 1) {
    comparison.add(one_thread_name, "", through_pointer(comparison.kernel(), comparison.kernel_arguments()));
    return comparison.measure(settings.schedule);
  }
  if (settings.with_avx2) {
    add_variant(comparison, avx2_name, workload.program, {Backend::avx2, workload.options.accuracy});
  }
  comparison.add_limit();
  if (workload.plain != nullptr) {
    comparison.add(plain_name, "",
                   [loop = workload.plain, &problem = comparison.problem(),
                    arguments = comparison.arguments()] { loop(problem, arguments.data()); });
  }
  if (workload.customise) workload.customise(comparison, workload.options);
  Schedule schedule = settings.schedule;
  if (workload.only_limit) schedule.sample_seconds /= 4;
  return comparison.measure(schedule);
}

}  // namespace

Workload backward_of(std::string name, const Program& forward, const std::vector<int>& inputs) {
  return {.name = std::move(name),
          .program = gradient(forward, inputs),
          .backward = Backward{core::resolve(forward, {}), inputs}};
}

Kernel generated(Kernel kernel) {
  if (kernel.backend() == Backend::avx2 || kernel.backend() == Backend::avx512) return kernel;
  throw std::runtime_error(fmt::format("the {} fallback ran", core::name_of(kernel.backend())));
}

void add(Rows& rows, const Workload& workload) {
  const std::int64_t bytes = bytes_moved(problem_of(workload.program, {}, workload.extents));
  const auto add_row = [&](const std::string& name, int threads, const std::vector<Target>& held_to) {
    rows.push_back({name,
                    [=](const Settings& settings) { return measure_workload(workload, threads, settings); },
                    held_to, bytes});
  };
  std::vector<Target> held_to = workload.targets;
  if (!workload.only_limit) held_to.insert(held_to.end(), {targets::never_behind, targets::ahead});
  add_row(workload.name, 1, held_to);

  const int threads = omp_get_max_threads();
  if (threads == 1 || workload.only_limit || workload.one_thread) return;
  held_to = {targets::never_behind};
  if (bytes > 4096) held_to.push_back(targets::threads_never_hurt);
  add_row("threads/" + workload.name, threads, held_to);
}

}  // namespace eltjit::bench

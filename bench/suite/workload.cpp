#include "bench/suite/workload.hpp"

#include "bench/harness/geometry.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <omp.h>

#include <algorithm>

namespace eltjit::bench {
namespace {

constexpr const char* one_thread_name = "one thread";

const Target never_behind_onednn{"Every row, against oneDNN's fastest JIT layout", {onednn_best_name}, 0.95};
const Target ahead_of_onednn{"All rows on one thread, against oneDNN's fastest JIT layout",
                             {onednn_best_name},
                             2,
                             Target::Over::geometric_mean};
const Target never_behind_plain{"Every row, against the plain loop", {plain_name}, 0.95};
const Target threads_never_hurt{
    "run on all threads, against one thread, above 4 KiB", {one_thread_name}, 1 / 1.1};

// The default, then AVX2 as well where the default is AVX-512.
std::vector<std::optional<Backend>> backends() {
  const Desc probe(DType::f32, {1});
  if (copy(probe, probe).backend() == Backend::avx512) return {std::nullopt, Backend::avx2};
  return {std::nullopt};
}

std::vector<Figure> measure_workload(const Workload& workload, int threads, const Settings& settings) {
  Comparison comparison(workload.program, workload.options, threads, workload.placements);
  if (settings.explain) fmt::print("{}\n", comparison.kernel().explain());
  if (!workload.only_limit) {
    comparison.add_onednn({workload.backward, settings.max_reference_elements});
    // A rival that is absent must show as such.
    if (std::ranges::count(comparison.contenders(), onednn_same_name, &Contender::name) == 0) {
      comparison.contenders().push_back({onednn_same_name, "no such primitive", {}});
    }
  }
  if (settings.only_onednn) return comparison.measure(settings.schedule);
  if (threads > 1) {
    comparison.add(one_thread_name, "", through_pointer(comparison.kernel(), comparison.arguments()));
    return comparison.measure(settings.schedule);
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

void add_on_one_backend(Rows& rows, const Workload& workload) {
  const std::int64_t bytes = bytes_moved(core::resolve(workload.program, {}));
  const auto add_row = [&](const std::string& name, int threads, std::vector<Target> targets,
                           const std::vector<Target>& common) {
    if (!workload.only_limit) targets.insert(targets.end(), common.begin(), common.end());
    // Its rivals still use AVX-512, and no user of this CPU gets this code unasked.
    if (workload.options.backend) targets.clear();
    rows.push_back({name,
                    [=](const Settings& settings) { return measure_workload(workload, threads, settings); },
                    std::move(targets), bytes});
  };
  add_row(workload.name, 1, workload.targets, {never_behind_onednn, ahead_of_onednn, never_behind_plain});

  const int threads = omp_get_max_threads();
  if (threads == 1 || workload.only_limit) return;
  std::vector<Target> common{never_behind_onednn};
  if (bytes > 4096) common.push_back(threads_never_hurt);
  add_row("threads/" + workload.name, threads, workload.thread_targets, common);
}

}  // namespace

Level level_of(const Program& program) {
  const std::int64_t bytes = bytes_moved(core::resolve(program, {}));
  for (const auto& cache : benchmark::CPUInfo::Get().caches) {
    if (cache.type != "Instruction" && bytes <= cache.size)
      return static_cast<Level>(std::min(cache.level, 3) - 1);
  }
  return Level::memory;
}

Workload backward_of(std::string name, const Program& forward, const std::vector<int>& inputs) {
  return {.name = std::move(name),
          .program = gradient(forward, inputs),
          .backward = Backward{core::resolve(forward, {}), inputs}};
}

Target of_limit(std::string name, double ratio) { return {std::move(name), {limit_name}, ratio}; }

Target of_onednn(std::string name, double ratio) {
  return {std::move(name), {onednn_best_name, onednn_same_name}, ratio};
}

void add(Rows& rows, const Workload& workload) {
  for (const std::optional<Backend>& backend : backends()) {
    Workload variant = workload;
    variant.options.backend = backend;
    if (backend) variant.name += narrower_suffix;
    add_on_one_backend(rows, variant);
  }
}

}  // namespace eltjit::bench

// eltjit-bench: Google Benchmark chooses and runs the rows; each row interleaves its own contenders.
#include "bench/suite/report.hpp"

#include <CLI/CLI.hpp>

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <cstdio>
#include <fstream>

namespace eltjit::bench {
namespace {

// The rows print themselves, since one holds many timings.
class QuietReporter : public benchmark::BenchmarkReporter {
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

struct Session {
  Settings settings;
  std::vector<Result> results;
  std::vector<std::string> failures;

  void run(benchmark::State& state, const Row& row) {
    try {
      while (state.KeepRunning()) {
        const Result& result = results.emplace_back(Result{&row, row.measure(settings)});
        state.SetIterationTime(row.is_size ? 0 : result.figures.front().median);
        for (const Figure& figure : result.figures) state.counters[figure.name] = figure.median;
        fmt::print("{}\n", line_of(result));
      }
    } catch (const std::exception& error) {
      state.SkipWithError(error.what());
      fmt::print("{}\n", failures.emplace_back(fmt::format("{} FAILED: {}", row.name, error.what())));
    }
    std::fflush(stdout);
  }
};

}  // namespace
}  // namespace eltjit::bench

int main(int argc, char** argv) {
  using namespace eltjit::bench;
  Session session;
  std::string report;
  int seed = 0;
  CLI::App app(
      "Times eltjit beside its rivals. A ratio above 1 means that eltjit is ahead; ~ gives the spread.\n"
      "Takes Google Benchmark's options too, such as --benchmark_filter=REGEX and --benchmark_list_tests.");
  app.allow_extras();
  app.option_defaults()->always_capture_default();
  app.add_option("--rounds", session.settings.schedule.rounds, "Turns for each contender")
      ->check(CLI::PositiveNumber);
  app.add_flag_callback(
      "--quick",
      [&] {
        session.settings.schedule = {.rounds = 5, .sample_seconds = 2e-4};
        session.settings.max_reference_elements = 0;
      },
      "Five short rounds, and none of oneDNN's reference code");
  app.add_option("--patience", session.settings.schedule.patience_seconds,
                 "Seconds a row, past which five rounds are enough");
  app.add_option("--reference-elements", session.settings.max_reference_elements,
                 "Run oneDNN's reference code only up to this many elements");
  app.add_flag("--explain", session.settings.explain, "Print each kernel's explain()");
  app.add_flag("--only-onednn", session.settings.only_onednn, "Leave out every other rival of a kernel");
  app.add_flag("--no-onednn", session.settings.no_onednn, "Leave oneDNN out");
  app.add_flag("--avx2", session.settings.with_avx2, "On AVX-512, time each kernel's AVX2 code too");
  app.add_option("--seed", seed, "Which problems the sweep draws")->check(CLI::Range(0, 1'000'000));
  app.add_option("--report", report, "Write the rows and the targets to this JSON file");
  CLI11_PARSE(app, argc, argv);

  std::vector<std::string> words = app.remaining();
  std::vector<char*> rest{argv[0]};
  for (std::string& word : words) rest.push_back(word.data());
  int count = static_cast<int>(rest.size());
  benchmark::Initialize(&count, rest.data());
  if (benchmark::ReportUnrecognizedArguments(count, rest.data())) return 2;

  Rows rows;
  for (const auto add :
       {add_operator_rows, add_function_rows, add_type_rows, add_chain_rows, add_reduction_rows,
        add_extent_rows, add_window_rows, add_table_rows, add_overhead_rows, add_memory_rows})
    add(rows);
  add_sweep_rows(rows, seed);
  for (const Row& row : rows) {
    benchmark::RegisterBenchmark(row.name.c_str(), [&](benchmark::State& state) { session.run(state, row); })
        ->Iterations(1)
        ->UseManualTime();
  }
  QuietReporter reporter;
  if (benchmark::RunSpecifiedBenchmarks(&reporter) == 0) return 2;
  benchmark::Shutdown();

  if (!session.results.empty()) fmt::print("\n{}", summary_of(session.results));
  if (!report.empty() && !(std::ofstream(report) << json_of(session.results, session.failures, seed))) {
    fmt::print(stderr, "eltjit-bench: cannot write {}\n", report);
    return 1;
  }
  return session.failures.empty() ? 0 : 1;
}

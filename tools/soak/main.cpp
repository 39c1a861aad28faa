// eltjit-soak: random problems against the scalar backend, for as long as asked.
#include "core/names.hpp"
#include "tests/support/backends.hpp"
#include "tools/soak/check.hpp"

#include <unistd.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <iostream>
#include <limits>

namespace eltjit::soak {
namespace {

struct Request {
  std::vector<Backend> backends;
  std::uint64_t first_seed = 1;
  std::uint64_t count = std::numeric_limits<std::uint64_t>::max();
  double seconds = 10;
  int most_failures = 1;
  bool is_verbose = false;
  Scope scope;
};

// The options that repeat the problem in hand. The crash handler reads it.
std::string current_options;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void report_crash(int signal) {
  for (const std::string_view part :
       {{"CRASHED: eltjit-soak -v "}, std::string_view(current_options), {"\n"}}) {
    if (write(STDOUT_FILENO, part.data(), part.size()) < 0) break;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

std::string options_for(std::uint64_t seed, Backend backend, const Scope& scope) {
  std::string features;
  for (const auto& [name, feature] : feature_names) {
    if (scope.features.*feature) features.append(features.empty() ? "" : ",").append(name);
  }
  return "--backend " + std::string(core::name_of(backend)) + " --with " +
         (features.empty() ? "none" : features) + " --max-elements " + std::to_string(scope.most_elements) +
         " --large " + std::to_string(scope.large_percent) + " --count 1 --seed " + std::to_string(seed);
}

// Returns the number of failures.
int soak(const Request& request) {
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  Preview preview;
  if (request.is_verbose) preview = [](const std::string& text) { std::cout << text << '\n' << std::flush; };

  std::uint64_t done = 0;
  std::uint64_t refused = 0;
  std::uint64_t with_passes = 0;
  int failures = 0;
  for (; done < request.count && elapsed() < request.seconds && failures < request.most_failures; ++done) {
    for (const Backend backend : request.backends) {
      current_options = options_for(request.first_seed + done, backend, request.scope);
      const Outcome outcome = check(request.first_seed + done, backend, request.scope, preview);
      refused += outcome.was_refused ? 1 : 0;
      with_passes += outcome.had_passes ? 1 : 0;
      if (outcome.fault.empty()) continue;
      ++failures;
      std::cout << "FAILED: eltjit-soak " << current_options << ": " << outcome.fault << '\n'
                << outcome.explanation << '\n'
                << std::flush;
    }
  }
  std::cout << done << " problems on";
  for (const Backend backend : request.backends) std::cout << ' ' << core::name_of(backend);
  std::cout << " in " << elapsed() << " s: " << failures << " failed, " << with_passes
            << " also ran in passes, " << refused
            << " were refused for blocks that do not divide each other or a slice inside one\n";
  return failures;
}

Backend runnable_backend(const std::string& name) {
  const std::optional<Backend> backend = core::backend_named(name);
  if (!backend || !test::can_run(*backend))
    throw std::runtime_error("no backend '" + name + "' can run here");
  return *backend;
}

int run(int argc, char** argv) {
  Request request;
  std::vector<std::string> names;
  CLI::App app("Checks random problems against the scalar backend, and prints how to repeat a failure.");
  app.add_option("-b,--backend", names,
                 "avx512, avx2, onednn or scalar; may be repeated (default: the best here)");
  std::vector<std::string> features;
  std::vector<std::string> known{"none"};
  for (const auto& [name, feature] : feature_names) known.emplace_back(name);
  app.add_option("-w,--with", features, "What to draw beside elementwise work and sums in f32 (default: all)")
      ->delimiter(',')
      ->check(CLI::IsMember(known));
  app.add_option("-s,--seed", request.first_seed, "The first problem; the next has the next seed")
      ->capture_default_str();
  const auto* count = app.add_option("-n,--count", request.count, "Stop after this many problems");
  const auto* seconds =
      app.add_option("-t,--seconds", request.seconds, "Stop after this long (default: 10, without --count)");
  app.add_option("-f,--failures", request.most_failures, "Stop after this many failures")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("-m,--max-elements", request.scope.most_elements, "The largest iteration space")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("-l,--large", request.scope.large_percent, "The percentage of large spaces")
      ->check(CLI::Range(0, 100))
      ->capture_default_str();
  app.add_flag("-v,--verbose", request.is_verbose, "Explain each problem before it runs");
  CLI11_PARSE(app, argc, argv);

  if (!count->empty() && seconds->empty()) request.seconds = std::numeric_limits<double>::infinity();
  for (const auto& [name, feature] : feature_names) {
    request.scope.features.*feature = features.empty() || std::ranges::count(features, name) > 0;
  }
  for (const std::string& name : names) request.backends.push_back(runnable_backend(name));
  if (names.empty()) request.backends = {test::backends().front()};
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP})
    std::signal(signal, report_crash);
  return soak(request) == 0 ? 0 : 1;
}

}  // namespace
}  // namespace eltjit::soak

int main(int argc, char** argv) {
  try {
    return eltjit::soak::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "eltjit-soak: " << error.what() << '\n';
    return 2;
  }
}

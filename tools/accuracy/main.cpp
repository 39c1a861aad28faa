// eltjit-accuracy: the worst error of each unary operator, over all 2^32 inputs.
#include "core/names.hpp"
#include "tools/accuracy/measure.hpp"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <set>
#include <string>
#include <vector>

namespace eltjit::accuracy {
namespace {

struct Request {
  std::set<std::string> operators;
  std::string backend;
  std::string accuracy;
  std::uint32_t stride = 1;
};

const char* name_of(Accuracy accuracy) { return accuracy == Accuracy::fast ? "fast" : "accurate"; }

bool has_fast_form(Op op) {
  const auto matches = [&](const Bound& bound) { return bound.op == op && bound.accuracy == Accuracy::fast; };
  return std::any_of(bounds().begin(), bounds().end(), matches);
}

std::vector<Bound> chosen_bounds(const Request& request) {
  std::vector<Bound> chosen;
  for (Bound bound : bounds()) {
    if (request.accuracy == "fast" && !has_fast_form(bound.op)) bound.accuracy = Accuracy::fast;
    if (!request.accuracy.empty() && request.accuracy != name_of(bound.accuracy)) continue;
    if (request.operators.empty() || request.operators.contains(bound.name())) chosen.push_back(bound);
  }
  return chosen;
}

// Prints a row for each bound, and says whether all hold.
bool report(const Request& request) {
  const std::optional<Backend> backend = core::backend_named(request.backend);
  std::printf("%-12s %-9s %-7s %5s %4s %11s %9s %9s %-4s %15s\n", "operator", "accuracy", "backend", "from",
              "to", "inputs", "bound", "worst", "", "at");
  bool all_hold = true;
  for (const Bound& bound : chosen_bounds(request)) {
    const Measurement found = measure(bound, backend, request.stride);
    const bool holds = found.worst <= bound.limit;
    std::printf("%-12s %-9s %-7s %5g %4g %11" PRIu64 " %9g %9.4g %-4s %15.9g  %s\n", bound.name().c_str(),
                name_of(bound.accuracy), std::string(core::name_of(found.backend)).c_str(), bound.low,
                bound.high, found.inputs, bound.limit, found.worst, bound.unit == Unit::ulp ? "ULP" : "abs",
                found.at, holds ? "ok" : "FAILED");
    std::fflush(stdout);
    all_hold = all_hold && holds;
  }
  return all_hold;
}

int run(int argc, char** argv) {
  std::set<std::string> operators;
  for (const Bound& bound : bounds()) operators.insert(bound.name());

  Request request;
  CLI::App app{"Measures each unary operator against its true function, and fails past its stated bound."};
  app.add_option("operators", request.operators, "Default: all")
      ->transform(CLI::IsMember(operators, CLI::ignore_case));
  app.add_option("--backend", request.backend, "Default: the best that can run. Bounds bind generated code")
      ->transform(CLI::IsMember({"avx512", "avx2", "onednn", "scalar"}, CLI::ignore_case));
  app.add_option("--accuracy", request.accuracy, "Default: both, where they differ")
      ->transform(CLI::IsMember({"accurate", "fast"}, CLI::ignore_case));
  app.add_option("--stride", request.stride, "Try every n-th input. Default: 1")
      ->check(CLI::Range(1, 1 << 30));
  CLI11_PARSE(app, argc, argv);
  return report(request) ? 0 : 1;
}

}  // namespace
}  // namespace eltjit::accuracy

int main(int argc, char** argv) {
  try {
    return eltjit::accuracy::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "eltjit-accuracy: %s\n", error.what());
    return 2;
  }
}

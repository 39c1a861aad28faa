// eltjit-accuracy: the worst error of each function, over all 2^32 inputs or over random samples.
#include "core/names.hpp"
#include "tests/support/backends.hpp"
#include "tools/accuracy/measure.hpp"

#include <CLI/CLI.hpp>

#include <cinttypes>
#include <cstdio>
#include <set>
#include <string>
#include <vector>

namespace eltjit::accuracy {
namespace {

struct Request {
  std::set<std::string> operators;
  std::string type;
  std::string backend;
  std::set<std::string> accuracies;
  Effort effort;
};

std::vector<Claim> chosen_claims(const Request& request) {
  std::vector<Claim> chosen;
  for (Claim claim : claims()) {
    // An exact operator is listed once, and is the same in every accuracy.
    if (!request.accuracies.empty() && claim.bound.limit > 0) {
      std::erase_if(claim.accuracies,
                    [&](Accuracy each) { return !request.accuracies.contains(name_of(each)); });
    }
    const bool has_name = request.operators.empty() || request.operators.contains(claim.name());
    const bool has_type = request.type.empty() || request.type == core::name_of(claim.bound.type);
    if (has_name && has_type && !claim.accuracies.empty()) chosen.push_back(claim);
  }
  return chosen;
}

std::vector<Backend> chosen_backends(const Request& request) {
  if (const std::optional<Backend> named = core::backend_named(request.backend)) return {*named};
  const std::vector<Backend> generated = test::generated_backends();
  return generated.empty() ? std::vector{Backend::scalar} : generated;
}

// Says whether the claim holds.
bool print_row(const Claim& claim, const Measurement& found) {
  const core::ErrorBound& bound = claim.bound;
  const bool holds = found.worst <= bound.limit && found.isas_agree;
  std::printf("%-12s %-4s %-9s %-7s %5g %4g %11" PRId64 " %9g %9.4g %-4s %-6s %.*g", claim.name().c_str(),
              std::string(core::name_of(bound.type)).c_str(), name_of(found.accuracy),
              std::string(core::name_of(found.backend)).c_str(), bound.low, bound.high, found.inputs,
              bound.limit, found.worst, bound.unit == core::ErrorBound::Unit::ulp ? "ULP" : "abs",
              holds ? "ok" : "FAILED", bound.type == DType::f32 ? 9 : 17, found.x);
  if (claim.arity() > 1) std::printf(", %.17g", found.y);
  std::puts(found.isas_agree ? "" : "  (the ISAs' bits differ)");
  std::fflush(stdout);
  return holds;
}

bool report(const Request& request) {
  std::printf("%-12s %-4s %-9s %-7s %5s %4s %11s %9s %9s %-11s %s\n", "operator", "type", "accuracy",
              "backend", "from", "to", "inputs", "bound", "worst", "", "at");
  const std::vector<Backend> backends = chosen_backends(request);
  bool all_hold = true;
  for (const Claim& claim : chosen_claims(request)) {
    for (const Measurement& found : measure(claim, backends, request.effort))
      all_hold &= print_row(claim, found);
  }
  return all_hold;
}

int run(int argc, char** argv) {
  std::set<std::string> operators;
  for (const Claim& claim : claims()) operators.insert(claim.name());

  Request request;
  CLI::App app{"Measures each function against its true value, and fails past its stated bound."};
  app.add_option("operators", request.operators, "Default: all")
      ->transform(CLI::IsMember(operators, CLI::ignore_case));
  app.add_option("--type", request.type, "Default: both")
      ->transform(CLI::IsMember({"f32", "f64"}, CLI::ignore_case));
  app.add_option("--backend", request.backend, "Default: each ISA that can run. Bounds bind generated code")
      ->transform(CLI::IsMember({"avx512", "avx2", "onednn", "scalar"}, CLI::ignore_case));
  app.add_option("--accuracy", request.accuracies, "One, or several with commas. Default: all")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(CLI::IsMember({"accurate", "fast", "native"}, CLI::ignore_case));
  app.add_option("--stride", request.effort.stride, "Try every n-th f32. Default: 1")
      ->check(CLI::Range(1, 1 << 30));
  app.add_option("--samples", request.effort.samples, "How many to try of f64, and of pairs. Default: 2^24")
      ->check(CLI::PositiveNumber);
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

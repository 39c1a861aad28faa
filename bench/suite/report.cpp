#include "bench/suite/report.hpp"

#include "bench/harness/comparison.hpp"
#include "core/names.hpp"
#include "dispatch/inspect.hpp"

#include <fmt/format.h>
#include <omp.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace eltjit::bench {
namespace {

using Over = Target::Over;

// Ratios with their rows, lowest first.
using Ranking = std::vector<std::pair<double, const Row*>>;

// A target over all the rows that have a figure for it.
struct Verdict {
  Target target;
  Ranking ranking;

  double figure() const {
    if (target.over == Over::every_row) return ranking.front().first;
    if (target.over == Over::median) return ranking[(ranking.size() - 1) / 2].first;
    double logarithms = 0;
    for (const auto& entry : ranking) logarithms += std::log(entry.first);
    return std::exp(logarithms / static_cast<double>(ranking.size()));
  }

  bool is_met() const { return figure() >= target.goal; }

  const char* measure() const {
    if (target.over == Over::every_row) return "worst";
    return target.over == Over::median ? "median" : "geometric mean";
  }

  std::vector<std::pair<double, std::string>> misses() const {
    std::vector<std::pair<double, std::string>> rows;
    for (const auto& [ratio, row] : ranking) {
      if (target.over == Over::every_row && ratio < target.goal) rows.emplace_back(ratio, row->name);
    }
    return rows;
  }
};

std::vector<Verdict> verdicts_of(std::span<const Result> results) {
  std::vector<Verdict> verdicts;
  for (const Result& result : results) {
    for (const Target& target : result.row->targets) {
      const Figure* rival = find_figure(result.figures, target.rival);
      if (rival == nullptr) continue;
      auto verdict = std::ranges::find_if(verdicts, [&](const Verdict& other) {
        return std::string_view(other.target.name) == target.name && other.target.over == target.over;
      });
      if (verdict == verdicts.end()) verdict = verdicts.insert(verdict, {target, {}});
      verdict->ranking.emplace_back(rival->ratio, result.row);
    }
  }
  for (Verdict& verdict : verdicts) std::ranges::sort(verdict.ranking);
  return verdicts;
}

std::string text_of(const Figure& figure, const Row& row) {
  if (figure.median == 0) return "not run";
  std::string text = row.is_size ? fmt::format("{} B", figure.median) : time_text(figure.median);
  if (figure.ulp) text += fmt::format(" {:.2f} ULP", *figure.ulp);
  return text;
}

nlohmann::json json_of(const Figure& figure) {
  nlohmann::json json{{"name", figure.name},     {"detail", figure.detail},
                      {"median", figure.median}, {"ratio", figure.ratio},
                      {"spread", figure.spread}, {"reference_code", figure.reference_code}};
  if (figure.ulp) json["ulp"] = *figure.ulp;
  return json;
}

}  // namespace

std::string line_of(const Result& result) {
  const Figure& own = result.figures.front();
  std::string line =
      fmt::format("{:<42} {:>8} ~{:.0f}%", result.row->name, text_of(own, *result.row), 100 * own.spread);
  const Figure* best = find_figure(result.figures, onednn_best_name);
  for (const Figure& rival : std::span(result.figures).subspan(1)) {
    if (best != nullptr && rival.name == onednn_same_name && rival.median == best->median) continue;
    line += fmt::format(" | {} {}", rival.name, text_of(rival, *result.row));
    if (rival.median > 0) line += fmt::format(" {:.2f}x", rival.ratio);
    if (!rival.detail.empty()) line += fmt::format(" ({})", rival.detail);
  }
  bool is_judged = false;
  std::string missed;
  for (const Verdict& verdict : verdicts_of({&result, 1})) {
    if (verdict.target.over != Over::every_row) continue;
    is_judged = true;
    if (!verdict.is_met())
      missed += fmt::format(" | MISSED {:.2f}x {}", verdict.target.goal, verdict.target.rival);
  }
  return line + (is_judged && missed.empty() ? " | met" : missed);
}

std::string summary_of(const std::vector<Result>& results) {
  std::string text;
  for (const Verdict& verdict : verdicts_of(results)) {
    text += fmt::format("{:<6} {:>6.2f} of {:>5.2f}  {} ({} of {})\n", verdict.is_met() ? "met" : "MISSED",
                        verdict.figure(), verdict.target.goal, verdict.target.name, verdict.measure(),
                        verdict.ranking.size());
    for (const auto& [ratio, name] : verdict.misses())
      text += fmt::format("{:>13.2f}{:13}{}\n", ratio, "", name);
  }
  return text;
}

std::string json_of(const std::vector<Result>& results, const std::vector<std::string>& failures, int seed) {
  const dispatch::SystemInfo system = dispatch::system_info();
  nlohmann::json json{{"onednn", system.onednn_version},
                      {"compiler", ELTJIT_COMPILER},
                      {"vendor", system.vendor},
                      {"tuning", system.tuning},
                      {"backend", core::name_of(system.backend)},
                      {"seed", seed},
                      {"failures", failures},
                      {"threads", omp_get_max_threads()},
                      {"caches", {system.l1_bytes, system.l2_bytes, system.last_cache_bytes}},
                      {"rows", nlohmann::json::array()},
                      {"targets", nlohmann::json::array()}};
  for (const auto& [row, figures] : results) {
    nlohmann::json& entry = json["rows"].emplace_back();
    entry = {{"name", row->name}, {"bytes", row->bytes}, {"is_size", row->is_size}};
    for (const Figure& figure : figures) entry["figures"].push_back(json_of(figure));
  }
  for (const Verdict& verdict : verdicts_of(results)) {
    json["targets"].push_back({{"name", verdict.target.name},
                               {"measure", verdict.measure()},
                               {"goal", verdict.target.goal},
                               {"figure", verdict.figure()},
                               {"met", verdict.is_met()},
                               {"rows", verdict.ranking.size()},
                               {"misses", verdict.misses()}});
  }
  return json.dump(1);
}

}  // namespace eltjit::bench

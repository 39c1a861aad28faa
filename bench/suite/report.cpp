#include "bench/suite/report.hpp"

#include "bench/harness/comparison.hpp"
#include "ref/backends.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <omp.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace eltjit::bench {
namespace {

using Over = Target::Over;

std::optional<double> ratio_of(const Result& result, const std::vector<std::string>& rivals) {
  std::optional<double> least;
  for (const std::string& rival : rivals) {
    const Figure* figure = find_figure(result.figures, rival);
    if (figure != nullptr) least = std::min(least.value_or(figure->ratio), figure->ratio);
  }
  return least;
}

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

  bool is_met() const { return figure() >= target.ratio; }

  const char* measure() const {
    if (target.over == Over::every_row) return "worst";
    return target.over == Over::median ? "median" : "geometric mean";
  }

  std::vector<std::pair<double, std::string>> misses() const {
    std::vector<std::pair<double, std::string>> rows;
    for (const auto& [ratio, row] : ranking) {
      if (target.over == Over::every_row && ratio < target.ratio) rows.emplace_back(ratio, row->name);
    }
    return rows;
  }
};

std::vector<Verdict> verdicts_of(std::span<const Result> results) {
  std::vector<Verdict> verdicts;
  for (const Result& result : results) {
    for (const Target& target : result.row->targets) {
      const std::optional<double> ratio = ratio_of(result, target.rivals);
      if (!ratio) continue;
      auto verdict = std::ranges::find_if(verdicts, [&](const Verdict& other) {
        return other.target.name == target.name && other.target.over == target.over;
      });
      if (verdict == verdicts.end()) verdict = verdicts.insert(verdict, {target, {}});
      verdict->ranking.emplace_back(*ratio, result.row);
    }
  }
  for (Verdict& verdict : verdicts) std::ranges::sort(verdict.ranking);
  return verdicts;
}

Ranking furthest_from_limit(const std::vector<Result>& results) {
  Ranking ranking;
  for (const Result& result : results) {
    const std::optional<double> ratio = ratio_of(result, {limit_name});
    const std::string& name = result.row->name;
    if (ratio && name.starts_with("sweep/") && !name.ends_with(narrower_suffix))
      ranking.emplace_back(*ratio, result.row);
  }
  std::ranges::sort(ranking);
  ranking.resize(std::min<std::size_t>(ranking.size(), 10));
  return ranking;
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
      missed += fmt::format(" | MISSED {:.2f}x {}", verdict.target.ratio, verdict.target.rivals[0]);
  }
  return line + (is_judged && missed.empty() ? " | met" : missed);
}

std::string summary_of(const std::vector<Result>& results) {
  std::string text;
  for (const Verdict& verdict : verdicts_of(results)) {
    text += fmt::format("{:<6} {:>6.2f} of {:>5.2f}  {} ({} of {})\n", verdict.is_met() ? "met" : "MISSED",
                        verdict.figure(), verdict.target.ratio, verdict.target.name, verdict.measure(),
                        verdict.ranking.size());
    for (const auto& [ratio, name] : verdict.misses())
      text += fmt::format("{:>13.2f}{:13}{}\n", ratio, "", name);
  }
  const Ranking furthest = furthest_from_limit(results);
  if (!furthest.empty()) text += "\nThe sweep's furthest from the limit:\n";
  for (const auto& [ratio, row] : furthest) text += fmt::format("{:>6.2f}  {}\n", ratio, row->name);
  return text;
}

std::string json_of(const std::vector<Result>& results) {
  nlohmann::json json{
      {"onednn", ref::onednn_version()}, {"compiler", ELTJIT_COMPILER}, {"threads", omp_get_max_threads()}};
  for (const char* list : {"caches", "rows", "targets", "furthest"}) json[list] = nlohmann::json::array();
  for (const auto& cache : benchmark::CPUInfo::Get().caches) {
    if (cache.type != "Instruction") json["caches"].push_back(cache.size);
  }
  for (const auto& [row, figures] : results) {
    nlohmann::json& entry = json["rows"].emplace_back();
    entry = {{"name", row->name}, {"bytes", row->bytes}, {"is_size", row->is_size}};
    for (const Figure& figure : figures) entry["figures"].push_back(json_of(figure));
  }
  for (const Verdict& verdict : verdicts_of(results)) {
    json["targets"].push_back({{"name", verdict.target.name},
                               {"rivals", verdict.target.rivals},
                               {"measure", verdict.measure()},
                               {"goal", verdict.target.ratio},
                               {"figure", verdict.figure()},
                               {"met", verdict.is_met()},
                               {"rows", verdict.ranking.size()},
                               {"misses", verdict.misses()}});
  }
  for (const auto& entry : furthest_from_limit(results)) json["furthest"].push_back(entry.second->name);
  return json.dump(1);
}

}  // namespace eltjit::bench
